import pytest

from defaug_plugins import gear_study, rawhide_study
from support import class_folders

TINY = {"data.size": 32, "split.shots": 1, "classifier.epochs": 1}


@pytest.fixture
def photos(tmp_path):
    return class_folders(tmp_path / "photos", 3)


def test_the_gear_study_runs_and_says_how_long_it_will_take(photos, capsys):
    small = {
        "expand.dcgan.width": 8,
        "expand.dcgan.epochs": 1,
        "expand.dcgan.samples": 2,
        "expand.oversample.to": 16,
        "expand.classical.copies": 1,
    }
    record = gear_study().set(TINY | small).run(photos, repeats=1).record
    assert "will take about" in capsys.readouterr().err
    assert {"vgg11", "vgg16", "without-oversampling"} < {d.against for d in record.differences}
    assert "judge" in record.arms["with-gan"].metrics["is"].basis


def test_the_rawhide_study_runs_three_gans_and_four_ablations(photos):
    small = {
        "expand.0.width": 8,
        "expand.0.steps": 1,
        "expand.0.batch_size": 2,
        "expand.0.samples": 2,
    }
    study = rawhide_study().set(TINY | small | {"metrics": ["ssim"]})
    record = study.run(photos, repeats=1).record
    assert (
        len(
            {
                arm.metrics["ssim"].values["ssim"]
                for arm in record.arms.values()
                if "ssim" in arm.metrics
            }
        )
        == 7
    )
    assert record.verdicts.keys() == {"dcgan", "wgan-gp", "resb-ham-dcgan"}


def test_the_ablation_changes_one_switch_at_a_time_at_one_rate():
    steps = [r.expand[0] for name, r in rawhide_study().recipes.items() if "ablation" in name]
    assert [(gan.residual, gan.attention, gan.loss) for gan in steps] == [
        (False, False, "bce"),
        (True, False, "bce"),
        (True, True, "bce"),
        (True, True, "wasserstein"),
    ]
    assert (
        len({rate for gan in steps for rate in (gan.learning_rate, gan.critic_learning_rate)}) == 1
    )
