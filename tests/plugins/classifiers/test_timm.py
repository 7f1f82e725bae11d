import huggingface_hub as hub
import pytest
import timm
import torch
from pydantic import ValidationError
from safetensors.torch import save_file

from defaug import Classifier, ImageSpec, InputError, Setup
from defaug_plugins.classifiers import Timm
from support import images_from

# timm's own miniature models.
CNN, VIT = "test_resnet.r160_in1k", "test_vit.r160_in1k"
SPEC = ImageSpec(32, 32)


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


def random_weights(path, name=CNN, change=lambda state: state):
    model = timm.create_model(name, num_classes=7).eval()
    for parameter in model.parameters():
        parameter.detach().add_(0.05 * torch.randn_like(parameter))
    path.parent.mkdir(parents=True, exist_ok=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(change(model.state_dict()), path)
    model.reset_classifier(0)
    return model


def check(size=32, **options):
    Timm(**{"model": CNN} | options).check(Setup(images_from(torch.rand(1, 1, size, size), [0]), 0))


def assert_same_features(options, original):
    grey, config = torch.rand(2, 1, 160, 160), original.pretrained_cfg
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    body = options.build(ImageSpec(160, 160), 2).eval().body
    torch.testing.assert_close(body(grey), original((grey.repeat(1, 3, 1, 1) - mean) / std))


@pytest.mark.parametrize(
    ("name", "file", "change"),
    [
        (CNN, "w.safetensors", lambda state: state),
        (VIT, "w.pth", lambda state: state),
        (CNN, "w.pt", lambda s: {"epoch": 3, "state_dict": {f"module.{k}": s[k] for k in s}}),
    ],
)
def test_a_local_file_gives_the_features_of_its_model(tmp_path, name, file, change):
    original = random_weights(tmp_path / file, name, change)
    assert_same_features(Timm(model=name, weights=tmp_path / file), original)


def test_cached_weights_need_no_network_and_a_damaged_cache_is_named(tmp_path):
    repository = tmp_path / "hub" / f"models--timm--{CNN}"
    file = repository / "snapshots" / "abc" / "model.safetensors"
    original = random_weights(file)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    assert_same_features(Timm(model=CNN), original)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"Delete .*model\.safetensors"):
        check()


@pytest.mark.parametrize("name", [CNN, VIT, "test_convnext.r160_in1k"])
@pytest.mark.parametrize("spec", [SPEC, ImageSpec(200, 50, 3)])
def test_a_saved_model_is_rebuilt_without_its_weights_file(tmp_path, name, spec):
    random_weights(tmp_path / "w.pth", name)
    options = Timm(model=name, weights=tmp_path / "w.pth")
    model, pixels = options.build(spec, 3).eval(), torch.rand(2, *spec.shape)
    model.save(tmp_path)
    options.weights.unlink()
    rebuilt = options.rebuild(spec, 3).eval()
    rebuilt.load(tmp_path)
    assert model(pixels).shape == (2, 3)
    assert torch.equal(rebuilt(pixels), model(pixels))


def test_a_model_of_one_fixed_size_takes_any_working_size():
    model = Timm(model="pit_ti_224", pretrained=False).build(ImageSpec(40, 300), 2)
    assert model(torch.rand(2, 1, 40, 300)).shape == (2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "resnet18.a1_in1"}, r"Did you mean 'resnet18\.a1_in1k'"),
        ({"model": "???"}, r"no model '\?\?\?'\. timm\.list_models"),
        ({"model": "resnet200"}, "no published weights"),
        ({}, f"could not get the weights of '{CNN}'.*network"),
        ({"weights": "absent.pth"}, r"no weights file at .*absent\.pth"),
        ({"model": "test_convnext", "pretrained": False, "size": 8}, "cannot run on images of 8"),
    ],
)
def test_a_model_that_cannot_start_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        check(**options)


@pytest.mark.parametrize("file", ["w.safetensors", "w.pth"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_half_copied_file_is_refused(tmp_path, file, share):
    random_weights(path := tmp_path / file)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{file} is damaged"):
        check(weights=path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {k: v for k, v in state.items() if k != "bn1.bias"}, "lacks bn1.bias"),
        (lambda state: state | {"layer1.5.weight": torch.ones(1)}, "adds layer1.5.weight"),
        (lambda state: state | {"bn1.bias": torch.ones(1)}, r"has bn1.bias as \(1,\)"),
        (lambda state: state | {"bn1.bias": state["bn1.bias"] / 0}, "not finite"),
        (lambda state: list(state.values()), "not hold a state dict"),
        (lambda state: torch.nn.Linear(1, 1), "could run code"),
    ],
)
def test_a_file_with_other_contents_is_refused(tmp_path, change, message):
    random_weights(tmp_path / "w.pth", change=change)
    with pytest.raises(InputError, match=rf"w\.pth .*{message}"):
        check(weights=tmp_path / "w.pth")


def test_weights_that_would_be_ignored_are_refused():
    with pytest.raises(ValidationError, match="would ignore"):
        Timm(pretrained=False, weights="w.pth")


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        (Timm(model=CNN), 1e-3),
        (Timm(model=VIT), 3e-5),
        (Timm(model=VIT, pretrained=False), 1e-3),
        (Timm(model=VIT, learning_rate=0.1), 0.1),
    ],
)
def test_the_learning_rate_suits_the_model_unless_it_is_given(monkeypatch, options, rate):
    used = []
    monkeypatch.setattr(Classifier, "fit", lambda self, *_: used.append(self.learning_rate))
    options.fit(options.rebuild(SPEC, 2), None, None)
    assert used == [rate]
