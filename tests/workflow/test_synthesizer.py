import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

from defaug import InputError, Recipe, Result, Synthesizer, load_images
from defaug_plugins import DCGAN, Classical, Procedural, Transplant
from support import Edited, boards, class_folders, defaug_cli, read_csv, save, texture

FRAME = texture(77, (90, 120))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    boards(root := tmp_path_factory.mktemp("boards"), 6)
    return root


@pytest.fixture
def adder(marked):
    torch.manual_seed(0)
    return Synthesizer(Transplant(contrast=0), load_images(marked, size="native"))


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a,
        lambda a: np.dstack([a] * 3),
        lambda a: a[..., None] / np.float32(255),
        lambda a: a.astype(np.uint16) * 257,
    ],
)
def test_a_photo_of_any_type_changes_only_under_its_new_labels(adder, form):
    given = form(FRAME)
    out = adder(image=given, note="kept")
    assert (out["image"].shape, out["image"].dtype, out["note"]) == (
        given.shape,
        given.dtype,
        "kept",
    )
    assert np.array_equal(given, form(FRAME))
    changed = np.atleast_3d(out["image"] != given).any(2)
    near = np.zeros_like(changed)
    for (left, top, right, bottom), label in zip(out["bboxes"], out["labels"], strict=True):
        window = np.s_[int(top) : int(bottom), int(left) : int(right)]
        near[max(0, int(top) - 4) : int(bottom) + 4, max(0, int(left) - 4) : int(right) + 4] = True
        is_brighter = out["image"][window].mean() > given[window].mean()
        assert adder.classes[label] == ("bright" if is_brighter else "dark")
        assert (out["mask"][window] == label).all()
    assert changed.any()
    assert not changed[~near].any()


def test_a_photos_own_defects_keep_their_pixels_boxes_labels_and_mask(adder):
    mask = np.zeros_like(FRAME)
    mask[10:80, 5:60] = 7
    for _ in range(5):
        out = adder(image=FRAME, mask=mask, bboxes=[(5, 10, 60, 80)], labels=["mine"])
        assert (out["bboxes"][0], out["labels"][0]) == ((5, 10, 60, 80), "mine")
        assert set(out["labels"][1:]) in ({"bright"}, {"dark"})
        assert np.array_equal(out["mask"] == 7, mask == 7)
        assert np.array_equal(out["image"][13:77, 8:57], FRAME[13:77, 8:57])


def test_it_is_a_step_of_a_torchvision_pipeline(adder):
    own = tv_tensors.BoundingBoxes([[4, 6, 10, 12]], format="XYWH", canvas_size=FRAME.shape)
    masks = tv_tensors.Mask(torch.zeros(1, *FRAME.shape, dtype=torch.uint8))
    masks[0, 6:18, 4:14] = 1
    target = {
        "boxes": own,
        "labels": torch.tensor([9]),
        "masks": masks,
        "iscrowd": torch.tensor([1]),
    }
    pipeline = v2.Compose(
        [v2.ToImage(), adder, v2.RandomHorizontalFlip(1), v2.ToDtype(torch.float32, True)]
    )
    image, new = pipeline(Image.fromarray(FRAME), target)
    assert (type(image), new["boxes"][0].tolist()) == (tv_tensors.Image, [106, 6, 10, 12])
    assert (new["labels"][0], new["iscrowd"].sum(), len(target["labels"])) == (9, 1, 1)
    assert len(new["boxes"]) == len(new["masks"]) == len(new["iscrowd"]) > 1
    assert abs(image[0][new["masks"][1].bool()].mean() - 0.5) > 0.15
    assert isinstance(adder(Image.fromarray(FRAME), {})[0], Image.Image)


def test_spawned_workers_draw_different_defects_and_the_same_ones_again(adder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])

    def boxes():
        seeded = torch.Generator().manual_seed(3)
        options = {"num_workers": 2, "multiprocessing_context": "spawn", "generator": seeded}
        return list(DataLoader(Edited(adder, FRAME), None, **options))

    first = boxes()
    assert first == boxes()
    assert len(set(map(str, first))) == 4


