"""Labels, sides and parts that are in the paths."""

import pytest

from defaug.errors import InputError
from defaug.formats.good_names import is_good_name
from defaug.formats.recognise import photos_to_judge
from drawing import blot, counts, listed, notes, photos_at, put


def parts(root, **options):
    return {photo.group or photo.hints for photo in listed(root, **options).photos}


def test_class_names_stay_text_and_junk_makes_no_class(tmp_path):
    photos_at(tmp_path, ["NO", "01", "划痕", "__MACOSX/NO", ".ipynb_checkpoints"], 2)
    for name in ["NO/deeper/x.JPG", "NO/._x.jpg"]:
        put(tmp_path / name)
    for name in [".DS_Store", "01/Thumbs.db", "README.txt"]:
        put(tmp_path / name, "x")
    assert counts(tmp_path) == {"01": 2, "NO": 3, "划痕": 2}
    assert not notes(tmp_path)


@pytest.mark.parametrize("name", ["checksums.json", "SHA256SUMS.txt"])
def test_a_list_of_checksums_is_not_taken_for_labels(tmp_path, name):
    for photo in ("good/g1.png", "good/g2.png", "pit/p1.png"):
        put(tmp_path / photo)
    put(tmp_path / name, '{"good/g1.png": "0f", "good/g2.png": "1e", "pit/p1.png": "2d"}')
    assert counts(tmp_path) == {"good": 2, "pit": 1}
    assert not notes(tmp_path)


@pytest.mark.parametrize("shape", ["{side}/{name}", "{name}/{side}", "{side}_images/{name}"])
def test_sides_may_lie_above_or_below_the_classes(tmp_path, shape):
    stated = [("train", "a"), ("train", "b"), ("Valid", "a"), ("test", "b")]
    photos_at(tmp_path, [shape.format(side=side, name=name) for side, name in stated], 1)
    found = {(photo.side, photo.label) for photo in listed(tmp_path).photos}
    assert found == {("train", "a"), ("train", "b"), ("val", "a"), ("test", "b")}


def test_lists_beside_class_folders_state_the_split(tmp_path):
    photos_at(tmp_path, ["a", "b c"], 2)
    put(tmp_path / "train.txt", "a/0.png 0\nb c/0.png 1\n")
    put(tmp_path / "test_list.txt", "D:\\old\\a\\1.png\r\nb c/1.png\r\n")
    assert [photo.side for photo in listed(tmp_path).photos] == ["train", "test"] * 2


def test_name_prefixes_split_at_the_last_underscore_and_a_stray_file_is_named(tmp_path):
    for name in ["Cr_1.bmp", "Cr_2_jpg.rf.1f.jpg", "rolled-in_scale_12.jpg"]:
        put(tmp_path / name)
    assert counts(tmp_path) == {"Cr": 2, "rolled-in_scale": 1}
    put(tmp_path / "overview.png")
    with pytest.raises(InputError, match=r"overview\.png"):
        listed(tmp_path)


def test_mvtec_gets_a_new_split_and_masks_follow_their_class(tmp_path):
    photos_at(tmp_path, ["train/good", "test/good", "test/crack", "test/hole"], 1)
    for name in ("crack", "hole"):
        put(tmp_path / f"ground_truth/{name}/0_mask.png", blot())
    found = listed(tmp_path)
    assert (found.layout, found.good, {p.side for p in found.photos}) == ("mvtec", "good", {None})
    assert [p.mask and p.mask.parent.name for p in found.photos] == ["crack", None, "hole", None]


@pytest.mark.parametrize(
    ("wrappers", "classes"),
    [
        (["2026-05-01", "2026-05-02"], ["NG", "OK"]),
        (["20260501", "20260502"], ["dent", "scratch"]),
        (["early/cam1", "late/cam1", "late/cam2"], ["crack", "good"]),
        (["export"], ["crack", "良品"]),
    ],
)
def test_folders_above_the_classes_are_not_classes(tmp_path, wrappers, classes):
    photos_at(tmp_path, [f"{above}/{name}" for above in wrappers for name in classes])
    assert counts(tmp_path) == dict.fromkeys(classes, 3 * len(wrappers))


def test_two_levels_that_could_be_the_classes_are_refused(tmp_path):
    photos_at(tmp_path, ["early/dent", "early/pit", "late/dent", "late/pit"])
    with pytest.raises(InputError, match=r"'early'.*'dent'.*data\.class_level=2"):
        listed(tmp_path)
    assert counts(tmp_path, class_level=2) == {"dent": 6, "pit": 6}
    assert counts(tmp_path, subfolders="ignore") == {"early": 6, "late": 6}


@pytest.mark.parametrize(
    "folders", [["inner/a", "inner/b"], ["test", "crack"], ["2026-05-01", "2026-05-02"]]
)
def test_a_folder_that_may_be_no_class_is_refused(tmp_path, folders):
    with pytest.raises(InputError, match=r"data\.layout=folders"):
        listed(photos_at(tmp_path, folders))


