import random
from pathlib import Path

import pytest
from PIL import Image

from defaug.errors import InputError
from defaug.formats.options import Reading
from defaug.formats.table import has_table_header, is_defaugs_own, listed_images, read_table


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def table(tmp_path):
    touch(tmp_path, "p/a.png", "p/b.png", "p/c.png")

    def write(content, name="list.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


CLEAN = "image,label,group\np/a.png,NO,p1\np/b.png,01,p2\np/c.png,01,p2\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", ", ", "|")),
        CLEAN.replace("image,label,group", "Image,LABEL, Group "),
        CLEAN.replace("\n", "\r\n,,\r\n\r\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("p2\n", "P2\n", 1),
        f"Line 3; photos, March\n\n{CLEAN}",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(table, content):
    path = table(content)
    assert has_table_header(path) and not is_defaugs_own(path)
    rows = [(photo.path.name, photo.label, photo.group) for photo in read_table(path).photos]
    assert rows == [("a.png", "NO", "p1"), ("b.png", "01", "p2"), ("c.png", "01", "p2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class\na,b", "needs the columns image and label"),
        ("image,label,masks\np/a.png,a,1", "'masks'.*'mask'"),
        ("image,label,Label\np/a.png,a,b", "'label' twice"),
        ("image,label\np/a.png,", "no row with a label"),
        ("image,label\n,a", "line 2: has no image"),
        ("image,label\np/a.png,a,b", "line 2: has more cells"),
        ("image,label,split\np/a.png,a,tset", "line 2.*Did you mean 'test'"),
        ("image,label\ngone.png,a", r"gone\.png, which are not in its folder"),
        ("image,label,group\np/a.png,a,1.23457E+11", "spreadsheet rounded"),
        ("image,label,xmin,ymin,xmax,ymax\np/a.png,a,1,1,2,2", r"xmin, ymin.*data\.masks=false"),
        ("image,label,bbox_x,bbox_y,bbox_w,bbox_h\np/a.png,a,1,1,2,2", "bbox_x, bbox_y"),
    ],
)
def test_a_faulty_table_names_the_cause(table, text, message):
    with pytest.raises(InputError, match=rf"list\.csv.*{message}"):
        read_table(table(text))


def test_boxes_are_passed_over_on_request_and_name_no_part(table):
    path = table("image,label,x,y,w,h\np/a.png,a,1,1,2,2\np/b.png,a,1,1,3,2\np/c.png,a,2,1,2,2")
    assert [photo.hints for photo in read_table(path, Reading(masks=False)).photos] == [()] * 3


def test_rows_without_a_label_are_left_out_and_counted(table):
    found = read_table(table("image,label\np/a.png,\np/b.png,pit\np/c.png,#N/A"))
    assert len(found.photos) == 1 and "2 rows of list.csv without a label" in found.notes[0]


def test_a_photo_with_two_labels_stays_a_conflict(table):
    found = read_table(table("image,label\np/a.png,pit\np/a.png,good"))
    assert [photo.label for photo in found.photos] == ["pit", "good"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("p/l.csv", "p/a.png"), ("x/y/l.csv", "p/a.png"), ("l.csv", "a.png"), ("p/l.csv", "a.png")],
)
def test_paths_may_start_above_or_below_the_table(table, tmp_path, monkeypatch, name, cell):
    path = table(f"image,label\n{cell},pit", name)
    monkeypatch.chdir(path.parent)
    for given in (path, Path(path.name)):
        found = read_table(given)
        assert [found.photos[0].path] == listed_images(given)
        assert found.photos[0].path.absolute() == tmp_path / "p/a.png"
        assert found.photos[0].path.is_relative_to(found.root)


def test_a_missing_photo_stays_listed_so_that_it_is_named(table, tmp_path):
    assert listed_images(table("image\na.png\ngone.png"))[1] == tmp_path / "p/gone.png"


def test_photos_and_masks_of_one_name_are_found_in_their_folders(table, tmp_path):
    touch(tmp_path, "images/x.png", "masks/x.png")
    [photo] = read_table(table("image,label,mask\nx.png,pit,x.png")).photos
    assert (photo.path.parent.name, photo.mask.parent.name) == ("images", "masks")


def test_a_stray_file_far_above_is_not_the_photo(table, tmp_path):
    touch(tmp_path, "a.png", "x/y/shots/a.png")
    assert listed_images(table("image\na.png", "x/y/l.csv")) == [tmp_path / "x/y/shots/a.png"]