def test_an_augmenter_moves_the_boxes_and_the_mask_that_it_is_given(marked):
    flip = Classical(horizontal_flip=1, vertical_flip=0, shift=0, brightness=(1, 1))
    mirror = pickle.loads(pickle.dumps(Synthesizer(flip, load_images(marked))))
    mask = np.uint8(255) * (FRAME > 160)
    out = mirror(image=FRAME, mask=mask, bboxes=[(1.5, 2, 30, 40)], labels=[4])
    assert np.array_equal(out["image"], FRAME[:, ::-1])
    assert np.array_equal(out["mask"], mask[:, ::-1])
    assert (out["bboxes"], out["labels"]) == ([(90, 2, 118.5, 40)], [4])


def test_a_chance_and_classes_can_be_chosen(marked):
    photos = load_images(marked, size="native")
    assert Synthesizer(Transplant(), photos, p=0)(image=FRAME)["labels"] == []
    assert set(Synthesizer(Transplant(), photos, classes=["dark"])(image=FRAME)["labels"]) == {2}
    with pytest.raises(InputError, match="Did you mean 'dark'"):
        Synthesizer(Transplant(), photos, classes=["drak"])


@pytest.mark.parametrize(
    "call",
    [
        lambda adder: adder(image=FRAME - 128.0),
        lambda adder: adder(image=np.zeros((9, 9, 4), np.uint8)),
        lambda adder: adder(image=FRAME, bboxes=[(1, 1, 5, 5)]),
        lambda adder: adder(image=FRAME, mask=FRAME[1:]),
        lambda adder: adder(torch.zeros(1, 9, 9)),
        lambda adder: adder(torch.zeros(2, 1, 9, 9), {}),
    ],
)
def test_what_it_cannot_label_rightly_is_refused(adder, call):
    with pytest.raises(InputError, match="Synthesizer"):
        call(adder)


def test_a_whole_image_gan_samples_but_edits_nothing(photos):
    maker = Synthesizer(DCGAN(steps=2, width=8), load_images(photos, size=16))
    assert maker.sample()["image"].shape == (16, 16, 1)
    with pytest.raises(InputError, match="whole images"):
        maker(image=FRAME)


def test_a_stated_test_side_gives_no_donor(tmp_path):
    class_folders(tmp_path / "p/train", 2, ["good"])
    save(tmp_path / "p/train/pit/a.png", texture(40))
    save(tmp_path / "p/test/pit/b.png", texture(41))
    save(tmp_path / "p/test/pit/b_mask.png", np.pad(np.full((8, 8), 255, np.uint8), 20))
    with pytest.raises(InputError, match="no training photo with a defect"):
        Synthesizer(Transplant(), load_images(tmp_path / "p"))


def test_synthesize_moves_marked_defects_and_shows_each_beside_its_sources(marked):
    defaug_cli(
        "recipe",
        "run",
        "synthesize",
        "--data",
        marked,
        "--out",
        "run",
        "--set",
        "expand.0.samples=3",
    )
    rows = [row for row in read_csv(Path("run/dataset/manifest.csv")) if row["origin"] != "real"]
    assert sorted(row["label"] for row in rows) == ["bright"] * 3 + ["dark"] * 3
    assert all(row["donor"] and row["host"] for row in rows)
    assert {Image.open(Path("run/dataset", row["image"])).width for row in rows} == {80}
    assert Path("run/report.html").read_text("utf-8").count("; donor ") == 6
    assert Result("run").synthesizer()(image=FRAME)["labels"]


@pytest.mark.parametrize(("classes", "stage"), [(["good"], "procedural"), ("ab", "classical")])
def test_synthesize_invents_defects_for_good_photos_and_only_transforms_others(
    tmp_path, classes, stage
):
    recipe = Recipe.load("synthesize").set({"expand.0.samples": 4})
    result = recipe.run(class_folders(tmp_path / "p", 4, classes))
    made = result.dataset.where(lambda row: row.origin != "real")
    assert {row.stage for row in made.rows} == {stage}
    if stage == "procedural":
        assert {made.classes[d.label] for row in made.rows for d in row.defects()} == {"defect"}


def test_a_classifier_trains_on_good_photos_and_invented_defects(tmp_path):
    recipe = Recipe(expand=[Procedural(samples=4)], classifier={"use": "lenet", "steps": 2})
    result = recipe.set({"data.size": 32}).run(class_folders(tmp_path / "p", 4, ["good"]))
    assert result.record.classes == ["good", "defect"]
    assert result.record.operating_point.missed.parts == 0
