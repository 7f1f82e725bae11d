import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from defaug import DefaugError
from support import save, texture, tiny_recipe

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify_with_onnx.py"


def test_one_file_holds_the_resize_the_classes_and_the_threshold(finished, photos, tmp_path):
    finished.export(path := tmp_path / "onnx/model.onnx")
    assert list(path.parent.iterdir()) == [path]
    session = onnxruntime.InferenceSession(path)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert (facts["classes"], facts["threshold"]) == (["dark", "light"], finished.record.threshold)
    for level in range(60, 150, 10):
        colour = np.dstack([texture(level + c, (70, 211), level) for c in range(3)])
        (expected,) = finished.predict(photo := save(tmp_path / "x.png", colour))
        scores, label = session.run(None, {"image": colour[None, ..., ::-1].copy()})
        assert scores[0] == pytest.approx(list(expected.scores.values()), abs=1e-3)
        assert facts["classes"][label[0]] == expected.label
    printed = subprocess.check_output([sys.executable, EXAMPLE, path, photo], text=True)
    assert printed.split("\t")[1] == expected.label


@pytest.mark.parametrize(
    "classifier",
    [
        {"use": "light-vgg"},
        {"use": "vgg11"},
        {"use": "vgg16"},
        {"use": "timm", "model": "test_resnet", "pretrained": False},
        {"use": "timm", "model": "test_vit", "pretrained": False},
    ],
    ids=lambda options: options.get("model", options["use"]),
)
def test_every_classifier_exports_with_16_bit_colour(tmp_path, classifier):
    for seed in range(4):
        colour = np.dstack([texture(3 * seed + c, (50, 70)) for c in range(3)]).astype(np.uint16)
        save(tmp_path / f"p/{seed % 2}/{seed}.png", colour << 4)
    recipe = tiny_recipe(expand=[], classifier=classifier | {"steps": 1, "batch_size": 2})
    assert recipe.run(tmp_path / "p").export(tmp_path / "model.onnx") < 1e-3


def test_a_mismatch_fails_and_writes_nothing(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "defaug.measure.inspector.match_channels", lambda pixels, _: 1 - pixels[:, :1]
    )
    with pytest.raises(DefaugError, match="differ"):
        finished.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