def test_two_possible_folders_are_both_named(table, tmp_path):
    touch(tmp_path, "q/a.png")
    with pytest.raises(InputError, match=r"in both .*p and .*q"):
        listed_images(table("image\na.png"))


@pytest.mark.parametrize(
    ("cells", "groups"),
    [(("\uff17", "7", "#REF!"), ["7", "7", None]), (("007", "7.0", "70"), ["007", "007", "70"])],
)
def test_spellings_of_one_part_are_one_group(table, cells, groups):
    path = table("image,label,group\np/a.png,a,{}\np/b.png,a,{}\np/c.png,a,{}".format(*cells))
    assert [photo.group for photo in read_table(path).photos] == groups


def test_a_guessed_part_read_back_is_still_a_guess(table):
    first, second = read_table(table("image,label,group\np/a.png,a,guessed:1\np/b.png,a,x")).photos
    assert (first.group, first.hints, second.group) == (None, ("guessed:1",), "x")


def test_the_option_names_the_part_column_or_none(table):
    path = table("image,label,group,Lot\np/a.png,a,1,L1\np/b.png,a,1,L2")
    named = read_table(path, Reading(group_column="LOT"))
    assert [photo.group for photo in named.photos] == ["l1", "l2"] and "'Lot'" in named.notes[0]
    assert not any(p.group or p.hints for p in read_table(path, Reading(group_column=False)).photos)
    with pytest.raises(InputError, match="Did you mean 'Lot'"):
        read_table(path, Reading(group_column="lots"))


def drawn(make, seed=0):
    chance = random.Random(seed)
    return [make(chance) for _ in range(48)]


def by_row(make):
    return [make(row) for row in range(48)]


LABELS = by_row(lambda row: "pit" if row < 24 else "good")
SERIALS = by_row(lambda row: f"SN{row // 3}")
CAMERAS = by_row(lambda row: f"cam{row % 3}")


@pytest.fixture
def with_columns(table, tmp_path):
    """Reads 48 photos with extra columns, perhaps in no order by row or by name."""

    def read(columns, labels=LABELS, shuffled=False):
        rows = list(zip(labels, *columns.values(), strict=True))
        if shuffled:
            random.Random(1).shuffle(rows)
        touch(tmp_path, *(f"{n:02}.png" for n in range(48)))
        lines = [";".join(map(str, (f"{n:02}.png", *row))) for n, row in enumerate(rows)]
        return read_table(table("\n".join([";".join(["image", "label", *columns]), *lines])))

    return read


