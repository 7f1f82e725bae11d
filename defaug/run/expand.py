"""The `expand` stages. Each receives all earlier rows and appends its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from defaug.data.write import short_id
from defaug.errors import InputError, listing
from defaug.interfaces.augmenter import Augmenter, Transform
from defaug.interfaces.generator import Generator
from defaug.interfaces.models import GeneratorModel
from defaug.run.derive import keeping_defects, sampled, store, stored_rows
from defaug.run.fits import MODEL, Fitted, Job, Task, restore
from defaug.run.plan import Plan, named
from defaug.runtime.cache import cached
from defaug.runtime.context import Context
from defaug.runtime.progress import track
from defaug.samples.batch import Batch
from defaug.samples.images import Images, Row


@dataclass(frozen=True)
class Share:
    """One of a generator's models: what it fits on, and how many images of each class it owes."""

    job: Job[GeneratorModel]
    images: Images
    counts: dict[int, int]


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

    def stages(self) -> Iterator[list[Task]]:
        """Do the work, and pause before each generator with the fits that it is about to need."""
        made = set[str]()
        for name, stage in named(self.plan.recipe.expand).items():
            images = self.images
            kept, added = images.rows, []
            if isinstance(stage, Generator):
                shares = list(self._shares(name, stage, images))
                yield [self._task(name, stage, share) for share in shares]
                for share in shares:
                    added += self.generate(name, stage, share)
                kept = images.where(lambda row: not (row.origin == "repeat" and row.parent)).rows
            elif isinstance(stage, Augmenter):
                added = self.augment(name, stage, images)
            made.update(map(short_id, added))
            self.images = images.with_rows([*kept, *added])
        self._check_struck(made)
        # Struck out last, so that every other image stays as the user saw it.
        self.images = self.images.where(self._stands)

    def _stands(self, row: Row) -> bool:
        struck = self.plan.struck
        return not any(r.origin != "real" and short_id(r) in struck for r in row.lineage())

    def _check_struck(self, made: set[str]) -> None:
        if unknown := self.plan.struck - made - set(map(short_id, self.plan.sides.train.rows)):
            raise InputError(
                f"{self.plan.recipe.reject}: lists images that this run does not make, so its "
                f"recipe, seed or photos have changed since:{listing(sorted(unknown), 10)}"
            )

    def augment(self, name: str, augmenter: Augmenter, images: Images) -> list[Row]:
        with self.plan.runtime.seeded(self.plan.seed("choose", name)):
            chosen = images.take(augmenter.choose(images))
            transform = augmenter.build(images.spec)
        if transform is None:
            return [replace(row, origin="repeat", stage=name, parent=row) for row in chosen.rows]
        made = self.transform(name, augmenter, transform, chosen)
        return [
            replace(
                new,
                origin="transformed",
                label=old.label,
                sources=old.sources,
                group=old.group,
                parent=old,
            )
            for old, new in zip(chosen.rows, made, strict=True)
        ]

    def transform(
        self, name: str, augmenter: Augmenter, transform: Transform, chosen: Images
    ) -> Sequence[Row]:
        plan = self.plan

        def batches() -> Iterator[Batch]:
            careful, size = keeping_defects(transform), chosen.batch_size
            for batch in track(chosen.batches(), name, -(-len(chosen) // size)):
                yield careful(batch.to(plan.runtime.device))

        def build(folder: Path) -> None:
            with plan.runtime.seeded(plan.seed("transform", name)), torch.no_grad():
                store(batches(), chosen.spec, folder, name)

        return stored_rows(cached("images", plan.key_of(name, augmenter, chosen.key), build), name)

    def generate(self, name: str, generator: Generator, share: Share) -> list[Row]:
        folder = fit = self._task(name, generator, share).result()
        if generator.keep_weights:
            folder = self._sampling(name, share, fit).result()
        sources = share.images.sources
        self.fits.append(Fitted(fit, name, sources, tuple(share.counts)))
        return stored_rows(folder, name, sources)

    def _task(self, name: str, generator: Generator, share: Share) -> Task:
        """A model whose weights are dropped must be sampled where it is fitted."""
        return share.job.task if generator.keep_weights else self._sampling(name, share, None)

    def _sampling(self, name: str, share: Share, fit: Path | None) -> Task:
        seed, spec = self.plan.seed("sample", name, share.job.seed), share.images.spec
        counts = share.counts

        def build(job: Job[GeneratorModel], folder: Path) -> None:
            model = restore(job.build, fit / MODEL, job.runtime) if fit else job.fit_in(folder)
            context = Context(job.runtime, seed, job.label)
            store(sampled(model, counts, spec, context), spec, folder, name)

        return Task("images", (share.job.key, name, counts, bool(fit)), share.job, build)

    def _shares(self, name: str, generator: Generator, images: Images) -> Iterator[Share]:
        images = images.where(self._stands)
        if generator.fit_on == "real":
            images = images.where(lambda row: row.is_photo)
        labels = range(len(images.classes))
        if bare := [images.classes[label] for label in labels if not images.of_class(label).rows]:
            raise InputError(f"{name}: the class '{bare[0]}' has no real training photo to fit on.")
        if generator.per == "all":
            yield self._share(name, generator, images, dict.fromkeys(labels, generator.samples))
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
                    yield self._share(title, generator, subset, {label: count})

    def _share(
        self, title: str, generator: Generator, images: Images, counts: dict[int, int]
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
        return Share(job, images, counts)


def _by_photo(rows: Sequence[Row]) -> dict[str, list[Row]]:
    subsets: dict[str, list[Row]] = {}
    for row in rows:
        subsets.setdefault(short_id(list(row.lineage())[-1]), []).append(row)
    return subsets


def spread(total: int, shares: int) -> list[int]:
    return [total // shares + (place < total % shares) for place in range(shares)]
