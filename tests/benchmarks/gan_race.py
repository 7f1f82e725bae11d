"""How soon the default GANs reach the KID of the paper's DCGAN at its full settings, on one class.

The paper's GAN is trained by defaug. Its plain PyTorch time is its steps times a timed plain step.
"""

import statistics

import click
import torch
from gan_kid import SAMPLES, kid
from gan_step import plain_step
from timing import seconds

from defaug import Context, load_images
from defaug.runtime.progress import console
from defaug.testing import images_from
from defaug_plugins import DCGAN, FewshotGAN, Probe

PHOTOS = 32


@click.command(help=__doc__)
@click.argument("photos")
@click.argument("name", metavar="CLASS")
@click.option("--size", default=32)
def main(photos, name, size):
    console.quiet = True
    torch.manual_seed(100)
    images = load_images(photos, size=size, find_parts=False)
    images = images.of_class(images.classes.index(name))
    pixels = images.batch(torch.randperm(len(images)).tolist()).pixels
    labels = torch.zeros(len(pixels), dtype=torch.long)
    train, unseen = (
        images_from(pixels[s], labels[s]) for s in (slice(PHOTOS), slice(PHOTOS, None))
    )
    judge = Probe().build(train.spec, 2)

    def trial(gan):
        model = gan.build(train.spec, 1).to((context := Context()).device)
        spent = seconds(lambda: model.fit(train, context))
        made = model.sample(labels[:SAMPLES].to(context.device), context).to("cpu")
        return spent, kid(judge, images_from(made.pixels, made.labels), unseen)

    paper, device = DCGAN(preset="paper"), Context().device
    step = plain_step(
        paper, train.spec, 2 * pixels[:PHOTOS].to(device) - 1, labels[:PHOTOS].to(device)
    )
    plain = paper.epochs * statistics.median(seconds(step) for _ in range(9))
    spent, target = trial(paper)
    print(f"paper: KID {target:.1f}, {plain:.0f} s plain, {spent:.0f} s in defaug", flush=True)
    for kind in (FewshotGAN, DCGAN):
        for steps in (250, 500, 1000, 2000, 4000):
            spent, reached = trial(kind(steps=steps))
            print(
                f"{kind.name}, {steps} steps: KID {reached:.1f}, {plain / spent:.0f}x", flush=True
            )
            if reached <= target or spent > plain / 20:
                break


if __name__ == "__main__":
    main()
