"""The rules that the core relies on, checked on small grey and colour sets."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from defaug.errors import DefaugError, InputError, listing
from defaug.interfaces.augmenter import Augmenter, Transform
from defaug.interfaces.classifier import Classifier
from defaug.interfaces.component import Component, Setup
from defaug.interfaces.evidence import Evidence
from defaug.interfaces.generator import Generator
from defaug.interfaces.metric import Metric, Score
from defaug.interfaces.models import ClassifierModel, GeneratorModel, Lesson, Model
from defaug.plan.jobs import restore
from defaug.runtime.context import Context
from defaug.runtime.device import Runtime
from defaug.samples.batch import Batch, masks_of
from defaug.samples.images import Images
from defaug.samples.spec import ImageSpec
from defaug.testing.images import example_images, scratch_folder

T = TypeVar("T")
M = TypeVar("M", bound=Model)
FORMS = {"grey": ImageSpec(32, 48, 1), "colour": ImageSpec(48, 48, 3)}
DRAWS = 4
RUNTIME = Runtime(torch.device("cpu"))


class ConformanceError(DefaugError):
    """A plugin breaks rules that the message lists."""


def check_plugin(plugin: Component) -> None:
    """Raise `ConformanceError` unless the plugin keeps every rule. Give it few steps."""
    faults = []
    options = plugin.model_dump(mode="json")
    if type(plugin).model_validate({k: v for k, v in options.items() if k != "use"}) != plugin:
        faults.append("its options change on the way to a recipe file and back")
    for form, spec in FORMS.items():
        images = example_images(spec)
        try:
            plugin.check(Setup(images, len(images)))
            faults += (f"in {form}, {fault}" for fault in _faults(plugin, images))
        except InputError:
            raise
        except Exception as error:
            faults.append(f"in {form}, it raised {type(error).__name__}: {error}")
    if faults:
        raise ConformanceError(f"{plugin.name} does not conform:{listing(faults)}")


def _faults(plugin: Component, images: Images) -> Iterator[str]:
    if isinstance(plugin, Generator):
        yield from _generator(plugin, images)
    elif isinstance(plugin, Augmenter):
        yield from _augmenter(plugin, images)
    elif isinstance(plugin, Classifier):
        yield from _classifier(plugin, images)
    elif isinstance(plugin, Metric):
        yield from _metric(plugin, images)


def _seeded(work: Callable[[], T]) -> T:
    with RUNTIME.seeded(1):
        return work()


def _reloaded(model: Model, build: Callable[[], M]) -> M:
    model.save(folder := scratch_folder())
    return restore(build, folder, RUNTIME)


def _close(first: Tensor, second: Tensor) -> bool:
    """Loading may change the memory layout, and with it the rounding."""
    return first.shape == second.shape and torch.allclose(first, second, atol=1e-4)


def _same(first: Batch, second: Batch) -> bool:
    pairs = (
        (first.pixels, second.pixels),
        (first.labels, second.labels),
        (first.masks, second.masks),
    )
    marks = [
        [mine.encoded() if mine else None for mine in batch.defects or ()]
        for batch in (first, second)
    ]
    is_close = (a is b if a is None or b is None else _close(a, b) for a, b in pairs)
    return all(is_close) and marks[0] == marks[1]


def _batch(batch: Batch, labels: Tensor, spec: ImageSpec) -> Iterator[str]:
    if batch.pixels.shape != (shape := (len(labels), *spec.shape)):
        yield f"its images have the shape {tuple(batch.pixels.shape)}, not {shape}"
    if (
        not batch.pixels.is_floating_point()
        or not ((batch.pixels >= 0) & (batch.pixels <= 1)).all()
    ):
        yield "its pixels are not all floats in [0, 1]"
    if batch.masks is not None and batch.masks.shape != (len(labels), 1, *spec.size):
        yield f"its masks have the shape {tuple(batch.masks.shape)}, not (N, 1, H, W)"
    if not torch.equal(batch.labels, labels):
        yield "it changes the labels"
    if batch.defects is not None and (
        len(batch.defects) != len(labels)
        or any(mine is not None and mine.size != spec.size for mine in batch.defects)
    ):
        yield "its defects are not one `Defects` for each image, of that image's size"
    elif batch.defects is not None and batch.masks is not None:
        unions = masks_of(batch.defects, batch.pixels)[0]
        if not (_lies_on(unions, batch.masks) and _lies_on(batch.masks, unions)):
            yield "its boxes are not where its masks are: move both, as `Batch.moved` does"


def _lies_on(first: Tensor, second: Tensor) -> bool:
    """Whether nearly all of one (N, 1, H, W) mask is within a pixel of another."""
    if first.shape != second.shape:
        return False
    near = max_pool2d((second > 0.5).float(), 3, 1, 1)
    return bool((first * near).sum() >= 0.9 * first.sum())


def _generator(plugin: Generator, images: Images) -> Iterator[str]:
    labels = torch.tensor([0, 1, 2] if plugin.per == "all" else [1, 1, 1])
    if plugin.invents:
        labels = torch.tensor([1, 1, 1])
    known = {*labels.tolist(), *([images.good] if plugin.uses_good else [])}

    def build() -> GeneratorModel:
        return plugin.build(images.spec, len(images.classes))

    def fit() -> GeneratorModel:
        (model := build()).fit(images.where(lambda row: row.label in known), Context(RUNTIME))
        return model.eval()

    @torch.no_grad()
    def sample(model: GeneratorModel) -> Batch:
        return _seeded(lambda: model.sample(labels.clone(), Context(RUNTIME)))

    first = sample(model := _seeded(fit))
    yield from _batch(first, labels, images.spec)
    if any(
        not 0 <= d.label < len(images.classes) for mine in first.defects or () for d in mine or ()
    ):
        yield "a defect's label is not one of the run's classes"
    if {shown for each in first.made_from or () for shown in each} - {
        row.id for row in images.rows
    }:
        yield "`made_from` holds something other than the ids of its training rows"
    if not _same(first, sample(_seeded(fit))):
        yield "one seed gives different images: use torch's global randomness"
    elif not _same(first, sample(_reloaded(model, build))):
        yield "it gives other images after saving and loading"


def _augmenter(plugin: Augmenter, images: Images) -> Iterator[str]:
    chosen, again = (list(_seeded(lambda: plugin.choose(images))) for _ in range(2))
    if not all(0 <= index < len(images) for index in chosen):
        yield "it chooses rows that do not exist"
    if chosen != again:
        yield "one seed chooses different rows: use torch's global randomness"
    if transform := _seeded(lambda: plugin.build(images.spec)):
        given = images.batch()
        first = copy.deepcopy(_seeded(lambda: transform(given)))
        yield from _batch(first, images.labels, images.spec)
        if first.masks is None:
            yield "it drops the masks"
        elif first.pixels.shape == given.pixels.shape:
            yield from _together(transform, images.batch())
        if not _same(given, images.batch()):
            yield "it changes the batch that it is given"
        if not _same(first, _seeded(lambda: transform(images.batch()))):
            yield "one seed gives different images: use torch's global randomness"


def _together(transform: Transform, given: Batch) -> Iterator[str]:
    """With the same draws, changing the defects' pixels shows where those pixels went."""
    assert given.masks is not None
    flipped = torch.where(given.masks > 0, 1 - given.pixels, given.pixels)
    changed, masks = [], []
    for seed in range(DRAWS):
        with RUNTIME.seeded(seed):
            result = transform(copy.deepcopy(given))
        with RUNTIME.seeded(seed):
            other = transform(replace(copy.deepcopy(given), pixels=flipped.clone()))
        if result.masks is None or result.masks.shape != given.masks.shape:
            return
        if result.defects is None and not torch.equal(result.masks, given.masks):
            yield "it moves the masks but drops the boxes: move both, as `Batch.moved` does"
            return
        change = (result.pixels - other.pixels).abs().amax(1, keepdim=True)
        changed.append(((change > change.amax((2, 3), keepdim=True) / 2) & (change > 0.1)).float())
        masks.append(result.masks)
    if not _lies_on(torch.cat(changed), torch.cat(masks)):
        yield "it moves pixels but not their masks and boxes: see `Batch.moved`"


