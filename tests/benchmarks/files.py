"""Loading a folder, writing a data set and `predict`, each beside what a torch user would write."""

import os
import tempfile
from pathlib import Path

import click
import timm
import torch
from PIL import Image
from timing import side_by_side, write_photos
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from defaug import Recipe, load_images
from defaug.runs.outgoing import outgoing, write_set
from defaug.runtime.progress import console

SIZE = 224
TO_TENSOR = v2.Compose([v2.Resize((SIZE, SIZE)), v2.ToImage(), v2.ToDtype(torch.float32, True)])


def loading(photos, scratch):
    def theirs():
        for _ in DataLoader(ImageFolder(photos, TO_TENSOR), 64, num_workers=2):
            pass

    def ours(fresh, **options):
        if fresh:
            os.environ["DEFAUG_CACHE"] = tempfile.mkdtemp(dir=scratch)
        for _ in load_images(photos, size=SIZE, **options).batches():
            pass

    side_by_side("first load, finding parts", theirs, lambda: ours(True), 2, 0)
    side_by_side("first load", theirs, lambda: ours(True, find_parts=False), 2, 0)
    side_by_side("later load", theirs, lambda: ours(False, find_parts=False), 2, 0)


def writing(photos, scratch):
    images = load_images(photos, size=SIZE, find_parts=False)
    images = images.take(range(min(500, len(images))))
    arrays = (255 * images.batch().pixels).byte().permute(0, 2, 3, 1).contiguous().numpy()

    def theirs():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for number, array in enumerate(arrays):
            Image.fromarray(array).save(folder / f"{number}.png")

    def ours():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        write_set(outgoing({"train": images}), folder, "folders")

    side_by_side("writing", theirs, ours, 2, 0)


def predicting(scratch):
    classifier = {"use": "timm", "pretrained": False, "steps": 1, "batch_size": 2}
    recipe = Recipe(data={"size": SIZE}, classifier=classifier)
    result = recipe.run(write_photos(scratch / "few", 24), scratch / "run")
    photos = write_photos(scratch / "new", 200)

    @torch.no_grad()
    def theirs():
        model = timm.create_model("resnet18", num_classes=4).eval()
        for pixels, _ in DataLoader(ImageFolder(photos, TO_TENSOR), 32):
            model(pixels).softmax(1)

    side_by_side("predict", theirs, lambda: list(result.predict(photos, "cpu")), 2)


@click.command(help=__doc__)
@click.option("--count", default=2000)
@click.option("--size", nargs=2, default=(320, 240), help="The photos' width and height.")
def main(count, size):
    console.quiet = True
    with tempfile.TemporaryDirectory() as name:
        photos = write_photos((scratch := Path(name)) / "photos", count, size)
        loading(photos, scratch)
        writing(photos, scratch)
        predicting(scratch)


if __name__ == "__main__":
    main()
