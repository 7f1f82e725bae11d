import base64
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as run_lengths

from defaug.defects import Defect
from defaug.errors import InputError
from defaug.formats.marks import read_defects
from defaug.formats.runs import in_frame, in_window, runs_of
from drawing import (
    BOX,
    SQUARE,
    blot,
    coco,
    counts,
    defects,
    labelme,
    listed,
    notes,
    photos_at,
    put,
    voc,
)

ROW = f"{35 / 48} {15 / 48} {10 / 48} {10 / 48}"
PIT = {"bbox": [30, 10, 10, 10]}


def yolo(root, rows, yaml="names: [NO, pit]"):
    for name, row in rows.items():
        put(root / "images" / f"{name}.jpg")
        if row is not None:
            put(root / "labels" / f"{name}.txt", row)
    put(root / "data.yaml", yaml)
    return root


def test_voc_boxes_count_from_one_and_a_prefix_outranks_the_largest_box(tmp_path):
    for name in ("frame7", "pit_1"):
        put(tmp_path / f"IMAGES/{name}.jpg")
        put(tmp_path / f"XML/{name}.xml", voc(("pit", 31, 11, 40, 20), ("dent", 0, 1, 99, 9)))
    found = listed(tmp_path)
    assert [photo.label for photo in found.photos] == ["dent", "pit"]
    assert defects(found) == [("pit", BOX, None), ("dent", (0, 0, 48, 9), None)]
    assert "2 photos show several classes" in found.notes[0]