@pytest.mark.parametrize("shape", ["{c}/SN{n}", "{c}/cam1/SN{n}/images", "{c}/{n}7/raw"])
def test_a_serial_folder_is_one_part_also_under_two_classes(tmp_path, shape):
    serials = {"crack": range(1, 5), "good": range(4, 9)}
    photos_at(tmp_path, [shape.format(c=c, n=n) for c in serials for n in serials[c]], 2)
    assert len(parts(tmp_path)) == 8
    assert {photo.group for photo in listed(tmp_path).photos} == {None}
    assert all(isinstance(part, str) for part in parts(tmp_path, subfolders="parts"))
    assert parts(tmp_path, subfolders="ignore") == {()}


def test_numbering_that_restarts_in_each_class_joins_no_parts(tmp_path):
    photos_at(tmp_path, [f"{name}/{n}" for name in "ab" for n in (1, 2, 3)], 2)
    assert len(parts(tmp_path)) == 6


@pytest.mark.parametrize(
    "folders",
    [[f"{name}/cam{n}" for name in "ab" for n in (1, 2, 3)], ["good", "bad/dent", "bad/pit"]],
)
def test_a_few_sub_folders_are_refused_until_the_user_decides(tmp_path, folders):
    photos_at(tmp_path, folders)
    with pytest.raises(InputError, match=r"subfolders=parts.*subfolders=ignore"):
        listed(tmp_path)
    assert parts(tmp_path, subfolders="ignore") == parts(tmp_path, group_pattern="(.)") == {()}


def test_unlabelled_photos_and_unknown_files_are_counted(tmp_path):
    photos_at(tmp_path, ["train/a", "train/b", "test", "unlabelled"])
    put(tmp_path / "train/a/film.mp4", "x")
    assert counts(tmp_path) == {"a": 3, "b": 3}
    assert all(name in notes(tmp_path) for name in ("test", "unlabelled", "film.mp4"))


def test_an_unreadable_format_stays_listed_unless_it_repeats_a_photo(tmp_path):
    photos_at(tmp_path, ["a"], 1, "jpg")
    for name in ("a/0.CR2", "b/1.heic"):
        put(tmp_path / name, "x")
    assert counts(tmp_path) == {"a": 1, "b": 1}
    assert "0.CR2" in notes(tmp_path)


def test_a_table_in_a_folder_gives_labels_but_predictions_never_do(tmp_path):
    for name in ("a_1", "a_2", "b_1"):
        put(tmp_path / f"{name}.png")
    table = put(tmp_path / "t.csv", "image,label,a,b\na_1.png,b,0.2,0.8\nb_1.png,b,0.4,0.6")
    assert counts(tmp_path) == {"a": 2, "b": 1}
    assert table in listed(tmp_path).ignored
    put(table, "image,label\na_1.png,x")
    assert counts(tmp_path) == {"x": 1}
    assert "2 photos have no label in t.csv" in notes(tmp_path)
    put(table, "file,kind\na_1.png,x\na_2.png,y")
    with pytest.raises(InputError, match=r"t\.csv.*may hold the labels"):
        listed(tmp_path)
    put(table, "image,label\na_1.png,x")
    with pytest.raises(InputError, match=r"t\.csv.*data\.layout=folders"):
        listed(photos_at(tmp_path, ["c", "d"]))


@pytest.mark.parametrize(
    ("path", "option"),
    [
        ("p", {"group_column": "sn"}),
        ("p", {"subfolders": "parts"}),
        ("p", {"class_level": 2}),
        ("t.csv", {"subfolders": "parts"}),
        ("t.csv", {"class_level": 1}),
    ],
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, path, option):
    photos_at(tmp_path / "p", ["a", "b"])
    put(tmp_path / "t.csv", "image,label\np/a/0.png,a")
    assert listed(tmp_path / path, layout="auto", subfolders=None, group_column=None).photos
    with pytest.raises(InputError, match=f"data.{next(iter(option))}"):
        listed(tmp_path / path, **option)


@pytest.mark.parametrize("path", ["p", "t.csv"])
def test_options_that_change_nothing_are_accepted(tmp_path, path):
    photos_at(tmp_path / "p", ["a", "b"])
    put(tmp_path / "t.csv", "image,label\np/a/0.png,a")
    idle = {"unannotated": "good", "layout": "folders", "subfolders": "ignore"}
    assert listed(tmp_path / path, **idle, group_column=False) == listed(tmp_path / path)


def test_photos_to_judge_are_never_masks_or_outputs(tmp_path):
    wanted = [put(tmp_path / "a.jpg"), put(tmp_path / "b.heic", "x")]
    mask, made = put(tmp_path / "a.png", blot()), put(tmp_path / "gan-1.synthetic.png")
    put(photos_at(tmp_path, ["run"]) / "run/.defaug-output", "{}")
    photos, passed = photos_to_judge(tmp_path)
    assert (photos, set(passed)) == (wanted, {mask, made, tmp_path / "run"})


def test_a_good_class_is_known_by_its_whole_name():
    good = """good OK Part_OK MT_Free no_defect defect-free non-defective normal_dir ok_front sound
        nominal intact pass 良品 iO gut NoDefects 0_good good_weld"""
    bad = """root_pass_crack non_wetting_defect free_solder_ball not_ok NOK not_good abnormal NG
        no_solder normal_crack niO n.i.O. no_good 不良品 defect part 01 NO"""
    assert [name for name in (good + " " + bad).split() if is_good_name(name)] == good.split()
