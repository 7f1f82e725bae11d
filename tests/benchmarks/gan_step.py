"""One critic and one generator update of each paper GAN, beside plain eager fp32 PyTorch.

Both sides use the same networks, with the gradient penalty on every step.
"""

import statistics
import time

import click
import torch
from torch.nn.functional import softplus

from defaug import ImageSpec, Runtime
from defaug_plugins import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.generators.gan.prior import Prior
from defaug_plugins.generators.gan.trainer import Trainer


def plain_step(gan, spec, real, labels):
    generator, critic = (network.to(real.device) for network in gan.networks(spec, 1))
    for_generator = torch.optim.Adam(generator.parameters(), gan.learning_rate, gan.betas)
    for_critic = torch.optim.Adam(critic.parameters(), gan.critic_learning_rate, gan.betas)
    wasserstein = gan.loss == "wasserstein"

    def generate():
        return generator(torch.randn(len(real), gan.latent, device=real.device), labels)

    def step():
        with torch.no_grad():
            fake = generate()
        if wasserstein:
            between = real.lerp(fake, torch.rand_like(real[:, :1, :1, :1])).requires_grad_()
            (slope,) = torch.autograd.grad(
                critic(between, labels).sum(), between, create_graph=True
            )
            penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
            loss = critic(fake, labels).mean() - critic(real, labels).mean() + 10 * penalty
        else:
            loss = softplus(critic(fake, labels)).mean() + softplus(-critic(real, labels)).mean()
        for_critic.zero_grad()
        loss.backward()
        for_critic.step()
        scores = critic(generate(), labels)
        for_generator.zero_grad()
        (-scores if wasserstein else softplus(-scores)).mean().backward()
        for_generator.step()

    return step


def defaug_step(gan, spec, real, labels, runtime):
    trainer = Trainer(gan, *gan.networks(spec, 1), Prior(gan, 1), runtime)
    return lambda: (trainer.update_critic(real, labels), trainer.update_generator(labels))


def milliseconds(step, runtime):
    start = time.perf_counter()
    step()
    runtime.synchronise()
    return 1000 * (time.perf_counter() - start)


@click.command(help=__doc__)
@click.option("--device", default="auto")
@click.option("--rounds", default=7)
def main(device, rounds):
    runtime = Runtime.choose(device)
    print(f"{runtime}, {torch.get_num_threads()} threads")
    for size, batch in ((128, 16), (512, 8)):
        spec = ImageSpec(size, size)
        real = 2 * torch.rand(batch, *spec.shape, device=runtime.device) - 1
        labels = torch.zeros(batch, dtype=torch.long, device=runtime.device)
        for kind in (ResBHAMDCGAN, WGANGP, DCGAN):
            arguments = kind(preset="paper"), spec, real, labels
            steps = plain_step(*arguments), defaug_step(*arguments, runtime)
            # In turns, so that both sides meet the same load. The first two rounds warm up.
            times = [[milliseconds(step, runtime) for step in steps] for _ in range(rounds + 2)][2:]
            plain, ours = map(statistics.median, zip(*times, strict=True))
            print(
                f"{kind.name}, {size} px: {plain:.0f} ms plain, {ours:.0f} ms, {plain / ours:.2f}x"
            )


if __name__ == "__main__":
    main()
