import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import supervision as sv
from PIL import Image
from pycocotools.coco import COCO
from torchvision.datasets import CocoDetection

from defaug.defects import Defect, Defects
from defaug.errors import InputError
from defaug.formats.coco import ANNOTATIONS, write_coco
from defaug.formats.entry import Entry, Outgoing
from defaug.formats.folders import write_folders
from defaug.formats.manifest import read_provenance
from defaug.formats.names import file_names
from defaug.formats.yolo import write_yolo
from drawing import counts, defects, listed, put

SIZE = (40, 56)
RING = np.ones((8, 10), bool)
RING[2:5, 3:6] = False
MARKS = [Defect(0, (1.25, 2.5, 9.125, 7)), Defect(2, (30, 10, 40, 18), RING)]
EXPECTED = [("NO", MARKS[0].box, None), ("划 痕", MARKS[1].box, 71)]
WRITERS = {
    "folders": lambda outgoing, folder: write_folders(outgoing, folder, folder.parent / "masks"),
    "coco": write_coco,
    "yolo": write_yolo,
}


def entry(id, label, marks, side="train", origin="real", sources=None, made_from=()):
    pixels = np.random.default_rng(ord(id)).integers(0, 255, (3, *SIZE), np.uint8)
    found = None if marks is None else Defects(SIZE, marks)
    kind = origin, "" if origin == "real" else "paste", frozenset(sources or id), made_from
    return Entry(id, f"x{id}", label, side, SIZE, lambda: pixels, lambda: found, *kind)


@pytest.fixture
def outgoing():
    entries = [
        entry("a", 0, MARKS),
        entry("b", 1, None),
        entry("c", 2, MARKS[1:], "val"),
        entry("d", 1, [], "test"),
        entry("e", 2, MARKS, origin="generated", sources="ab", made_from=("a", "b")),
        entry("f", 2, None, origin="generated", sources="a"),
    ]
    photos = {id: f"/photos/{id}.png" for id in "abcd"}
    parts = {"a": "SN1", "b": "guessed:b", "c": "SN2", "d": "SN3"}
    return Outgoing(["NO", "light", "划 痕"], 1, entries, photos, parts)


def by_id(listing):
    return {photo.path.name[1]: photo for photo in listing.photos}


@pytest.mark.parametrize("form", WRITERS)
def test_a_moved_set_reads_back_with_its_provenance(outgoing, tmp_path, form):
    WRITERS[form](outgoing, tmp_path / "old/set")
    folder = (tmp_path / "old").rename(tmp_path / "new") / "set"
    assert read_provenance(folder) == (outgoing.photos, outgoing.parts)
    inner = {
        "folders": ["..", "manifest.csv"],
        "coco": ["train", f"train/{ANNOTATIONS}"],
        "yolo": ["data.yaml", "images/train"],
    }
    for path in (folder / name for name in ("", *inner[form])):
        found = listed(path)
        photos = by_id(found)
        assert (found.good, found.notes[1:]) == ("light", [])
        assert "".join(sorted(photos)) in (
            ("abe",) if "train" in path.parts else ("abcde", "abcdef")
        )
        for given in (given for given in outgoing.entries if given.id in photos):
            photo = photos[given.id]
            assert (photo.label, photo.side) == (outgoing.classes[given.label], given.side)
            made = photo.derivation
            assert (made.origin, made.sources) == (given.origin, given.sources)
            assert made.made_from == given.made_from
        assert (photos["a"].group, photos["b"].group) == ("SN1", None)
        assert photos["b"].hints == ("guessed:b",)
        expected = [(*mark[:2], None) for mark in EXPECTED] if form == "yolo" else EXPECTED
        assert defects(found, found.photos.index(photos["a"])) == expected
        assert defects(found, found.photos.index(photos["b"])) == (
            None if form == "folders" else []
        )


@pytest.mark.parametrize("name", ["img", "mask", "train", "test", "../x", "=1+1", "defects.json"])
def test_a_manifest_rules_whatever_the_classes_are_called(outgoing, tmp_path, name):
    write_folders(replace(outgoing, classes=[name, "b", "c"]), tmp_path / "set", tmp_path / "masks")
    assert counts(tmp_path / "set") == {name: 1, "b": 2, "c": 3}


