import shutil

import pytest
import timm
import torch
from hypothesis import settings
from safetensors.torch import save_file

from support import class_folders, tiny_recipe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DEFAUG_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def photos(tmp_path):
    return class_folders(tmp_path / "photos")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One finished run, whose cache is gone. Tests must not change it."""
    root = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEFAUG_CACHE", str(root / "cache"))
        recipe = tiny_recipe(metrics=["ssim"], escape_rate=0.05).set({"data.good": "light"})
        result = recipe.run(class_folders(root / "photos"), root / "run")
    shutil.rmtree(root / "cache", ignore_errors=True)
    return result


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Small networks with random weights, which still tell plain things apart."""
    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    for name in ("test_vit", "test_resnet"):
        save_file(timm.create_model(name).state_dict(), folder / name)
    return folder


@pytest.fixture
def no_fitting(monkeypatch):
    """Call it, and any later fit or decode fails the test."""

    def fail(*_, **__):
        pytest.fail("work was done again")

    def forbid(*, decoding=False):
        monkeypatch.setattr("defaug.plan.jobs.Job.fit", fail)
        if decoding:
            monkeypatch.setattr("defaug.data.scan.read_pixels", fail)

    return forbid