def hinted_columns(found):
    return {hint.split(":")[0] for photo in found.photos for hint in photo.hints}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        SERIALS,
        by_row(lambda row: 100 + row // 2),
        by_row(lambda row: 100 + int(row**0.8)),
        by_row(lambda row: f"{row // 3:03}" if row % 2 else f"{row // 3}.0"),
        by_row(lambda row: f"L{row // 4}" if row % 12 < 8 else ""),
        by_row(lambda row: f"A{row % 24}"),
        by_row(lambda row: f"A{row // 2 if row < 6 else row}"),
        by_row(lambda row: 81_000_000 + 7919 * (row // 2 if row < 6 else row)),
        by_row(lambda row: f"A{row // 12}"),
        by_row(lambda row: row // 8),
    ],
)
def test_a_column_of_any_name_whose_values_repeat_as_parts_do_is_taken(
    with_columns, values, shuffled
):
    found = with_columns({"Kamera": CAMERAS, "工件": values}, shuffled=shuffled)
    assert hinted_columns(found) == {"工件"} and "'工件'" in found.notes[0]
    assert not any(photo.group for photo in found.photos)


@pytest.mark.parametrize(
    "values",
    [
        by_row(lambda row: f"id{row}"),
        ["line 4"] * 48,
        by_row(lambda row: "" if row == 3 else int(row < 24)),
        by_row(lambda row: f"{row // 3 / 4}".replace(".", ",")),
        by_row(lambda row: f"{row // 3}.5 mm"),
        by_row(lambda row: f"1,{200 + row // 3}.25"),
        by_row(lambda row: f"{1200 + row // 3:.4E}"),
        drawn(lambda chance: chance.randrange(100)),
        drawn(lambda chance: chance.randrange(20, 400))[:24] + [0] * 24,
    ],
)
def test_a_column_that_cannot_name_a_part_is_passed_over(with_columns, values):
    found = with_columns({"extra": values})
    assert not hinted_columns(found) and not found.notes


def test_serials_with_a_thousands_separator_are_no_fractions(with_columns):
    assert hinted_columns(with_columns({"nr": by_row(lambda row: f"{1000 + row // 2:,}")}))


def test_the_photos_own_widths_name_no_part(with_columns, tmp_path):
    for n, width in enumerate(widths := by_row(lambda row: 10 + row // 6)):
        Image.new("L", (width, 4)).save(tmp_path / f"{n:02}.png")
    assert not hinted_columns(with_columns({"Breite": widths}))


@pytest.mark.parametrize(
    "values",
    [
        CAMERAS,
        by_row(lambda row: row % 8),
        by_row(lambda row: f"2025-03-{1 + row // 4:02}"),
        drawn(lambda chance: chance.choice(["Ann", "Bo"])),
        drawn(lambda chance: chance.choice(["deep", "fine", "wide"]))[:24] + ["clean"] * 24,
    ],
)
def test_a_few_valued_column_is_refused_unless_another_names_the_parts(with_columns, values):
    with pytest.raises(InputError, match=r"data\.group_column=extra.*data\.group_column=false"):
        with_columns({"extra": values})
    assert hinted_columns(with_columns({"extra": values, "S/N": SERIALS})) == {"S/N"}


def test_many_views_of_few_parts_are_not_parts(with_columns):
    columns = {"view": by_row(lambda row: f"v{row % 16}"), "p": by_row(lambda row: row // 16)}
    labels = by_row(lambda row: "pit" if row < 16 else "good")
    assert hinted_columns(with_columns(columns, labels)) == {"p"}


def test_parts_that_each_hold_both_classes_are_taken(with_columns):
    labels = by_row(lambda row: "good" if row % 4 else "pit")
    found = with_columns({"S/N": SERIALS, "view": CAMERAS}, labels)
    assert [photo.hints for photo in found.photos[2:4]] == [("S/N:sn0",), ("S/N:sn1",)]


def test_two_crossing_columns_that_could_each_name_parts_are_refused(with_columns):
    labels = by_row(lambda row: "good" if row % 3 else "pit")
    with pytest.raises(InputError, match=r"group_column=a or data\.group_column=b"):
        with_columns({"a": SERIALS, "b": CAMERAS}, labels)


ANSWERS = (
    "image,label,good,split\np/a.png,good,0.75,0.25\np/b.png,split,1e-07,0.9999999\n"
    "p/c.png,error: the file is empty.,,\n"
)


@pytest.mark.parametrize(
    "content",
    [
        ANSWERS,
        ANSWERS.replace("png,good", "png,dent"),
        ANSWERS.replace(",", ";").replace("0.", "0,").encode("utf-8-sig"),
        ANSWERS.replace("0.75,0.25", "75%,25%").replace("good,split", "good,split,comment"),
        "image,label,good,pit\np/a.png,error: the file is empty.,,",
        ANSWERS + "p/a.png,good,0.9,0.1\nTotal,,1.65,1.35",
        "pit,good,label,image\n0.2,0.8,good,p/a.png",
        "image,truth,predicted,good,pit\np/a.png,pit,pit,0.1,0.9",
    ],
)
def test_a_models_answers_are_known_also_after_editing(table, content):
    assert is_defaugs_own(table(content))


@pytest.mark.parametrize(
    "content",
    [
        "image,label,good,pit\np/a.png,pit,0,1\np/b.png,good,1,0",
        "image,label,iron,zinc\np/a.png,pit,0.5,0.5",
        "image,label,good,pit\np/a.png,pit,0.5,0.9",
        "a,b\n1,2",
        "",
    ],
)
def test_a_persons_table_is_not_taken_for_a_models(table, content):
    assert not is_defaugs_own(table(content))


def test_corrected_answers_are_read_with_a_count_of_the_uncorrected(table):
    found = read_table(table(ANSWERS.replace("png,good", "png,dent"), "out/answers.csv"))
    assert [(p.label, p.side, p.hints) for p in found.photos] == [
        ("dent", None, ()),
        ("split", None, ()),
    ]
    assert "1 row" in found.notes[0] and "1 of its 2 labels" in found.notes[1]
