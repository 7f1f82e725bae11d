import hashlib
import shutil
from pathlib import Path
from urllib.request import urlopen

import pytest
import timm
import torch
from safetensors.torch import save_file

from defaug import InputError, Setup
from defaug_plugins import pretrained
from defaug_plugins.metrics import FID, InceptionScore, weights
from defaug_plugins.metrics.networks import load_network


@pytest.fixture(scope="module")
def setup(kit):
    return Setup(kit.photos([3, 3]), 10)


def timm_file(name, folder, **options):
    torch.manual_seed(0)
    model, path = timm.create_model(name, **options).eval(), folder / f"{name}.safetensors"
    save_file(model.state_dict(), path)
    return model, path


@pytest.mark.parametrize(("name", "channels"), [("test_resnet", 1), ("test_vit", 3)])
def test_a_timm_model_runs_with_the_weights_and_head_of_its_file(kit, tmp_path, name, channels):
    model, path = timm_file(name, tmp_path, num_classes=7)
    config = model.pretrained_cfg
    pixels = kit.pixels([0], config["input_size"][1:], channels=channels)
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    _, logits = load_network(name, path).eval()(pixels)
    torch.testing.assert_close(logits, model((pixels - mean) / std))

    sets = (kit.photos([2, 2], seed, size=(24, 40), channels=channels) for seed in (0, 1))
    evidence = kit.evidence(*sets)
    assert FID(features=name, weights=path).measure(evidence).values["fid"] > 0
    score = InceptionScore(features=name, weights=path).measure(evidence)
    assert score.per_class["a"]["is"] >= 1 and "accuracy" not in score.values


def test_a_timm_model_without_a_file_gets_its_published_weights(monkeypatch, tmp_path):
    model, path = timm_file("test_vit", tmp_path)
    monkeypatch.setattr(pretrained, "hub_file", lambda repository: str(path))
    assert torch.equal(load_network("test_vit", None).model.head.weight, model.head.weight)


def test_a_model_without_logits_serves_fid_but_not_is(setup, tmp_path):
    _, path = timm_file("test_vit", tmp_path, num_classes=0)
    FID(features="test_vit", weights=path).check(setup)
    with pytest.raises(InputError, match=r"^is: .*'test_vit' has no logits"):
        InceptionScore(features="test_vit", weights=path).check(setup)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "resnett18"}, "Did you mean 'resnet18'"),
        ({"features": "inceptoin"}, "Did you mean 'inception'"),
        ({"features": "test_resnet.nope"}, "Did you mean 'test_resnet"),
        ({"features": "???"}, r"Choose from: classifier, inception, judge\.$"),
        ({"features": "test_resnet"}, "could not get.*no network.*`weights`"),
        ({"features": "classifier", "weights": "x.pth"}, "`weights` has no use"),
        ({"weights": "absent.pth"}, "no weights file at .*absent.pth"),
        ({}, "could not download .*no network.*`weights`"),
    ],
)
def test_features_that_cannot_be_had_are_refused(setup, options, message):
    with pytest.raises(InputError, match=f"^fid: .*{message}"):
        FID(**options).check(setup)


@pytest.mark.parametrize("features", ["inception", "test_resnet"])
def test_another_models_weights_are_refused(setup, tmp_path, features):
    _, path = timm_file("test_vit", tmp_path)
    with pytest.raises(InputError, match=r"test_vit\.safetensors is not for"):
        FID(features=features, weights=path).check(setup)


@pytest.mark.parametrize(("name", "save"), [("w.pth", torch.save), ("w.safetensors", save_file)])
def test_a_half_copied_file_is_refused(setup, tmp_path, name, save):
    path = tmp_path / name
    save({"weight": torch.ones(1000)}, path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        FID(weights=path).check(setup)


def test_a_file_is_never_allowed_to_run_code(setup, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match="could run code"):
        FID(weights=tmp_path / "trap.pth").check(setup)
    assert not (tmp_path / "sprung").exists()


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """Serves a small file as the Inception weights, and lists the requests."""
    served, requests = tmp_path / "served", []
    served.write_bytes(b"weights")

    def download(url, target):
        requests.append(url)
        shutil.copy(served, target)

    monkeypatch.setattr(weights, "download", download)
    monkeypatch.setattr(weights, "INCEPTION_SHA256", hashlib.sha256(b"weights").hexdigest()[:8])
    return requests


def test_inception_is_downloaded_once(downloads):
    assert weights.inception_file() == weights.inception_file()
    assert weights.inception_file().read_bytes() == b"weights"
    assert len(downloads) == 1


def test_a_download_with_a_bad_hash_is_refused_and_not_kept(setup, downloads, tmp_path):
    (tmp_path / "served").write_bytes(b"a login page")
    with pytest.raises(InputError, match="failed its hash check"):
        FID().check(setup)
    assert not list((tmp_path / "torch").rglob("*.pth"))


def test_a_damaged_earlier_download_is_named(setup, downloads):
    weights.inception_file().write_bytes(b"wei")
    with pytest.raises(InputError, match=r"6726825d\.pth fails its hash check.*Delete it"):
        FID().check(setup)


def test_the_downloader_writes_every_chunk(monkeypatch, tmp_path):
    content = bytes(range(256)) * 10_000
    (tmp_path / "source").write_bytes(content)
    monkeypatch.setattr(weights, "urlopen", urlopen)
    weights.download((tmp_path / "source").as_uri(), tmp_path / "target")
    assert (tmp_path / "target").read_bytes() == content
