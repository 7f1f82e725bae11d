"""A classifier's step and a GAN's sampling, beside plain eager fp32 on the same networks."""

import statistics
import time

import click
import torch
from timing import seconds, side_by_side
from torch.nn.functional import cross_entropy

from defaug import Context, Lesson, Runtime
from defaug.runtime.progress import console
from defaug.testing import images_from
from defaug_plugins import DCGAN, LeNet, LightVGG, ResBHAMDCGAN, Timm

WARM_UP, ROUNDS = 2, 5


def classifier_step(classifier, images, runtime):
    plain, model = (classifier.build(images.spec, 2).to(runtime.device) for _ in range(2))
    optimizer, batch = torch.optim.AdamW(plain.parameters()), images.batch().to(runtime.device)
    times = []

    def theirs():
        optimizer.zero_grad()
        cross_entropy(plain(batch.pixels), batch.labels).backward()
        optimizer.step()

    class InTurns(Context):
        """Times each step of defaug's own loop, and a plain step after it."""

        def steps(self, total, state):
            for step in range(WARM_UP + ROUNDS):
                start = time.perf_counter()
                yield step
                runtime.synchronise()
                times.append((time.perf_counter() - start, seconds(theirs)))

    classifier.fit(model, Lesson(images, images.take([]), lambda batch: batch), InTurns(runtime))
    mine, peer = map(statistics.median, zip(*times[WARM_UP:], strict=True))
    print(f"{classifier.name} step: {peer:.3f} s beside defaug's {mine:.3f} s, {peer / mine:.2f}x")


@torch.no_grad()
def sampling(gan, images, runtime):
    spec, count = images.spec, images.batch_size
    plain = gan.networks(spec, 1)[0].to(runtime.device).eval()
    model, context = gan.build(spec, 1).to(runtime.device), Context(runtime)
    labels = torch.zeros(count, dtype=torch.long, device=runtime.device)
    side_by_side(
        f"{gan.name} sampling",
        lambda: plain(torch.randn(count, gan.latent, device=runtime.device), labels),
        lambda: model.sample(labels, context),
    )


@click.command(help=__doc__)
@click.option("--device", default="auto")
@click.option("--size", default=128)
def main(device, size):
    console.quiet = True
    runtime, images = (
        Runtime.choose(device),
        images_from(torch.rand(32, 3, size, size), [0, 1] * 16),
    )
    for classifier in (Timm(pretrained=False), LightVGG(), LeNet()):
        classifier_step(classifier, images, runtime)
    for kind in (DCGAN, ResBHAMDCGAN):
        sampling(kind(preset="paper"), images, runtime)


if __name__ == "__main__":
    main()