def _classifier(plugin: Classifier, images: Images) -> Iterator[str]:
    classes = len(images.classes)

    def fit() -> ClassifierModel:
        lesson = Lesson(images, example_images(images.spec, 1), lambda batch: batch)
        plugin.fit(model := plugin.build(images.spec, classes), lesson, Context(RUNTIME))
        return model.eval()

    @torch.no_grad()
    def logits(model: ClassifierModel, count: int = len(images)) -> Tensor:
        result: Tensor = model(images.batch(range(count)).pixels)
        return result

    first = logits(model := _seeded(fit))
    if first.shape != (len(images), classes) or not first.isfinite().all():
        yield f"its logits are not finite and of the shape {(len(images), classes)}"
    if not torch.allclose(first[:1], logits(model, 1), atol=1e-3):
        yield "a photo's logits depend on the rest of its batch"
    if not torch.equal(first, logits(_seeded(fit))):
        yield "one seed gives different weights: use torch's global randomness"
    reloaded = _reloaded(model, lambda: plugin.rebuild(images.spec, classes))
    if not _close(first, logits(reloaded)):
        yield "it gives other logits after saving and loading"


def _metric(plugin: Metric, images: Images) -> Iterator[str]:
    def measure(held_out: Images) -> Score:
        body = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
        model = ClassifierModel(body, nn.Linear(4 * images.spec.channels, len(images.classes)))
        generated = example_images(images.spec, 2, "generated")
        scores = model.logits(held_out).softmax(1)
        return plugin.measure(
            Evidence(
                images,
                generated,
                held_out,
                Context(RUNTIME),
                lambda: model,
                lambda: model,
                scores,
                scores.argmax(1),
            )
        )

    held_out = example_images(images.spec, 1)
    first, again = (_seeded(lambda: measure(held_out)) for _ in range(2))
    alone = _seeded(lambda: measure(held_out.with_rows([])))
    figures = [
        v for s in (first, alone) for row in (s.values, *s.per_class.values()) for v in row.values()
    ]
    if not all(value is None or abs(value) < float("inf") for value in figures):
        yield "a figure is not finite: what cannot be measured is None"
    elif first != again:
        yield "one seed gives different figures"
    if not first.values or not first.counts:
        yield "it gives no figure, or no counts"