def test_voc_image_sets_state_the_split(tmp_path):
    photos_at(tmp_path, ["JPEGImages"], 3, "jpg")
    for n in range(3):
        put(tmp_path / f"Annotations/{n}.xml", voc(("pit", 1, 1, 5, 5)))
    for name, text in {"train": "0", "val": "1", "trainval": "0\n1", "pit_test": "2  1"}.items():
        put(tmp_path / f"ImageSets/Main/{name}.txt", text)
    assert [photo.side for photo in listed(tmp_path).photos] == ["train", "val", "test"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_refused(tmp_path, encoding):
    put(tmp_path / "x.jpg")
    (tmp_path / "x.xml").write_text('<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', encoding)
    with pytest.raises(InputError, match=r"x\.xml.*entities"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("row", "yaml", "area"),
    [
        (ROW, "", None),
        (" ".join(str(n / 48) for point in SQUARE for n in point), "", 100),
        (f"{ROW} .7 .3 2 .7 .4 1", "", None),
        (f"{ROW} .7 .3 .7 .4", "kpt_shape: [2, 2]", None),
    ],
)
def test_yolo_rows_are_boxes_polygons_or_poses(tmp_path, row, yaml, area):
    yolo(tmp_path, {"x": f"1 {row}"}, f"names: [NO, pit]\ndownload: touch ran\n{yaml}")
    assert defects(listed(tmp_path / "data.yaml")) == [("pit", BOX, area)]


@pytest.mark.parametrize("row", [f"7 {ROW}", "0 30 10 5 5", f"0 {ROW} 0.9", "0 nan 0 0 0", "x"])
def test_a_bad_yolo_line_is_named(tmp_path, row):
    with pytest.raises(InputError, match=r"x\.txt, line 2"):
        listed(yolo(tmp_path, {"x": f"0 {ROW}\n{row}"}))


def test_an_empty_file_is_good_but_a_missing_one_is_never_so_by_default(tmp_path):
    yolo(tmp_path, {"a": f"1 {ROW}", "missing": None})
    with pytest.raises(InputError, match=r"missing\.jpg.*unannotated=good.*unannotated=skip"):
        listed(tmp_path)
    yolo(tmp_path, {"empty": ""})
    assert (counts(tmp_path), listed(tmp_path).good) == ({"pit": 1, "good": 1}, "good")
    assert all(name in notes(tmp_path) for name in ("empty.jpg", "missing.jpg"))
    assert counts(tmp_path, unannotated="good", good="fine") == {"pit": 1, "fine": 2}
    assert counts(tmp_path, unannotated="skip") == {"pit": 1}


@pytest.mark.parametrize(("name", "good"), [("good_weld", None), ("seam", "seam")])
def test_a_box_of_the_good_class_is_kept_but_never_outweighs_a_defect(tmp_path, name, good):
    rows = {"a": f"0 .5 .5 1 1\n1 {ROW}", "b": "0 .5 .5 1 1"}
    found = listed(yolo(tmp_path, rows, f"names: [{name}, crack]"), good=good)
    assert [photo.label for photo in found.photos] == ["crack", name]
    assert [label for label, *_ in defects(found)] == [name, "crack"]


def test_each_batch_takes_its_own_class_list(tmp_path):
    for batch, names in (("monday", "pit\ndent"), ("tuesday", "dent\npit")):
        put(tmp_path / batch / "x.jpg")
        put(tmp_path / batch / "x.txt", f"0 {ROW}")
        put(tmp_path / batch / "classes.txt", names)
    assert [photo.label for photo in listed(tmp_path).photos] == ["pit", "dent"]


@pytest.mark.parametrize(
    "yaml", ["train: ../images/a\nval: ../images/b", "path: /gone\ntrain: a.txt\nval: [b.txt]"]
)
def test_a_data_yaml_states_the_split(tmp_path, yaml):
    yolo(tmp_path, {"a/x": f"0 {ROW}", "b/x": f"1 {ROW}"}, f"names: [NO, pit]\n{yaml}")
    for name in "ab":
        put(tmp_path / f"{name}.txt", f"./images/{name}/x.jpg")
    assert [(p.label, p.side) for p in listed(tmp_path).photos] == [("NO", "train"), ("pit", "val")]


def test_a_data_yaml_may_point_elsewhere(tmp_path):
    yolo(tmp_path / "sets/one", {"a/x": f"0 {ROW}", "b/x": f"0 {ROW}", "c/x": ""})
    text = "path: ../sets/one\ntrain: images/a\ntest: images/b\nnames: {0: dent}"
    for path in (yaml := put(tmp_path / "config/mine.yaml", text), yaml.parent):
        found = [(photo.label, photo.side) for photo in listed(path).photos]
        assert found == [("dent", "train"), ("dent", "test")]


def test_coco_is_known_by_content_and_its_files_name_their_sides(tmp_path):
    photos_at(tmp_path, ["train2017", "val2017"], 1)
    put(tmp_path / "annotations/train.json", coco(["0.png"], {"bbox": [30.25, 10, 9.5, 10]}))
    outline = {"segmentation": [np.ravel(SQUARE).tolist()]}
    path = put(tmp_path / "annotations/val.json", coco(["0.png"], outline))
    found = listed(tmp_path)
    assert ([p.side for p in found.photos], found.defect_classes) == (["train", "val"], {"pit"})
    assert defects(found) == [("pit", (30.25, 10, 39.75, 20), None)]
    assert defects(found, 1) == defects(listed(path)) == [("pit", BOX, 100)]


def test_photos_that_coco_omits_or_only_lists_are_unannotated(tmp_path):
    put(photos_at(tmp_path, ["images"]) / "result.json", coco(["images/0.png", "1.png"], PIT))
    with pytest.raises(InputError, match="2 photos have no annotation"):
        listed(tmp_path)
    assert counts(tmp_path, unannotated="good") == {"good": 2, "pit": 1}


@pytest.mark.parametrize("counts_", [[30 * 48 + 10, 4, 44, 4, 48 * 17 - 14], None])
def test_run_lengths_keep_their_pixels_and_a_crowd_is_counted(tmp_path, counts_):
    text = runs_of(blot(), 0, 0).counts
    item = {"iscrowd": 1, "segmentation": {"size": [48, 48], "counts": counts_ or text}}
    put(photos_at(tmp_path, [""], 1) / "a.json", coco(["0.png"], item))
    expected = ((30, 10, 32, 14), 8) if counts_ else (BOX, 100)
    assert defects(listed(tmp_path)) == [("pit", *expected)]
    assert "iscrowd" in notes(tmp_path)


@given(arrays(bool, (5, 6)), *[st.integers(0, 6)] * 2, *[st.integers(1, 7)] * 2)
def test_run_lengths_in_a_window_agree_with_pycocotools(mask, left, top, width, height):
    frame = np.zeros((14, 14), bool)
    frame[2:7, 1:7] = mask
    window = in_window(runs_of(mask, 1, 2), (left, top, left + width, top + height))
    assert np.array_equal(window, frame[top : top + height, left : left + width])
    if defect := Defect.from_mask(0, mask):
        assert np.array_equal(run_lengths.decode(in_frame(defect, mask.shape)), mask)


def test_no_defect_costs_a_whole_frame(tmp_path):
    size, total = [4000, 6000], 24_000_000
    items = [{"segmentation": {"size": size, "counts": [9000, 5, total - 9005]}}] * 20
    items += [{"segmentation": [[5000, 3000, 5020, 3000, 5020, 3020]]}] * 20
    document = coco(["0.png"], *(item | {"image_id": 0} for item in items))
    (photo,) = listed(put(photos_at(tmp_path, [""], 1) / "a.json", document)).photos
    tracemalloc.start()
    assert len(read_defects(photo, tuple(size), 1, {"pit": 0})) == 40
    assert tracemalloc.get_traced_memory()[1] < total / 20
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[" * 100_000, "nested too deeply"),
        (coco(["0.png"], {}), "'bbox' is missing"),
        (coco(["0.png"], PIT | {"category_id": 8}), "unknown category_id 8"),
        (coco(["0.png"], {"bbox": [60, 0, 5, 5]}), "outside"),
        (coco(["0.png"], PIT | {"segmentation": {"size": [48, 48], "counts": "9"}}), "do not fill"),
    ],
    ids=range(5),
)
def test_a_faulty_coco_file_names_the_cause(tmp_path, content, message):
    put(photos_at(tmp_path, [""], 1) / "instances.json", content)
    with pytest.raises(InputError, match=message):
        defects(listed(tmp_path))


