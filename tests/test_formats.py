"""Stored runs of every released format must keep opening."""

from pathlib import Path

import pytest

from defaug import Result, load_images
from support import save, texture


def test_a_format_1_run_opens_generates_and_predicts(tmp_path):
    result = Result(Path(__file__).parent / "fixtures" / "format-1")
    assert result.recipe.expand[0].name == "dcgan"
    assert len(result.dataset) == sum(result.record.dataset.values())
    result.generate(2, tmp_path / "more")
    assert len(load_images(tmp_path / "more")) == 4
    (prediction,) = result.predict(save(tmp_path / "x.png", texture(5, level=100)))
    assert prediction.scores["dark"] == pytest.approx(0.637, abs=0.01)