def test_photos_added_to_a_written_set_are_real_and_strays_from_one_are_not(outgoing, tmp_path):
    write_folders(outgoing, tmp_path / "set", tmp_path / "masks")
    added = put(tmp_path / "set/light/new.png")
    stray = put(tmp_path / "set/light/gan-1.synthetic.png")
    photos = {photo.path: photo for photo in listed(tmp_path / "set").photos}
    assert (len(photos), photos[added].label, photos[added].derivation) == (8, "light", None)
    assert photos[stray].is_synthetic and photos[stray].derivation.sources is None


def test_a_table_that_lists_written_images_knows_them(outgoing, tmp_path):
    write_folders(outgoing, tmp_path / "set", tmp_path / "masks")
    found = listed(put(tmp_path / "t.csv", f"image,label\nset/{file_names(outgoing)[4]},cut"))
    assert found.photos[0].derivation.parts == {"SN1", "guessed:b"}
    assert [name for name, *_ in defects(found)] == ["NO", "cut"]


def test_a_released_set_still_reads():
    found = listed(Path(__file__).parents[1] / "fixtures" / "format-1" / "dcgan-lenet")
    real = [photo for photo in found.photos if not photo.is_synthetic]
    assert (len(found.photos), len(real), {photo.side for photo in found.photos}) == (20, 6, {None})
    assert all(photo.group for photo in real)


def test_boxes_of_the_good_class_are_a_category_but_in_no_mask(outgoing, tmp_path):
    outgoing = replace(outgoing, entries=[entry("a", 2, [Defect(1, (0, 0, 20, 20)), MARKS[1]])])
    write_folders(outgoing, tmp_path / "set", tmp_path / "masks")
    assert np.asarray(Image.open(tmp_path / "masks" / file_names(outgoing)[0])).sum() == 71 * 255
    write_coco(outgoing, tmp_path / "coco")
    assert len(json.loads((tmp_path / "coco/train" / ANNOTATIONS).read_text())["categories"]) == 3


def test_other_readers_get_the_same_boxes_from_both_forms(outgoing, tmp_path):
    write_coco(outgoing, coco := tmp_path / "coco")
    write_yolo(outgoing, yolo := tmp_path / "yolo")
    places = (yolo / "images/train", yolo / "labels/train", yolo / "data.yaml")
    for read in (
        sv.DetectionDataset.from_coco(str(coco / "train"), str(coco / "train" / ANNOTATIONS)),
        sv.DetectionDataset.from_yolo(*map(str, places)),
    ):
        marked, clean, _ = (read.annotations[path] for path in sorted(read.image_paths))
        assert (read.classes, marked.class_id.tolist(), len(clean)) == (["NO", "划 痕"], [0, 1], 0)
        assert np.allclose(marked.xyxy, [mark.box for mark in MARKS], atol=1e-4)
    index = COCO(coco / "train" / ANNOTATIONS)
    assert "segmentation" not in index.anns[1]
    assert np.array_equal(index.annToMask(index.anns[2]), Defects(SIZE, MARKS[1:]).union())
    assert CocoDetection(coco / "val", str(coco / "val" / ANNOTATIONS))[0][0].size == SIZE[::-1]


def test_yolo_polygons_keep_holes_and_separate_pieces(outgoing, tmp_path):
    (split := RING.copy())[:, 7] = False
    marks = [MARKS[0], replace(MARKS[1], mask=split)]
    notes = write_yolo(replace(outgoing, entries=[entry("a", 0, marks)]), tmp_path, polygons=True)
    found = defects(listed(tmp_path))
    assert [box for _, box, _ in found] == [mark.box for mark in marks]
    assert found[1][2] == split.sum()
    assert "no val side" in notes[0]


@pytest.mark.parametrize("write", [write_coco, write_yolo])
def test_a_defect_without_a_box_is_never_written_as_background(outgoing, tmp_path, write):
    assert write(outgoing, tmp_path / "all")[0].startswith("1 images of defect classes")
    with pytest.raises(InputError, match="no image has a box"):
        write(replace(outgoing, entries=outgoing.entries[1::2]), tmp_path / "none")
    assert not (tmp_path / "none").exists()
