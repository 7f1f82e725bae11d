import subprocess
import sys

import pytest
import torch

from defaug import InputError, Setup
from defaug_plugins.metrics import FID, KID, SSIM, Copying, InceptionScore, PrecisionRecall
from defaug_plugins.metrics.reference import choose_reference

ON_FEATURES = [kind(features="judge") for kind in (InceptionScore, FID, KID, PrecisionRecall)]
every_metric = pytest.mark.parametrize(
    "metric", [*ON_FEATURES, SSIM(), Copying()], ids=lambda metric: metric.name
)


def test_importing_the_metrics_loads_nothing_heavy():
    code = "import sys, defaug_plugins.metrics; print({'torch', 'numpy', 'timm'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_enough_held_out_photos_are_the_reference_at_matching_counts(kit):
    real, generated, held_out = kit.photos([20, 20]), kit.photos([6, 9], 1), kit.photos([8, 5], 2)
    reference = choose_reference(kit.evidence(real, generated, held_out), 2)
    assert reference.against is real
    assert set(reference.photos.rows) < set(held_out.rows)
    assert reference.photos.labels.bincount().tolist() == [6, 5]
    assert reference.matched.labels.bincount().tolist() == [6, 5]


def test_with_few_held_out_photos_the_real_ones_are_halved_by_part(kit):
    real = kit.photos([12, 12], groups=[str(i // 2 % 8) for i in range(24)])
    evidence = kit.evidence(real, kit.photos([9, 9], 1), kit.photos([1, 1], 2))
    reference = choose_reference(evidence, 2)
    sides = [{row.group for row in side.rows} for side in (reference.photos, reference.against)]
    assert not sides[0] & sides[1]
    assert reference.photos.labels.bincount().tolist() == [6, 6]
    assert "halved by part" in FID(features="judge").measure(evidence).basis


def test_matched_fid_shares_the_references_small_sample_bias(kit):
    real, generated = kit.photos([60, 60]), kit.photos([60, 60], 1)
    score = FID(features="judge").measure(kit.evidence(real, generated, kit.photos([5, 5], 2)))
    values = score.per_class["a"]
    assert values["matched"] > 3 * values["fid"] and values["reference"] > 3 * values["fid"]
    assert score.counts == {
        "generated": 120,
        "real": 120,
        "reference": 10,
        "reference_against": 120,
    }


@every_metric
def test_results_repeat_and_have_the_same_keys_in_each_class(kit, metric):
    sets = kit.photos([10, 10]), kit.photos([12, 12], 1)
    score = metric.measure(kit.evidence(*sets))
    assert score == metric.measure(kit.evidence(*sets))
    assert list(score.values)[1:3] == ["reference", "matched"]
    assert None not in list(score.per_class["b"].values())[:3]
    assert kit.is_clean(score)


@every_metric
@pytest.mark.parametrize(
    ("real", "generated"), [([5, 1, 0], [0, 1, 5]), ([1, 0, 0], [4, 0, 0]), ([3, 3, 3], None)]
)
def test_what_cannot_be_measured_is_none_with_a_note(kit, metric, real, generated):
    score = metric.measure(kit.evidence(kit.photos(real), generated and kit.photos(generated, 1)))
    assert kit.is_clean(score)
    for name, values in score.per_class.items():
        if None in list(values.values())[:3]:
            assert any(f"'{name}'" in note for note in score.notes)


@every_metric
def test_too_few_generated_images_are_refused(kit, metric):
    with pytest.raises(InputError, match=f"^{metric.name}: .*generated images.*`samples`"):
        metric.check(Setup(kit.photos([5, 5]), metric.least() - 1))


@pytest.mark.parametrize("metric", [*ON_FEATURES, Copying()], ids=lambda metric: metric.name)
def test_a_single_real_photo_is_refused(kit, metric):
    with pytest.raises(InputError, match="training photos"):
        metric.check(Setup(kit.photos([1]), 100))


@every_metric
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_figures(kit, metric):
    sets = kit.photos([20, 20]), kit.photos([12, 12], 1)
    cpu, cuda = (metric.measure(kit.evidence(*sets, device=d)) for d in ("cpu", "cuda"))
    assert cuda.values == pytest.approx(cpu.values, abs=1e-4)
