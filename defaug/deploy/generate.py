"""More images from a run's fitted generators."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from defaug.deploy.models import load_generators
from defaug.errors import InputError, suggest
from defaug.formats.manifest import read_provenance
from defaug.hashing import derive_seed, digest
from defaug.runs.folder import RunFolder
from defaug.runs.outgoing import Form, outgoing, write_set
from defaug.runs.output import produce
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.runtime.progress import say
from defaug.samples.images import Images
from defaug.samples.sample import Sample
from defaug.synthesize.draw import sampled
from defaug.synthesize.expand import spread
from defaug.synthesize.keep import store, stored_rows

MOST = 1_000_000


def generate(
    run: RunFolder,
    count: int,
    out: Path,
    form: Form,
    classes: Sequence[str],
    seed: int,
    device: str,
    overwrite: bool,
) -> None:
    record, runtime = run.record, Runtime.choose(device, run.part_of_recipe().precision)
    stored = load_generators(run, runtime)
    models = [entry for entry, _ in stored]
    if not 1 <= count <= MOST:
        raise InputError(f"the count must be at least 1 and at most {MOST:,}, not {count}.")
    if form not in get_args(Form):
        raise InputError(f"format: there is no '{form}'. {suggest(form, get_args(Form))}")
    made = {record.classes[label]: label for model in models for label in model.labels}
    for name in set(classes) - made.keys():
        raise InputError(f"{run.folder}: makes no class '{name}'. {suggest(name, made)}")
    counts: list[dict[int, int]] = [{} for _ in models]
    for label in sorted({made[name] for name in classes or made}):
        makers = [place for place, model in enumerate(models) if label in model.labels]
        for place, share in zip(makers, spread(count, len(makers)), strict=True):
            counts[place][label] = share
    known = read_provenance(run.folder / "dataset")

    def write(folder: Path) -> None:
        rows: list[Sample] = []
        with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
            for place, ((entry, load), wanted) in enumerate(zip(stored, counts, strict=True)):
                if not any(wanted.values()):
                    continue
                context = Context(runtime, derive_seed("generate", seed, place), entry.fit.label)
                (own := Path(scratch, str(place))).mkdir()
                batches = sampled(load(), wanted, record.spec, context)
                store(batches, record.spec, own, entry.stage, record.good)
                new = stored_rows(own, entry.stage, frozenset(entry.sources))
                rows += (row.tracing(entry.shown) for row in new)
            images = Images(record.spec, tuple(record.classes), tuple(rows), record.good)
            for note in write_set(outgoing({"train": images}, known), folder, form):
                say(note)

    key = digest(record.model_dump(mode="json"), counts, seed, form)
    produce(out, "generated images", key, write, overwrite=overwrite, inputs=run.files)
