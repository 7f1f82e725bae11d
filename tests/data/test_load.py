import shutil
from collections import Counter

import numpy as np
import pytest

from defaug import InputError, Recipe, load_images
from defaug.formats import decode
from defaug.runtime.cache import cache_root
from support import boards, class_folders, save, texture, tiny_recipe


@pytest.fixture
def decoded(monkeypatch):
    """How often each file's pixels have been decoded."""
    counts = Counter()

    def counting(path):
        counts[path] += 1
        return decode.read_pixels(path)

    for module in ("data.scan", "samples.store"):
        monkeypatch.setattr(f"defaug.{module}.read_pixels", counting)
    return counts


@pytest.mark.parametrize("size", [None, 32, "native"])
def test_a_run_decodes_each_photo_once_and_a_new_photo_only_itself(photos, decoded, size):
    recipe = tiny_recipe(data={"size": size}, expand=[{"use": "patch-synthesis", "samples": 1}])
    recipe = recipe.set({"classifier.steps": 1})
    recipe.run(photos)
    assert list(decoded.values()) == [1] * 16
    decoded.clear()
    new = save(photos / "dark/new.png", texture(70))
    recipe.set({"data.size": 24}).run(photos)
    assert decoded == {new: 1}


def test_a_set_too_large_for_the_cache_is_read_from_its_files(photos, monkeypatch):
    monkeypatch.setattr("defaug.data.scan.MOST_KEPT", 0)
    loaded = load_images(photos, size=32)
    assert not (cache_root() / "pixels").exists()
    assert np.array_equal(loaded.rows[0].pixels.at()[0], texture(0, level=70))
    save(photos / "dark/dark0.png", texture(99))
    with pytest.raises(InputError, match="has changed since"):
        loaded.source(0)


def test_damaged_cached_pixels_are_never_used(photos):
    expected = load_images(photos, size=32).batch().pixels
    for path in cache_root().glob("*/*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert load_images(photos, size=32).batch().pixels.equal(expected)


def test_a_class_that_is_no_photos_label_keeps_its_defects(tmp_path):
    boxes = boards(tmp_path / "b")
    loaded = load_images(tmp_path / "b")
    assert (loaded.classes, loaded.good) == (("bright", "dark", "good"), 2)
    for row in loaded.rows:
        found = [(loaded.classes[d.label], d.box) for d in row.defects()]
        assert found == boxes[row.photo.path.stem]


def test_crops_take_each_defects_class_and_keep_its_box(tmp_path):
    boards(tmp_path / "b")
    loaded = load_images(tmp_path / "b", crop=24)
    assert Counter(loaded.labels.tolist()) == {0: 8, 1: 8, 2: 16}
    for row in loaded.of_class(1).rows:
        (spot,) = row.defects().of_class(1)
        left, top, right, bottom = spot.window
        assert (row.size, row.pixels.at()[0, top:bottom, left:right].max()) == ((24, 24), 0)


@pytest.mark.parametrize(
    ("classes", "good"),
    [
        (("not OK", "OK"), "OK"),
        (("crack", "Defect_Free"), "Defect_Free"),
        (("root_pass_crack", "porosity"), None),
        (("non_wetting_defect", "free_solder_ball"), None),
        (("good", "ok", "dent"), None),
    ],
)
def test_the_good_class_is_found_by_its_whole_name(tmp_path, classes, good):
    loaded = load_images(class_folders(tmp_path / "p", 2, classes))
    assert (None if loaded.good is None else loaded.classes[loaded.good]) == good
    assert load_images(tmp_path / "p", guess_good=False).good is None


@pytest.mark.parametrize(("bare", "good"), [("blank", 1), ("many", 1), ("undrawn", None)])
def test_a_class_without_marks_is_good_only_with_a_second_sign(tmp_path, bare, good):
    class_folders(tmp_path / "p", 1, ("pore", "x"))
    if bare == "blank":
        save(tmp_path / "p/x/x0_mask.png", np.zeros((48, 48), np.uint8))
    elif bare == "many":
        save(tmp_path / "p/x/more.png", texture(7))
    save(tmp_path / "p/pore/pore0_mask.png", np.pad(np.full((8, 8), 255, np.uint8), 20))
    assert load_images(tmp_path / "p").good == good


def test_a_photo_with_a_marked_defect_is_never_good(tmp_path):
    class_folders(tmp_path / "p", 3, ("pore", "fine"))
    for name in ("pore/pore0", "fine/fine1"):
        save(tmp_path / f"p/{name}_mask.png", np.pad(np.full((8, 8), 255, np.uint8), 20))
    loaded = load_images(tmp_path / "p", good="fine")
    assert [row.photo.path.stem for row in loaded.of_class(loaded.good).rows] == ["fine0", "fine2"]


def test_every_broken_photo_is_named_at_once_and_skipping_is_asked_for(photos):
    (photos / "dark/empty.png").touch()
    (photos / "light/text.jpg").write_text("no photo")
    with pytest.raises(InputError, match=r"(?s)empty\.png.*text\.jpg.*skip_broken"):
        load_images(photos)
    assert len(load_images(photos, skip_broken=True)) == 16


def test_one_photo_in_two_classes_names_both_files(photos):
    shutil.copy(photos / "dark/dark0.png", photos / "light/twin.png")
    with pytest.raises(InputError, match=r"dark0\.png.*twin\.png.*same photo"):
        load_images(photos)


@pytest.mark.parametrize(("shift", "white"), [(4, 4095), (8, 65535)])
def test_sixteen_bits_keep_their_contrast_despite_a_stuck_pixel(tmp_path, shift, white):
    pixels = texture(0, level=160).astype(np.uint16) << shift
    pixels[0, 0] = 65535
    save(tmp_path / "p/a/x.png", pixels)
    loaded = load_images(tmp_path / "p", size=48)
    assert loaded.spec.white == white
    assert loaded.batch().pixels.mean() == pytest.approx(160 / 256, abs=0.02)


def test_a_tiny_defect_in_a_large_frame_is_not_resized_away(tmp_path):
    mask = np.zeros((2048, 2048), np.uint8)
    mask[1000:1002, 1000] = 255
    save(tmp_path / "p/pit/x.png", np.full_like(mask, 128) - mask // 2)
    save(tmp_path / "p/pit/x_mask.png", mask)
    with pytest.raises(InputError, match=r"less than a pixel.*data\.crop"):
        Recipe().run(tmp_path / "p")
    for data in ({"crop": 64}, {"size": "native"}):
        (row,) = Recipe(data=data).run(tmp_path / "p").dataset.rows
        assert row.defects().union().sum() == 2


def test_two_tone_good_photos_are_not_taken_for_the_masks_of_their_namesakes(tmp_path):
    for number in range(4):
        save(tmp_path / f"p/good/{number}.png", np.uint8(255) * (texture(number) > 128))
        save(tmp_path / f"p/short/{number}.png", texture(10 + number))
    loaded = load_images(tmp_path / "p")
    assert (len(loaded), loaded.has_masks) == (8, False)