def test_labelme_shapes_of_every_kind_are_read(tmp_path):
    shifted = [[x - 20, y] for x, y in SQUARE]
    document = labelme(
        ("a", "rectangle", [[40, 20], [30, 10]]),
        ("b", "polygon", SQUARE, 1),
        ("b", "polygon", shifted, 1),
        ("c", "circle", [[20, 20], [30, 20]]),
        ("d", "line", [[5, 5.5], [25, 5.5]]),
        ("e", "mask", [[0, 0], [47, 47]]),
    )
    png = put(tmp_path / "m.png", blot()).read_bytes()
    document["shapes"][-1]["mask"] = base64.b64encode(png).decode()
    put(tmp_path / "p/data/x.jpg")
    put(tmp_path / "p/label/x.json", document)
    box, pair, circle, line, mask = defects(listed(tmp_path / "p"))
    assert (box, pair, mask[2]) == (("a", BOX, None), ("b", (10, 10, 40, 20), 200), 100)
    assert (circle[2], line[2]) == pytest.approx((314, 66), rel=0.06)
    put(tmp_path / "p/data/y.jpg")
    assert "1 photos have no annotation and were left out" in notes(tmp_path / "p")


def test_class_folders_keep_their_labels_but_a_good_photo_has_no_defect(tmp_path):
    photos_at(tmp_path, ["OK", "Pit"], 2)
    for name in ("OK/0", "Pit/0"):
        put(tmp_path / f"{name}.json", labelme(("pit", "polygon", SQUARE)))
    found = listed(tmp_path)
    assert [photo.label for photo in found.photos] == ["pit", "OK", "pit", "pit"]
    assert [defects(found, 1), defects(found, 3)] == [[], None]


def test_sidecar_files_never_turn_a_defect_folder_good(tmp_path):
    put(photos_at(tmp_path, ["dark"]) / "dark/0.xml", "<Frame><Exposure>3</Exposure></Frame>")
    put(tmp_path / "light/x.png")
    assert counts(tmp_path) == {"dark": 3, "light": 1}
    put(tmp_path / "dark/0.xml", voc(("scratch", 1, 1, 5, 5)))
    with pytest.raises(InputError, match=r"1\.png.*data\.layout=folders"):
        listed(tmp_path, unannotated="good")
    assert listed(tmp_path, layout="folders").defect_classes == {"scratch"}


def test_cvat_shapes_tags_and_subsets_are_read(tmp_path):
    shapes = """<box label="a" xtl="30" ytl="10" xbr="40" ybr="20"/>
        <box label="b" xtl="10" ytl="18" xbr="30" ybr="22" rotation="90"/>
        <polygon label="c" points="30,10;40,10;40,20;30,20"/>
        <mask label="d" rle="1, 2, 3" left="4" top="5" width="3" height="2"/>"""
    images = f"""<image name="0.png" subset="Train">{shapes}</image>
        <image name="1.png" subset="Test"><tag label="ok"/></image>"""
    put(photos_at(tmp_path, ["images"], 2) / "job.xml", f"<annotations>{images}</annotations>")
    found = listed(tmp_path / "job.xml")
    assert [(photo.label, photo.side) for photo in found.photos] == [("a", "train"), ("ok", "test")]
    turned, mask = ("b", (18, 10, 22, 30), 80), ("d", (4, 5, 7, 7), 2)
    assert defects(found) == [("a", BOX, None), turned, ("c", BOX, 100), mask]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("all.json", [{"annotations": [{"result": [{"from_name": "x"}]}]}], "Label Studio"),
        ("ann/0.png.json", {"objects": [{"classTitle": "pit"}]}, "Supervisely"),
        ("via.json", {"0.png1": {"regions": [{"shape_attributes": {}}]}}, "VIA"),
        ("a.json", [{"annotations": [{"coordinates": {}}]}], "CreateML"),
        ("a.json", {"items": [{"annotations": []}]}, "Datumaro"),
        ("boxes.csv", "filename,class,xmin,ymin,xmax,ymax", "box CSV"),
        ("a/0.txt", "30 10 40 20 3", "text box"),
        ("masks/0.npy", "x", ".npy"),
    ],
)
def test_annotations_that_cannot_be_read_are_refused_by_name(tmp_path, name, content, kind):
    path = put(photos_at(tmp_path, ["a"]) / name, content)
    with pytest.raises(InputError, match=f"{path.name}: holds {kind}"):
        listed(tmp_path)
    assert path.name in notes(tmp_path, masks=False)


def test_two_formats_are_both_named_with_the_option_that_decides(tmp_path):
    put(yolo(tmp_path, {"x": f"0 {ROW}"}) / "images/x.xml", voc(("dent", 1, 1, 5, 5)))
    with pytest.raises(InputError, match=r"data\.layout=voc or data\.layout=yolo"):
        listed(tmp_path)
    assert counts(tmp_path, layout="voc") == {"dent": 1}


def test_an_annotation_that_fits_two_photos_is_refused(tmp_path):
    put(photos_at(tmp_path, ["north", "south"], 1) / "xml/0.xml", voc(("pit", 1, 1, 5, 5)))
    with pytest.raises(InputError, match=r"0\.xml: may refer to .*north.*south"):
        listed(tmp_path)
