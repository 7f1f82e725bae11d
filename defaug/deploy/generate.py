"""More images from a run's fitted generators."""

import tempfile
from functools import partial
from pathlib import Path

from defaug.data.write import write_dataset
from defaug.deploy.models import load_model
from defaug.errors import InputError
from defaug.hashing import derive_seed, digest
from defaug.run.derive import sampled, store, stored_rows
from defaug.run.expand import spread
from defaug.run.folder import RunFolder
from defaug.run.output import produce
from defaug.run.plan import named
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.samples.images import Images


def generate(
    run: RunFolder, count: int, out: Path, seed: int, device: str, overwrite: bool
) -> None:
    record, runtime = run.record, Runtime.choose(device, run.recipe.precision)
    models = [model for model in record.generators if model.folder]
    if not models:
        why = "has keep_weights: false" if record.generators else "has no generator"
        raise InputError(f"{run.folder}: its recipe {why}.")
    if count < 1:
        raise InputError(f"the count must be at least 1, not {count}.")
    generators = named(run.recipe.generators)
    counts: list[dict[int, int]] = [{} for _ in models]
    for label in range(len(record.classes)):
        makers = [place for place, model in enumerate(models) if label in model.labels]
        for place, share in zip(makers, spread(count, len(makers)), strict=True):
            counts[place][label] = share

    def write(folder: Path) -> None:
        rows = []
        with tempfile.TemporaryDirectory(
            dir=out, prefix=".", ignore_cleanup_errors=True
        ) as scratch:
            for place, (entry, wanted) in enumerate(zip(models, counts, strict=True)):
                build = partial(generators[entry.stage].build, record.spec, len(record.classes))
                model = load_model(run, entry.folder or "", build, runtime)
                context = Context(runtime, derive_seed("generate", seed, place), entry.fit.label)
                (blocks := Path(scratch, str(place))).mkdir()
                store(
                    sampled(model, wanted, record.spec, context), record.spec, blocks, entry.stage
                )
                rows += stored_rows(blocks, entry.stage, frozenset(entry.sources))
            images = Images(record.spec, tuple(record.classes), tuple(rows))
            # Masks must stay out of the class folders, so with them the set moves down a level.
            home = folder / "dataset" if images.has_masks else folder
            write_dataset(images, home, folder / "masks", run.folder / "dataset")

    key = digest(record.model_dump(mode="json"), count, seed)
    produce(out, "generated images", key, write, overwrite=overwrite, inputs=[run.report])
