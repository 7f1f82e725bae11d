import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from defaug import InputError, Split, load_images
from defaug.split.sides import divide
from support import class_folders, save, texture


def counts(photos):
    return dict(Counter(photos.classes[row.label] for row in photos.rows))


def blot(value=255):
    mask = np.zeros((48, 48), np.uint8)
    mask[10:20, 30:40] = value
    return mask


def mask_of(photos, index=0):
    return photos.source(index).masks[0, 0].numpy()


def test_class_names_stay_text_and_junk_makes_no_class(tmp_path):
    root = class_folders(tmp_path / "p", 2, ["NO", "01", "划痕"])
    save(root / "NO" / "deeper" / "x.JPG", texture(77))
    for junk in ["__MACOSX/NO/a.png", ".ipynb_checkpoints/a.png", "NO/._x.jpg"]:
        save(root / junk, texture(78))
    for junk in [".DS_Store", "01/Thumbs.db", "notes.txt"]:
        (root / junk).write_text("x")
    assert counts(load_images(root)) == {"01": 2, "NO": 3, "划痕": 2}


def test_a_class_missing_from_one_side_shifts_no_label(tmp_path):
    for seed, name in enumerate(["train/a", "train/b", "Valid/a", "test/b"]):
        save(tmp_path / "p" / name / "x.png", texture(seed))
    sides = divide(load_images(tmp_path / "p"), Split(), 0)
    assert [side.labels.tolist() for side in (sides.train, sides.val, sides.test)] == [
        [0, 1],
        [0],
        [1],
    ]


@pytest.mark.parametrize(
    "name", ["a/x.png", "a/x_mask.png", "a/x_GT.png", "a/x_label.bmp", "masks/a/x.png"]
)
@pytest.mark.parametrize("value", [1, 3, 255])
def test_a_mask_is_paired_and_never_a_sample(tmp_path, name, value):
    save(tmp_path / "p/a/x.jpg", texture(0))
    save(tmp_path / "p" / name, blot(value))
    photos = load_images(tmp_path / "p")
    assert counts(photos) == {"a": 1}
    assert np.array_equal(mask_of(photos), blot(1))


def test_palette_and_soft_edged_masks_are_read(tmp_path):
    save(tmp_path / "p/a/x.jpg", texture(0))
    palette = Image.fromarray(blot(2), "P")
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 0, 64])
    palette.save(tmp_path / "p/a/x.png")
    save(tmp_path / "p/a/y.jpg", texture(1))
    soft = blot()
    soft[9, 30:40] = np.arange(1, 101, 10)
    save(tmp_path / "p/a/y.png", soft)
    photos = load_images(tmp_path / "p")
    assert all(np.array_equal(mask_of(photos, i), blot(1)) for i in (0, 1))


def test_a_photo_named_like_a_mask_is_not_taken_for_one(tmp_path):
    save(tmp_path / "p/a/x.jpg", texture(0))
    save(tmp_path / "p/a/x.png", texture(1))
    with pytest.raises(InputError, match=r"x\.png.*looks like a photo.*data\.masks=false"):
        load_images(tmp_path / "p")
    assert len(load_images(tmp_path / "p", masks=False)) == 2


def test_name_prefixes_split_at_the_last_underscore(tmp_path):
    for seed, name in enumerate(["Cr_1.bmp", "Cr_2.bmp", "rolled-in_scale_12.jpg"]):
        save(tmp_path / "p" / name, texture(seed))
    assert counts(load_images(tmp_path / "p")) == {"Cr": 2, "rolled-in_scale": 1}


def test_mvtec_gets_a_new_split_and_masks_follow_their_class(tmp_path):
    root = tmp_path / "p"
    for label, folder in enumerate(["train/good", "test/good", "test/crack", "test/hole"]):
        for i in range(3):
            save(root / folder / f"00{i}.png", texture(10 * label + i))
    for i in range(3):
        save(root / f"ground_truth/crack/00{i}_mask.png", blot())
        save(root / f"ground_truth/hole/00{i}_mask.png", blot().T.copy())
    photos = load_images(root)
    assert counts(photos) == {"crack": 3, "good": 6, "hole": 3}
    assert photos.classes[photos.good] == "good"
    assert np.array_equal(mask_of(photos.of_class(2)), blot(1).T)
    assert set(divide(photos, Split(), 0).train.labels.tolist()) == {0, 1, 2}


