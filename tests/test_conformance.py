import importlib
import random
import tomllib
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from defaug import Augmenter, Batch, Generator, GeneratorModel, Metric, Score
from defaug.registry import KINDS, Registry, registry
from defaug.testing import ConformanceError, check_plugin
from support import defaug_cli

SMALL = {"steps": 2, "width": 16, "batch_size": 2, "pretrained": False, "features": "classifier"}
# These need weights, and are checked with their other tests.
BUILT_IN = [
    e.value for e in registry().components() if e.name not in ("probe", "locator", "fewshot-gan")
]


@pytest.mark.parametrize("plugin", BUILT_IN, ids=lambda plugin: plugin.name)
def test_every_built_in_conforms(plugin):
    check_plugin(
        plugin(**{key: value for key, value in SMALL.items() if key in plugin.model_fields})
    )


@pytest.mark.parametrize(
    ("transform", "fault"),
    [
        (lambda b: replace(b, pixels=b.pixels.mul_(0.5)), "changes the batch"),
        (lambda b: replace(b, pixels=2 * b.pixels - 1), r"in \[0, 1\]"),
        (lambda b: replace(b, pixels=b.pixels[:, :1]), "in colour, its images have the shape"),
        (
            lambda b: replace(b, pixels=b.pixels.transpose(2, 3)),
            "in grey, its images have the shape",
        ),
        (lambda b: replace(b, pixels=b.pixels * random.random()), "one seed"),
        (lambda b: Batch(b.pixels, b.labels), "drops the masks"),
        (lambda b: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_augmenter_fails(transform, fault):
    class Faulty(Augmenter):
        name = "faulty"

        def build(self, spec):
            return transform

    with pytest.raises(ConformanceError, match=fault):
        check_plugin(Faulty())


def test_a_generator_that_does_not_save_what_it_learnt_fails():
    class Model(GeneratorModel):
        level = 0.0

        def fit(self, images, context):
            self.level = images.batch().pixels.mean()

        def sample(self, labels, context):
            return Batch(torch.zeros(len(labels), *self.shape) + self.level, labels)

    class Forgetful(Generator):
        name = "forgetful"

        def build(self, spec, classes):
            (model := Model()).shape = spec.shape
            return model

    with pytest.raises(ConformanceError, match="after saving and loading"):
        check_plugin(Forgetful())


def test_a_metric_that_gives_nan_without_test_photos_fails():
    class Careless(Metric):
        name = "careless"

        def measure(self, evidence):
            return Score(
                values={"x": evidence.probabilities.mean().item()}, counts={"n": 1}, basis=""
            )

    with pytest.raises(ConformanceError, match="not finite"):
        check_plugin(Careless())


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_holds_a_plugin_that_conforms(kind, monkeypatch):
    name = f"my-{kind}"
    assert defaug_cli("plugins", "new", name, "--kind", kind).exit_code == 0
    module = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]["entry-points"][
        "defaug"
    ][name]
    monkeypatch.syspath_prepend(Path(name).absolute())
    (installed := Registry()).register(importlib.import_module(module), "new")
    assert installed.component(name).kind == kind
    assert "conforms" in defaug_cli("plugins", "check", name).stdout
    assert defaug_cli("plugins", "new", name).exit_code == 2


def _flip(batch, *fields):
    return {name: getattr(batch, name).flip(3) for name in fields}


@pytest.mark.parametrize(
    ("transform", "fault"),
    [
        (lambda b: replace(b, **_flip(b, "pixels")), "moves pixels but not their masks"),
        (lambda b: replace(b, pixels=b.pixels.roll(3, 2)), "moves pixels but not their masks"),
        (lambda b: replace(b, **_flip(b, "pixels", "masks")), "boxes are not where its masks are"),
        (lambda b: Batch(labels=b.labels, **_flip(b, "pixels", "masks")), "drops the boxes"),
        (lambda b: b.moved(lambda planes: planes.flip(3)), None),
        (lambda b: replace(b, pixels=b.pixels.sqrt()), None),
    ],
)
def test_a_transform_must_move_pixels_masks_and_boxes_together(transform, fault):
    class Mover(Augmenter):
        name = "mover"

        def build(self, spec):
            return transform

    with pytest.raises(ConformanceError, match=fault) if fault else nullcontext():
        check_plugin(Mover())
