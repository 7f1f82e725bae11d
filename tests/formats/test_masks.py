import numpy as np
import pytest
from PIL import Image, ImageOps

from defaug.errors import InputError
from defaug.formats import mask_pixels
from defaug.formats.marks import marks_key
from drawing import BOX, blot, counts, defects, listed, notes, photos_at, put, voc


@pytest.mark.parametrize(
    "name",
    [
        *("a/x7.png", "a/x7_mask.png", "a/x7_GT.png", "a/x7_label.bmp", "a/mask_x7.png"),
        *("a/x7_drawn.png", "masks/a/x7.png", "mask_dir/mask007.png", "truth2/x7.bmp"),
    ],
)
@pytest.mark.parametrize("value", [1, 3, 255])
def test_a_mask_is_paired_and_never_a_photo(tmp_path, name, value):
    put(tmp_path / "a/x7.jpg")
    put(tmp_path / name, blot(value))
    assert counts(tmp_path) == {"a": 1}
    assert defects(listed(tmp_path)) == [("a", BOX, 100)]
    assert [photo.mask for photo in listed(tmp_path, masks=False).photos] == [None]


@pytest.mark.parametrize("kind", ["soft", "palette", "palette without black", "black on clear"])
def test_a_masks_background_and_edges_may_take_many_forms(tmp_path, kind):
    put(tmp_path / "a/x.jpg")
    mask = Image.fromarray(blot(1), "P")
    mask.putpalette([0, 0, 0, 0, 0, 64] if kind == "palette" else [68, 1, 84, 253, 231, 37])
    if kind == "soft":
        (soft := blot())[9, 30:40] = np.arange(1, 101, 10)
        mask = Image.fromarray(soft)
    elif kind == "black on clear":
        mask = Image.fromarray(np.dstack([blot(0), blot()]))
    mask.save(tmp_path / "a/x.png")
    assert defects(listed(tmp_path)) == [("a", BOX, 100)]


def test_each_region_of_a_plain_mask_is_a_defect(tmp_path):
    put(tmp_path / "a/x.jpg")
    (mask := blot())[0, :3] = 255
    put(tmp_path / "a/x.png", mask)
    assert defects(listed(tmp_path)) == [("a", (0, 0, 3, 1), 3), ("a", BOX, 100)]


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, r"x\.png.*looks like a photo.*masks=false"), (255 - blot(), "white on black")],
)
def test_a_doubtful_mask_is_refused(tmp_path, content, message):
    put(tmp_path / "a/x.jpg")
    put(tmp_path / "a/x.png", content)
    with pytest.raises(InputError, match=message):
        listed(tmp_path)
    assert counts(tmp_path, masks=False) == {"a": 2 if content is None else 1}


def test_a_broken_or_misfitting_mask_is_named_when_it_is_read(tmp_path):
    photos_at(tmp_path, ["a"], 2, "jpg")
    put(tmp_path / "a/0_mask.png", "text")
    put(tmp_path / "a/1_mask.png", blot()[:40])
    for index, message in enumerate([r"0_mask\.png", r"48 × 48.*1_mask\.png is 48 × 40"]):
        with pytest.raises(InputError, match=message):
            defects(listed(tmp_path), index)


def test_a_class_called_mask_is_a_class_and_a_lone_mask_is_no_photo(tmp_path):
    put(photos_at(tmp_path, ["mask", "pad"], 2) / "pad/gone_mask.png", blot())
    assert counts(tmp_path) == {"mask": 2, "pad": 2}
    assert "gone_mask.png" in notes(tmp_path)


def test_masks_of_no_photo_never_become_a_class(tmp_path):
    photos_at(tmp_path, ["a", "b"])
    for name in "xy":
        put(tmp_path / f"drawn/{name}.png", blot())
    with pytest.raises(InputError, match=r"x\.png: looks like a mask"):
        listed(tmp_path)


def test_black_and_white_photos_are_no_masks(tmp_path):
    for name in ("a/0", "a/1", "b/0", "b/1"):
        put(tmp_path / f"{name}.png", blot())
    assert counts(tmp_path) == {"a": 2, "b": 2}


def test_where_only_masks_tell_a_blank_one_is_good_and_a_missing_one_is_not(tmp_path):
    photos_at(tmp_path, ["image"], 3, "jpg")
    put(tmp_path / "mask/0.png", blot())
    put(tmp_path / "mask/1.png", blot(0))
    found = listed(tmp_path)
    assert ([p.label for p in found.photos], found.good) == (["defect", "good"], "good")
    assert defects(found, 1) == []
    assert "unannotated=good" in notes(tmp_path)
    assert counts(tmp_path, unannotated="good") == {"defect": 1, "good": 2}


def test_folders_of_mostly_blank_masks_are_parts(tmp_path):
    for part, name in enumerate(["north", "east", "south"]):
        for n in range(3):
            put(tmp_path / f"{name}/Part{n}.jpg")
            put(tmp_path / f"{name}/Part{n}_label.bmp", blot(255 * (n == part)))
    assert counts(tmp_path) == {"defect": 3, "good": 6}
    assert len({photo.hints for photo in listed(tmp_path).photos}) == 3
    assert len(counts(tmp_path, layout="folders")) == 3


