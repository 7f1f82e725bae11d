"""Training and sampling. defaug seeds, checkpoints, saves and loads the model."""

import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch import Tensor
from torch.nn.functional import mse_loss

from defaug import Batch, Context, GeneratorModel, Images, ImageSpec
from defaug_diffusion import Diffusion

WARM_UP = 50


class DiffusionModel(GeneratorModel):
    def __init__(self, options: Diffusion, spec: ImageSpec, classes: int) -> None:
        super().__init__()
        self.options, self.spec = options, spec
        self.network = UNet2DModel(
            in_channels=spec.channels,
            out_channels=spec.channels,
            block_out_channels=[options.width * factor for factor in (1, 2, 4)],
            down_block_types=["DownBlock2D"] * 3,
            up_block_types=["UpBlock2D"] * 3,
            layers_per_block=1,
            norm_num_groups=4,
            add_attention=False,
            num_class_embeds=classes,
        )
        # Predicting the velocity gets an image's brightness right far sooner than the noise does.
        self.schedule = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            timestep_spacing="trailing",
        )

    def fit(self, images: Images, context: Context) -> None:
        options, feed = self.options, images.feed(context.device)
        context.runtime.arrange(self)
        optimizer = torch.optim.AdamW(self.parameters())
        for step in context.steps(options.steps, {"model": self, "optimizer": optimizer}):
            # A function of the step alone, so that a resumed fit has the same rate.
            scale = min((step + 1) / WARM_UP, 1 - step / options.steps)
            optimizer.param_groups[0]["lr"] = scale * options.learning_rate
            batch = feed.draw(options.batch_size, balanced=True)
            clean = 2 * batch.pixels - 1
            noise = torch.randn_like(clean)
            times = torch.randint(len(self.schedule), (len(batch),), device=context.device)
            with context.autocast():
                noisy = self.schedule.add_noise(clean, noise, times)
                velocity = self.network(noisy, times, batch.labels).sample
            loss = mse_loss(velocity.float(), self.schedule.get_velocity(clean, noise, times))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            context.log(loss=loss)

    def sample(self, labels: Tensor, context: Context) -> Batch:
        images = torch.randn(len(labels), *self.spec.shape, device=context.device)
        self.schedule.set_timesteps(self.options.sampling_steps)
        for time in self.schedule.timesteps:
            velocity = self.network(images, time, labels).sample
            images = self.schedule.step(velocity, time, images, eta=1).prev_sample
        return Batch(((images + 1) / 2).clamp(0, 1), labels)
