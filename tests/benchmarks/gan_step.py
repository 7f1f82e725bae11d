"""One critic and one generator update of each paper GAN, beside plain eager fp32 PyTorch.

Both sides use the same networks, with the gradient penalty on every step.
"""

import multiprocessing
import statistics
from dataclasses import replace
from itertools import product

import click
import torch
from timing import seconds
from torch.nn.functional import softplus

from defaug import ImageSpec, Runtime
from defaug_plugins import DCGAN, WGANGP, ResBHAMDCGAN
from defaug_plugins.generators.gan.trainer import Example, Trainer

BATCHES = {128: 16, 512: 8}
GANS = {gan.name: gan for gan in (ResBHAMDCGAN, WGANGP, DCGAN)}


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
    trainer = Trainer(gan, *gan.networks(spec, 1), runtime, key=gan.name)

    def example():
        return Example(torch.randn(len(real), gan.latent, device=real.device), labels, real)

    return lambda: (trainer.update_critic(example()), trainer.update_generator(example()))


def steps_of(name, size, device):
    runtime, spec = Runtime.choose(device), ImageSpec(size, size)
    real = 2 * torch.rand(BATCHES[size], *spec.shape, device=runtime.device) - 1
    labels = torch.zeros(len(real), dtype=torch.long, device=runtime.device)
    arguments = GANS[name](preset="paper"), spec, real, labels
    return {
        "plain": lambda: plain_step(*arguments),
        "eager": lambda: defaug_step(*arguments, replace(runtime, compiles=False)),
        "compiled": lambda: defaug_step(*arguments, runtime),
    }


def peak_memory(side, *case):
    """In GB, in a process that does nothing else. Unix only."""
    import resource

    step = steps_of(*case)[side]()
    for _ in range(3):
        step()
    on_gpu = torch.cuda.max_memory_allocated() / 1e9 if torch.cuda.is_initialized() else 0
    return on_gpu or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--size", "sizes", type=int, multiple=True, default=list(BATCHES))
@click.option("--device", default="auto")
@click.option("--rounds", default=5)
@click.option("--memory", is_flag=True, help="Also measure each side's peak memory.")
def main(names, sizes, device, rounds, memory):
    print(f"{Runtime.choose(device)}, {torch.get_num_threads()} threads")
    for size, name in product(sizes, names or GANS):
        steps = {side: build() for side, build in steps_of(name, size, device).items()}
        first = {side: seconds(step) for side, step in steps.items()}
        # In turns, so that all sides meet the same load.
        times = [[seconds(step) for step in steps.values()] for _ in range(rounds + 1)][1:]
        plain, eager, compiled = map(statistics.median, zip(*times, strict=True))
        print(
            f"{name}, {size} px: plain {1000 * plain:.0f} ms, eager {plain / eager:.2f}x, compiled "
            f"{plain / compiled:.2f}x after {first['compiled']:.0f} s",
            flush=True,
        )
        for side in steps if memory else ():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(f"  {side}: {pool.apply(peak_memory, (side, name, size, device)):.2f} GB")


if __name__ == "__main__":
    main()