def voc(path, *boxes):
    tags = ("xmin", "ymin", "xmax", "ymax")
    objects = "".join(
        f"<object><name>{name}</name><bndbox>"
        + "".join(f"<{tag}>{n}</{tag}>" for tag, n in zip(tags, corners, strict=True))
        + "</bndbox></object>"
        for name, *corners in boxes
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<annotation><filename>wrong</filename>{objects}</annotation>")


def test_voc_boxes_count_from_one_and_a_prefix_outranks_the_largest_box(tmp_path):
    root = tmp_path / "p"
    for seed, name in enumerate(["pit_1", "pit_2", "frame7"]):
        save(root / f"IMAGES/{name}.jpg", texture(seed))
    voc(root / "ANNOTATIONS/pit_1.xml", ("pit", 31, 11, 40, 20))
    for name in ("pit_2", "frame7"):
        voc(root / f"ANNOTATIONS/{name}.xml", ("pit", 1, 1, 2, 2), ("dent", 5, 5, 40, 40))
    photos = load_images(root)
    assert [photos.classes[row.label] for row in photos.rows] == ["dent", "pit", "pit"]
    assert np.array_equal(mask_of(photos, 1), blot(1))
    assert "2 photos show several classes" in photos.listing.notes[0]


def test_an_xml_bomb_is_refused(tmp_path):
    save(tmp_path / "p/x.jpg", texture(0))
    (tmp_path / "p/x.xml").write_text('<!DOCTYPE a [<!ENTITY b "c">]><annotation/>')
    with pytest.raises(InputError, match=r"x\.xml.*entities"):
        load_images(tmp_path / "p")


@pytest.fixture
def yolo(tmp_path):
    root = tmp_path / "p"
    lines = {
        "train/a_jpg.rf.1f": f"1 {35 / 48} {15 / 48} {10 / 48} {10 / 48}",
        "train/a_jpg.rf.2e": "1 0.1 0.1 0.5 0.1 0.5 0.5",
        "train/b": "0 0.5 0.5 0.2 0.2",
        "train/empty": "",
        "valid/b": "1 0.5 0.5 0.2 0.2",
    }
    for seed, (name, line) in enumerate(lines.items()):
        side, stem = name.split("/")
        save(root / side / "images" / f"{stem}.jpg", texture(seed))
        (root / side / "labels").mkdir(exist_ok=True)
        (root / side / "labels" / f"{stem}.txt").write_text(line)
    (root / "data.yaml").write_text("train: ../train/images\nnames: [NO, pit]\ndownload: touch ran")
    return root


def test_yolo_boxes_polygons_sides_and_roboflow_copies(yolo):
    photos = load_images(yolo / "data.yaml", unannotated="good")
    assert [photos.classes[row.label] for row in photos.rows] == ["pit", "pit", "NO", "good", "pit"]
    assert np.array_equal(mask_of(photos), blot(1))
    assert 150 < mask_of(photos, 1).sum() < 240
    assert photos.rows[0].group == photos.rows[1].group != photos.rows[2].group
    assert photos.rows[4].photo.side == "val"


def test_the_user_must_say_what_an_unannotated_photo_is(yolo):
    with pytest.raises(InputError, match=r"empty\.jpg.*unannotated=good.*unannotated=skip"):
        load_images(yolo)
    assert counts(load_images(yolo, unannotated="skip")) == {"NO": 1, "pit": 3}


def test_a_bad_yolo_line_is_named(yolo):
    (yolo / "train/labels/b.txt").write_text("0 0.5 0.5 0.2 0.2\n7 0.5 0.5 0.2 0.2")
    with pytest.raises(InputError, match=r"b\.txt, line 2.*class 7"):
        load_images(yolo)


def test_coco_ids_may_have_gaps_and_an_unused_parent(tmp_path):
    root = tmp_path / "p"
    for seed in range(2):
        save(root / f"train2017/{seed}.jpg", texture(seed))
    document = {
        "categories": [
            {"id": 0, "name": "all"},
            {"id": 3, "name": "pit"},
            {"id": 9, "name": "dent"},
        ],
        "images": [
            {"id": 5 * i, "file_name": f"{i}.jpg", "width": 48, "height": 48} for i in (0, 1)
        ],
        "annotations": [
            {"image_id": 0, "category_id": 9, "bbox": [30, 10, 10, 10], "segmentation": []},
            {"image_id": 5, "category_id": 3, "segmentation": [[1, 1, 20, 1, 20, 20]]},
        ],
    }
    (root / "annotations").mkdir()
    (path := root / "annotations/instances_train2017.json").write_text(json.dumps(document))
    for photos in (load_images(root), load_images(path)):
        assert counts(photos) == {"dent": 1, "pit": 1}
        assert np.array_equal(mask_of(photos), blot(1))
    path.write_text("[" * 100_000)
    with pytest.raises(InputError, match="nested too deeply"):
        load_images(root)


def test_two_readings_are_both_named_with_the_option_that_decides(yolo, tmp_path):
    voc(yolo / "train/images/b.xml", ("pit", 1, 1, 5, 5))
    with pytest.raises(InputError, match=r"data\.layout=voc or data\.layout=yolo"):
        load_images(yolo)
    class_folders(tmp_path / "zip" / "inner", 2)
    with pytest.raises(InputError, match=r"inner.*data\.layout=folders"):
        load_images(tmp_path / "zip")
    root = class_folders(tmp_path / "listed", 2)
    (root / "labels.csv").write_text("image,label\ndark/dark0.png,x")
    with pytest.raises(InputError, match=r"labels\.csv.*data\.layout=folders"):
        load_images(root)


CLEAN = "image,label,group\ndark/dark0.png,NO,p1\nlight/light0.png,01,p2\nlight/light1.png,01,p2\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", ";").encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", ", ").encode(),
        CLEAN.replace("image,label,group", "Image,LABEL, Group ").encode(),
        CLEAN.replace("\n", "\r\n,,\r\n\r\n").encode(),
        CLEAN.replace("/", "\\").encode(),
        CLEAN.replace("p2\n", "P2\n", 1).encode(),
        f"Line 3; photos, March\n\n{CLEAN}".encode(),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(photos, content):
    (photos / "list.csv").write_bytes(content)
    loaded = load_images(photos / "list.csv")
    rows = [(r.photo.path.name, loaded.classes[r.label], r.group) for r in loaded.rows]
    assert rows == [
        ("dark0.png", "NO", "p1"),
        ("light0.png", "01", "p2"),
        ("light1.png", "01", "p2"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class\na,b", "needs the columns image and label"),
        ("image,label,groups\ndark/dark0.png,a,1", "'groups'.*'group'"),
        ("image,label\ndark/dark0.png,", "line 2: has no label"),
        ("image,label,split\ndark/dark0.png,a,tset", "line 2.*Did you mean 'test'"),
        ("image,label\ndark/dark0.png,Pit\ndark/dark1.png,pit", "differ only in case"),
        ("image,label\ndark/dark0.png,a\ndark/gone.png,a", r"gone\.png"),
    ],
)
def test_a_faulty_table_names_the_cause(photos, text, message):
    (photos / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_images(photos / "list.csv")


def test_a_part_column_by_another_name_is_not_passed_over(photos):
    (photos / "list.csv").write_text("image,label,Serial No\ndark/dark0.png,a,7")
    with pytest.raises(InputError, match=r"'serial no'.*'group'"):
        load_images(photos / "list.csv")
    rows = "dark/dark0.png,a,1,\uff17\ndark/dark1.png,a,1,7\ndark/dark2.png,a,1,#REF!"
    (photos / "list.csv").write_text(f"image,label,mass,group\n{rows}", "utf-8")
    assert [row.photo.group for row in load_images(photos / "list.csv").rows] == ["7", "7", None]


@pytest.mark.parametrize("kind", ["white on clear", "black on clear", "palette without black"])
def test_a_masks_background_need_not_be_black(tmp_path, kind):
    save(tmp_path / "p/a/x.jpg", texture(0))
    mask = Image.fromarray(
        np.dstack([np.full((48, 48), 255 * ("white" in kind), np.uint8), blot()])
    )
    if "palette" in kind:
        mask = Image.fromarray(blot(1), "P")
        mask.putpalette([68, 1, 84, 253, 231, 37])
    mask.save(tmp_path / "p/a/x.png")
    assert np.array_equal(mask_of(load_images(tmp_path / "p")), blot(1))


def test_inverted_masks_are_refused(tmp_path):
    save(tmp_path / "p/a/x.jpg", texture(0))
    save(tmp_path / "p/a/x.png", 255 - blot())
    with pytest.raises(InputError, match="white on black"):
        load_images(tmp_path / "p")


def test_sidecar_files_never_turn_a_defect_folder_good(photos):
    (photos / "dark/dark0.xml").write_text("<Frame><Exposure>3</Exposure></Frame>")
    assert counts(load_images(photos)) == {"dark": 8, "light": 8}
    voc(photos / "dark/dark0.xml", ("scratch", 1, 1, 5, 5))
    with pytest.raises(InputError, match=r"dark1\.png.*data\.layout=folders"):
        load_images(photos, unannotated="good")


def test_photos_that_a_coco_file_omits_are_unannotated(tmp_path):
    for seed in range(2):
        save(tmp_path / f"p/images/{seed}.jpg", texture(seed))
    document = {
        "categories": [{"id": 1, "name": "pit"}],
        "images": [{"id": 1, "file_name": "images/0.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}],
    }
    (tmp_path / "p/result.json").write_text(json.dumps(document))
    assert counts(load_images(tmp_path / "p", unannotated="good")) == {"good": 1, "pit": 1}


def test_prefixes_survive_roboflow_names_and_a_stray_file_is_named(tmp_path):
    for seed, name in enumerate(["Cr_0", "Cr_1", "In_0", "In_1"]):
        save(tmp_path / f"p/{name}_jpg.rf.{seed}f.jpg", texture(seed))
    assert counts(load_images(tmp_path / "p")) == {"Cr": 2, "In": 2}
    save(tmp_path / "p/overview.png", texture(9))
    with pytest.raises(InputError, match=r"overview\.png"):
        load_images(tmp_path / "p")


def test_a_class_called_mask_is_a_class_and_a_lone_mask_is_no_photo(tmp_path):
    root = class_folders(tmp_path / "p", 2, ["mask", "pad"])
    save(root / "pad/gone_mask.png", blot())
    assert counts(load_images(root)) == {"mask": 2, "pad": 2}
