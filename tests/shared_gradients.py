"""Under torchrun, writes the critic's gradients from one batch that the processes share."""

import sys
from unittest.mock import patch

import torch
import torch.distributed.nn  # before the group exists, as in `team.joined`
from safetensors.torch import save_file

from defaug import ImageSpec, Runtime
from defaug_plugins import ResBHAMDCGAN
from defaug_plugins.generators.gan.trainer import Example, Trainer


def critic_gradients(runtime):
    torch.manual_seed(0)
    gan = ResBHAMDCGAN(preset="paper", width=16)
    generator, critic = gan.networks(ImageSpec(32, 32, 1), 2)
    # In evaluation mode, batch norm makes an image whatever else is in its batch.
    trainer = Trainer(gan, generator.eval(), critic, runtime)
    whole = (
        torch.randn(8, gan.latent),
        torch.arange(8) % 2,
        torch.rand(8, 1, 32, 32),
        torch.rand(8, 1, 1, 1),
    )
    *example, between = (tensor.chunk(runtime.processes)[runtime.rank] for tensor in whole)
    with patch("torch.rand", return_value=between):
        trainer.update_critic(Example(*example))
    return {name: weight.grad.contiguous() for name, weight in critic.named_parameters()}


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    runtime = Runtime(torch.device("cpu"), processes=2)
    save_file(critic_gradients(runtime), f"{sys.argv[1]}-{runtime.rank}")
    torch.distributed.destroy_process_group()