def test_the_one_class_with_blank_masks_is_good_and_holds_no_defect(tmp_path):
    photos_at(tmp_path, ["fine", "pit"], 3, "jpg")
    for n in range(3):
        put(tmp_path / f"fine/{n}.png", blot(0))
        put(tmp_path / f"pit/{n}.png", blot(255 * (n > 0)))
    assert (counts(tmp_path), listed(tmp_path).good) == ({"fine": 3, "pit": 3}, "fine")
    put(tmp_path / "fine/0.png", blot())
    assert counts(tmp_path, good="fine") == {"fine": 2, "pit": 4}


@pytest.mark.parametrize(
    ("name", "legend", "pit", "dent"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, pit\n2, dent", 1, 2),
        ("class_names.txt", "_background_\npit\ndent\n", 1, 2),
        ("classes.json", {"pit": 80, "dent": 160}, 80, 160),
        ("labelmap.txt", "# label:rgb\nbackground:0,0,0::\npit:9,0,0::\ndent:0,9,0::", 1, 2),
        ("labelmap.txt", "background:0,0,0::\npit:9,0,0::\ndent:0,9,0::", (9, 0, 0), (0, 9, 0)),
        ("class_dict.csv", "name,r,g,b\npit,9,0,0\ndent,0,9,0", (9, 0, 0), (0, 9, 0)),
    ],
)
def test_numbers_and_colours_keep_a_class_for_each_region(tmp_path, name, legend, pit, dent):
    photos_at(tmp_path, ["JPEGImages"], 2, "jpg")
    (mask := blot(pit))[0, :3] = dent
    for folder in ("SegmentationClass", "SegmentationObject"):
        put(tmp_path / folder / "0.png", mask if "Class" in folder else blot(7))
        put(tmp_path / folder / "1.png", 0 * mask)
    put(tmp_path / name, legend)
    assert counts(tmp_path) == {"pit": 1, "good": 1}
    assert defects(listed(tmp_path)) == [("dent", (0, 0, 3, 1), 3), ("pit", BOX, 100)]


def test_unnamed_values_are_classes_and_one_that_a_list_omits_is_refused(tmp_path):
    photos_at(tmp_path, ["images"], 2, "jpg")
    for n in range(2):
        put(tmp_path / f"masks/{n}.png", blot(n + 1))
    assert counts(tmp_path) == {"class_1": 1, "class_2": 1}
    put(tmp_path / "classes.csv", "1,pit")
    with pytest.raises(InputError, match=r"1\.png: has the value 2.*classes\.csv"):
        listed(tmp_path)


def test_a_mask_folder_for_each_class_names_the_defects(tmp_path):
    put(tmp_path / "images/x.jpg")
    put(tmp_path / "masks/pit/x.png", blot())
    put(tmp_path / "masks/dent/x.png", blot().T.copy())
    assert [name for name, *_ in defects(listed(tmp_path))] == ["dent", "pit"]


def test_boxes_take_their_pixels_from_a_mask(tmp_path):
    put(tmp_path / "JPEGImages/x.jpg")
    put(tmp_path / "SegmentationClass/x.png", blot())
    put(tmp_path / "Annotations/x.xml", voc(("pit", 21, 11, 40, 20)))
    assert defects(listed(tmp_path)) == [("pit", (20, 10, 40, 20), 100)]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn", ["upright", "as stored", "as a box"])
def test_exif_rotation_keeps_the_marks_on_the_defect(tmp_path, orientation, drawn):
    stored = blot()[:32]
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / "x.jpg", exif=exif, quality=98)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "x.jpg"))) > 128
    if drawn == "as a box":
        size = "<size><width>48</width><height>32</height></size><object>"
        put(tmp_path / "x.xml", voc(("pit", 31, 11, 40, 20)).replace("<object>", size))
    else:
        put(tmp_path / "x_mask.png", upright if drawn == "upright" else stored)
    rows, columns = np.nonzero(upright)
    ((_, box, area),) = defects(listed(tmp_path))
    assert box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert area == (None if drawn == "as a box" else 100)


def test_listing_decodes_no_photo_and_each_mask_once(tmp_path, monkeypatch):
    decoded, read = [], mask_pixels.read_pixels
    monkeypatch.setattr(mask_pixels, "read_pixels", lambda p: decoded.append(p) or read(p))
    photos_at(tmp_path, ["a", "b"], 4, "bmp")
    masks = [put(tmp_path / f"a/{n}_mask.png", blot()) for n in range(4)]
    before = [marks_key(photo) for photo in listed(tmp_path).photos]
    put(masks[0], blot().T.copy())
    after = [marks_key(photo) for photo in listed(tmp_path).photos]
    assert defects(listed(tmp_path), 1) == [("a", BOX, 100)]
    assert sorted(decoded) == [masks[0], *masks]
    assert before[0] != after[0] and before[1:] == after[1:]


def test_a_class_list_beside_class_folders_does_not_rename_plain_masks(tmp_path):
    put(photos_at(tmp_path, ["dent", "pit"], 1, "jpg") / "classes.txt", "dent\npit")
    put(tmp_path / "pit/0.png", blot(1))
    assert defects(listed(tmp_path), 1) == [("pit", BOX, 100)]


def test_a_folder_of_masks_belongs_to_the_photo_that_it_is_named_after(tmp_path):
    photos_at(tmp_path, ["good", "pit"], 2)
    put(tmp_path / "ground_truth/pit/1/0.png", blot())
    put(tmp_path / "ground_truth/pit/1/1.png", blot().T.copy())
    assert [len(photo.masks) for photo in listed(tmp_path).photos] == [0, 0, 0, 2]
