import math

import numpy as np
import pytest
import torch
from torch import nn
from torch_fidelity import FeatureExtractorInceptionV3

from defaug import ClassifierModel, Context, Evidence, Runtime
from defaug_plugins import pretrained
from defaug_plugins.metrics import weights
from support import images_from, texture


class Kit:
    """Builds the images, models and evidence that these tests share."""

    @staticmethod
    def pixels(seeds, size=(24, 24), level=128, channels=1):
        planes = [[texture(3 * seed + c, size, level) for c in range(channels)] for seed in seeds]
        return torch.from_numpy(np.array(planes)) / 255

    def photos(self, counts, seed=0, groups=None, size=(24, 24), channels=1):
        """Distinct textures, `counts[label]` of each class. Classes differ in brightness."""
        labels = [label for label, count in enumerate(counts) for _ in range(count)]
        parts = [
            self.pixels([1000 * seed + i], size, 60 + 60 * label, channels)
            for i, label in enumerate(labels)
        ]
        return images_from(torch.cat(parts), labels, classes="abc"[: len(counts)], groups=groups)

    @staticmethod
    def model(classes=2):
        """Six features, and a head that knows the classes of `photos` by their brightness."""
        model = ClassifierModel(
            nn.Sequential(nn.AdaptiveAvgPool2d((2, 3)), nn.Flatten()), nn.Linear(6, classes)
        )
        levels = (60 + 60 * torch.arange(classes)) / 255
        model.head.weight.data = 2e3 * levels[:, None].expand(-1, 6) / 6
        model.head.bias.data = -1e3 * levels.square()
        return model

    def evidence(self, real, generated=None, held_out=None, device="cpu", **more):
        empty = real.with_rows([])
        more.setdefault("judge", lambda: self.model(len(real.classes)))
        context = Context(Runtime.choose(device))
        return Evidence(real, generated or empty, held_out or empty, context, **more)

    @staticmethod
    def is_clean(score):
        """Whether every figure is a finite number or None, under the same keys in each class."""
        scopes = [score.values, *score.per_class.values()]
        finite = all(v is None or math.isfinite(v) for scope in scopes for v in scope.values())
        return finite and all(scope.keys() == score.values.keys() for scope in scopes)


@pytest.fixture(scope="session")
def kit():
    return Kit()


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(weights, "urlopen", refuse)
    monkeypatch.setattr(pretrained, "hub_file", refuse)


@pytest.fixture(scope="session")
def inception_weights(tmp_path_factory):
    """Random weights, scaled so that the signal survives the network's depth."""
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
        torch.manual_seed(0)
        patch.setattr(torch, "load", lambda *args, **kwargs: None)
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda self, state: None)
        network = FeatureExtractorInceptionV3("random", ["2048"], "unread")
    state = {k: v * 6**0.5 if v.dim() > 1 else v for k, v in network.state_dict().items()}
    path = tmp_path_factory.mktemp("weights") / "inception.pth"
    torch.save(state, path)
    return path
