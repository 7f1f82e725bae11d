import subprocess
import sys

import pytest
import torch
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy

from defaug import Context, ImageSpec, InputError, Lesson, Runtime, Setup
from defaug_plugins.classifiers import VGG11, VGG16, LeNet, LightVGG, Timm
from defaug_plugins.classifiers.layers import PoolAndFlatten
from support import images_from

PAPERS = [LeNet, LightVGG, VGG11, VGG16]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_options_load_without_heavy_libraries():
    code = "import sys, defaug_plugins.classifiers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "timm", "cv2"} & set(loaded)


@pytest.mark.parametrize("options", [*(kind() for kind in PAPERS), Timm(), Timm(weights="/w.pt")])
def test_options_survive_json(options):
    dumped = options.model_dump(mode="json")
    assert dumped.pop("use") == options.name
    assert type(options)(**dumped).model_dump() == options.model_dump()


@pytest.mark.parametrize(
    ("kind", "spec", "classes", "count"),
    [
        (LeNet, ImageSpec(512, 512, 1), 2, 174_034),
        (LightVGG, ImageSpec(224, 224, 3), 5, 5_764_229),
        (VGG11, ImageSpec(224, 224, 3), 5, 128_786_821),
        (VGG16, ImageSpec(224, 224, 3), 5, 134_281_029),
    ],
)
def test_parameter_counts_match_the_papers(kind, spec, classes, count):
    with torch.device("meta"):
        assert sum(p.numel() for p in kind().build(spec, classes).parameters()) == count


def test_lenet_has_the_maps_of_table_6():
    maps, shapes = torch.zeros(2, 1, 512, 512), []
    for layer in LeNet().build(ImageSpec(512, 512), 2).body:
        maps = layer(maps)
        if isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d):
            shapes.append(tuple(maps.shape[1:3]))
    channels, sides = zip(*shapes, strict=True)
    assert channels == (16, 16, 32, 32, 64, 64, 128, 128)
    assert sides == (256, 128, 64, 32, 16, 8, 4, 2)


@pytest.mark.parametrize("kind", PAPERS)
@pytest.mark.parametrize("shape", [(32, 32, 1), (200, 200, 3), (33, 1024, 1), (1024, 1024, 3)])
def test_any_size_gives_features_and_logits(kind, shape):
    spec = ImageSpec(*shape)
    with torch.device("meta"):
        model = kind().build(spec, 3)
        features = model.body(torch.empty(2, *spec.shape))
    assert features.dim() == 2
    assert model.head(features).shape == (2, 3)


@pytest.mark.parametrize("kind", PAPERS)
def test_the_smallest_size_runs_and_a_smaller_one_is_refused(kind):
    fits, small = (images_from(torch.rand(1, 1, kind.smallest - n, 40), [0]) for n in (0, 1))
    kind().check(Setup(fits, 0))
    with torch.device("meta"):
        assert kind().build(fits.spec, 2)(torch.empty(2, *fits.spec.shape)).shape == (2, 2)
    with pytest.raises(InputError, match=f"{kind.name}: .*too small"):
        kind().check(Setup(small, 0))


@pytest.mark.parametrize("size", [(14, 14), (13, 6), (64, 3), (5, 5), (2, 4)])
def test_pooling_equals_adaptive_average_pooling(size):
    maps = torch.rand(2, 3, *size)
    expected = adaptive_avg_pool2d(maps, [min(side, 5) for side in size]).flatten(1)
    torch.testing.assert_close(PoolAndFlatten(3, *size, 5)(maps), expected)


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("options", [LeNet(), LightVGG(), VGG11(), Timm(pretrained=False)])
def test_a_batch_of_two_reaches_every_weight_in_bf16(options, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs {device}")
    runtime, spec = Runtime(torch.device(device), bf16=True), ImageSpec(32, 100)
    model = options.build(spec, 2)
    runtime.arrange(model)
    with runtime.autocast():
        logits = model(torch.rand(2, *spec.shape, device=device))
    cross_entropy(logits.float(), torch.arange(2, device=device)).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert next(model.parameters()).grad.any()


@pytest.mark.parametrize("kind", [LightVGG, VGG16])
def test_the_signal_survives_an_untrained_net_without_norms(kind):
    features = kind().build(ImageSpec(32, 32), 2).eval().body(torch.rand(4, 1, 32, 32))
    assert 0.05 < features.std(0).mean() < 5


@pytest.mark.parametrize("kind", [LeNet, LightVGG])
def test_the_default_rate_learns_to_find_a_spot(kind):
    pixels, labels = 0.6 + 0.1 * torch.rand(48, 1, 16, 16), torch.arange(48) % 2
    for image in pixels[1::2]:
        y, x = torch.randint(11, (2,))
        image[:, y : y + 6, x : x + 6] = 0.1
    images, options = images_from(pixels, labels), kind(steps=30, batch_size=8)
    model, held_out = options.build(images.spec, 2), images.take(range(32, 48))
    lesson = Lesson(images.take(range(32)), images.take([]), lambda batch: batch)
    options.fit(model, lesson, Context(Runtime(torch.device("cpu"))))
    assert (model.logits(held_out).argmax(1) == held_out.labels).float().mean() > 0.9
