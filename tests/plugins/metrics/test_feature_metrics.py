from dataclasses import replace

import pytest
import torch
import torch_fidelity
from torch.utils.data import Dataset

from defaug_plugins.metrics import FID, KID, InceptionScore, PrecisionRecall
from support import images_from

KINDS = (InceptionScore, FID, KID, PrecisionRecall)


class Bytes(Dataset):
    def __init__(self, images):
        self.pixels = (images.batch().pixels * 255).round().byte().expand(-1, 3, -1, -1)

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return self.pixels[index]


class ModelExtractor(torch_fidelity.FeatureExtractorBase):
    def __init__(self, name, features_list, model, **kwargs):
        super().__init__(name, features_list)
        self.model = model

    def forward(self, pixels):
        features = self.model.body(pixels[:, :1] / 255)
        outputs = {"features": features.double(), "logits": self.model.head(features)}
        return tuple(outputs[name] for name in self.features_list)

    @staticmethod
    def get_provided_features_list():
        return "features", "logits"

    @staticmethod
    def get_default_feature_layer_for_metric(metric):
        return "logits" if metric == "isc" else "features"


torch_fidelity.register_feature_extractor("small-model", ModelExtractor)


def fidelity(evidence, **options):
    count = len(evidence.generated)
    found = torch_fidelity.calculate_metrics(
        input1=Bytes(evidence.generated),
        input2=Bytes(evidence.real),
        **dict.fromkeys(["isc", "fid", "kid", "prc", "save_cpu_ram"], True),
        **dict.fromkeys(["cuda", "cache", "verbose"], False),
        isc_splits=max(1, count // 10),
        kid_subset_size=count,
        kid_subsets=1,
        **options,
    )
    return {
        "is": found["inception_score_mean"],
        **({"spread": found["inception_score_std"]} if count >= 20 else {}),
        "fid": found["frechet_inception_distance"],
        "kid": found["kernel_inception_distance_mean"],
        "precision": found["precision"],
        "recall": found["recall"],
    }


def ours(evidence, keys, **options):
    scores = [kind(**options).measure(evidence) for kind in KINDS]
    return {key: value for score in scores for key, value in score.values.items() if key in keys}


@pytest.mark.parametrize("count", [2, 20], ids=["quick form", "covariance form"])
def test_figures_agree_with_torch_fidelity(kit, count):
    evidence = kit.evidence(kit.photos([count, count]), kit.photos([count + 1, count - 1], 1))
    expected = fidelity(evidence, feature_extractor="small-model", model=kit.model())
    assert ours(evidence, expected, features="judge") == pytest.approx(expected, rel=1e-5)


def test_inception_from_a_local_file_agrees_with_torch_fidelity(kit, inception_weights):
    evidence = kit.evidence(kit.photos([2, 2], channels=3), kit.photos([3, 1], 1, channels=3))
    expected = fidelity(
        evidence,
        feature_extractor="inception-v3-compat",
        feature_extractor_weights_path=str(inception_weights),
    )
    found = ours(evidence, expected, weights=inception_weights)
    assert found == pytest.approx(expected, rel=1e-3)
    basis = FID(weights=inception_weights).measure(evidence).basis
    assert basis.startswith("inception features from inception.pth")


def test_each_distinct_image_is_seen_once_in_fp32_for_all_metrics(kit):
    real, model, seen = kit.photos([5, 5]), kit.model(), []
    model.head.register_forward_hook(lambda module, given, logits: seen.extend(logits))
    generated = real.with_rows(real.rows + kit.photos([2, 2], 1).rows * 3)
    evidence = kit.evidence(real, generated, classifier=lambda: model, judge=None)
    with torch.autocast("cpu", torch.bfloat16):
        for kind in KINDS:
            kind(features="classifier").measure(evidence)
    assert [logits.dtype for logits in seen] == [torch.float32] * 14


def test_only_the_runs_own_features_need_a_classifier():
    assert FID().needs() == KID(features="resnet18").needs() == {"generated"}
    for features in ("classifier", "judge"):
        assert FID(features=features).needs() == {"generated", "classifier"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("scale", "reason"), [(0, "same for every"), (torch.nan, "not finite")])
def test_a_broken_network_gives_no_figure(kit, kind, scale, reason):
    model = kit.model()
    model.body.register_forward_hook(lambda module, given, features: features * scale)
    evidence = kit.evidence(kit.photos([5, 5]), kit.photos([5, 5], 1), judge=lambda: model)
    score = kind(features="judge").measure(evidence)
    assert set(score.values.values()) == {None}
    assert reason in score.notes[0]


def test_clear_images_score_two_in_each_class(kit):
    evidence = kit.evidence(kit.photos([20, 20, 20]), kit.photos([20, 20, 20], 1))
    score = InceptionScore(features="judge", splits=2).measure(evidence)
    assert score.values["is"] == pytest.approx(3, abs=0.2)
    for values in score.per_class.values():
        assert [values["is"], values["reference"], values["accuracy"]] == pytest.approx([2, 2, 1])
        assert [values["spread"], values["spread_reference"]] == pytest.approx([0, 0], abs=1e-6)


def test_defects_that_look_good_score_one_against_the_good_class(kit):
    real = replace(kit.photos([10, 10, 10]), good=0)
    pixels = torch.cat([kit.pixels(range(10), level=60), kit.pixels(range(10), level=180)])
    generated = replace(images_from(pixels, [1] * 10 + [2] * 10, classes="abc"), good=0)
    score = InceptionScore(features="judge").measure(kit.evidence(real, generated))
    assert [score.per_class[name]["is"] for name in "abc"] == pytest.approx([None, 1, 2])
    assert [score.per_class[name]["accuracy"] for name in "bc"] == [0, 1]
    assert score.values["accuracy"] == 0.5
    assert score.details["confusion"] == [[0, 0, 0], [10, 0, 0], [0, 0, 10]]
