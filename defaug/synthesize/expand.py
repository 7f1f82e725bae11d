"""The `expand` stages. Each receives all earlier rows and appends its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import torch

from defaug.errors import InputError, listing
from defaug.interfaces.augmenter import Augmenter, Transform
from defaug.interfaces.generator import Generator
from defaug.interfaces.models import GeneratorModel
from defaug.plan.jobs import MODEL, Fitted, Job, restore
from defaug.plan.plan import Plan, named
from defaug.runtime.cache import cached
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.runtime.progress import progress
from defaug.samples.batch import Batch
from defaug.samples.images import Images
from defaug.samples.sample import Sample
from defaug.synthesize.draw import keeping_defects, sampled
from defaug.synthesize.keep import store, stored_rows


@dataclass(frozen=True)
class Share:
    """One of a generator's models: what it fits on, and how many images of each class it owes."""

    job: Job[GeneratorModel]
    images: Images
    counts: dict[int, int]
    stage: str
    seed: int

    def sample(self, model: GeneratorModel, runtime: Runtime, folder: Path) -> None:
        spec, context = self.images.spec, Context(runtime, self.seed, self.job.label)
        store(
            sampled(model, self.counts, spec, context), spec, folder, self.stage, self.images.good
        )


@dataclass
class Expander:
    plan: Plan
    fits: list[Fitted] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.images = self.plan.sides.train
        """The rows so far."""

    def expand(self) -> Images:
        for _ in self.stages():
            pass
        return self.images

    def stages(self) -> Iterator[list[Job[GeneratorModel]]]:
        """Do the work, and pause before each generator with the fits that it is about to need."""
        made = set[str]()
        for name, stage in named(self.plan.recipe.expand).items():
            images = self.images
            kept, added = images.rows, []
            if isinstance(stage, Generator):
                shares = list(self.shares(name, stage, images))
                yield [share.job for share in shares]
                for share in shares:
                    added += self.generate(name, stage, share)
                kept = images.where(lambda row: not (row.origin == "repeat" and row.parent)).rows
            elif isinstance(stage, Augmenter):
                added = self.augment(name, stage, images)
            made.update(row.short_id for row in added)
            self.images = images.with_rows([*kept, *added])
        self._check_struck(made)
        # Struck out last, so that every other image stays as the user saw it.
        self.images = self.images.where(self._stands)

    def _stands(self, row: Sample) -> bool:
        struck = self.plan.struck
        return not any(r.origin != "real" and r.short_id in struck for r in row.lineage())

    def _check_struck(self, made: set[str]) -> None:
        if (
            unknown := self.plan.struck
            - made
            - {row.short_id for row in self.plan.sides.train.rows}
        ):
            raise InputError(
                f"{self.plan.recipe.reject}: lists images that this run does not make, so its "
                f"recipe, seed or photos have changed since:{listing(sorted(unknown), 10)}"
            )

    def augment(self, name: str, augmenter: Augmenter, images: Images) -> list[Sample]:
        with self.plan.runtime.seeded(self.plan.seed("choose", name)):
            chosen = images.take(augmenter.choose(images))
            transform = augmenter.build(images.spec)
        if transform is None:
            return [replace(row, origin="repeat", stage=name, parent=row) for row in chosen.rows]
        made = self.transform(name, augmenter, chosen)
        return [
            replace(
                new,
                origin="transformed",
                label=old.label,
                sources=old.sources,
                made_from=old.photos_shown,
                group=old.group,
                parent=old,
            )
            for old, new in zip(chosen.rows, made, strict=True)
        ]

    def transform(self, name: str, augmenter: Augmenter, chosen: Images) -> Sequence[Sample]:
        plan = self.plan

        @cache
        def careful(height: int, width: int) -> Transform:
            transform = augmenter.build(replace(chosen.spec, height=height, width=width))
            assert transform
            return keeping_defects(transform)

        def batches() -> Iterator[Batch]:
            done = 0
            with progress(name, len(chosen)) as report:
                for batch in chosen.batches(seen_at=chosen.size_of):
                    yield careful(*batch.pixels.shape[2:])(batch.to(plan.runtime.device))
                    report(done := done + len(batch))

        def build(folder: Path) -> None:
            with plan.runtime.seeded(plan.seed("transform", name)), torch.no_grad():
                store(batches(), chosen.spec, folder, name, chosen.good)

        return stored_rows(cached("images", plan.key_of(name, augmenter, chosen.key), build), name)

    def generate(self, name: str, generator: Generator, share: Share) -> list[Sample]:
        job, sources = share.job, share.images.sources
        folder = fit = job.result()
        if generator.keep_weights:

            def build(entry: Path) -> None:
                share.sample(restore(job.build, fit / MODEL, job.runtime), job.runtime, entry)

            folder = cached("images", (job.key, name, share.counts), build)
        shown = {r.id: r.photos_shown for r in share.images.rows if r.photos_shown != (r.id,)}
        self.fits.append(Fitted(fit, name, sources, tuple(share.counts), shown))
        return [row.tracing(shown) for row in stored_rows(folder, name, sources)]

    def shares(self, name: str, generator: Generator, images: Images) -> Iterator[Share]:
        images = images.where(self._stands)
        if generator.fit_on == "real":
            images = images.where(lambda row: row.is_photo)
        labels = generator.labels(self.plan.sides.train)
        bare = [images.classes[label] for label in labels if not images.of_class(label).rows]
        if bare and not (generator.edits or generator.invents):
            raise InputError(f"{name}: the class '{bare[0]}' has no real training photo to fit on.")
        if generator.per == "all" or generator.invents:
            yield self._share(
                name, name, generator, images, dict.fromkeys(labels, generator.samples)
            )
            return
        for label in labels:
            mine = images.of_class(label).rows
            subsets = {"": list(mine)} if generator.per == "class" else _by_photo(mine)
            lent = generator.uses_good and images.good not in (None, label)
            backgrounds = [row for row in images.rows if lent and row.label == images.good]
            counts = spread(generator.samples, len(subsets))
            for (part, rows), count in zip(subsets.items(), counts, strict=True):
                if count:
                    title = f"{name} {images.classes[label]} {part}".rstrip()
                    subset = images.with_rows([*rows, *backgrounds])
                    yield self._share(name, title, generator, subset, {label: count})

    def _share(
        self, name: str, title: str, generator: Generator, images: Images, counts: dict[int, int]
    ) -> Share:
        plan = self.plan
        job = Job[GeneratorModel](
            plan.key_of(generator, images.key, list(counts), images.part_numbers),
            title,
            plan.seed("fit", images.key),
            plan.runtime,
            generator,
            build=lambda: generator.build(images.spec, len(images.classes)),
            train=lambda model, context: model.fit(images, context),
        )
        share = Share(job, images, counts, name, plan.seed("sample", name, job.seed))
        if generator.keep_weights:
            return share
        # A model whose weights are dropped must be sampled where it is fitted.
        return replace(
            share, job=replace(job, key=plan.key_of(job.key, name, counts), keep=share.sample)
        )


def _by_photo(rows: Sequence[Sample]) -> dict[str, list[Sample]]:
    subsets: dict[str, list[Sample]] = {}
    for row in rows:
        subsets.setdefault(list(row.lineage())[-1].short_id, []).append(row)
    return subsets


def spread(total: int, shares: int) -> list[int]:
    return [total // shares + (place < total % shares) for place in range(shares)]
