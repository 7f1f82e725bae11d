"""Tell by their content what the files beside the photos are."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from defaug.documents import read_bytes
from defaug.errors import InputError
from defaug.formats.files import Files, start_of
from defaug.formats.legend import MOST_LEGEND_BYTES
from defaug.formats.places import side_in_name
from defaug.formats.table import has_table_header, is_defaugs_own

FORMATS = ("voc", "yolo", "coco", "labelme", "cvat")
NAMES, SIDES, TABLE, LIST, ABOUT = "names", "sides", "table", "list", "about"
"""A list of classes, the photos of a side, a CSV of labels, other rows of photos, and a README."""
LABELLED_SIDES = "labelled sides"
Others = dict[str, list[Path]]
"""The files of each kind. Any kind not named above is a format that defaug cannot read."""

_HEAD = 1 << 16
_ABOUT = re.compile(
    r"readme|licen[cs]e|citation|copying|changelog|checksum|(md5|sha\d+)sum|"
    r"\.(md|cache|data)$|^notes\.json"
)
_NAMES = re.compile("class|label|colou?r|palette|legend|categor|names")
_TEXT = (".txt", ".names", ".labels", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml")
ARRAYS = (".npy", ".npz", ".mat", ".pkl", ".h5", ".nii", ".nrrd", ".roi", ".geojson")
_SHEETS = (".xlsx", ".xls", ".ods", ".parquet", ".arrow", ".tfrecord", ".record", ".hdict")
_PHOTO_SUFFIX = r"\.(?i:jpe?g|png|bmp|tiff?)\b"
_BOX_ROW = rf"\A\s*\S+{_PHOTO_SUFFIX}([ ,;\t]+\d+){{4}}"
# The first row of which a file has every pattern gives its kind.
_MARKS = [
    (".xml", "cvat", ["<annotations[ >]", "<(image|track|meta)[ >]"]),
    (".xml", "LabelMe XML", ["<annotation[ >]", "<pt>", "<imagesize>"]),
    (".xml", "voc", ["<annotation[ >/]"]),
    (".xml", "box or polygon", ["<(bndbox|bbox|box|polygon|object)[ >]"]),
    (".json", "labelme", [r'"shapes"\s*:\s*\[', '"(imagePath|imageHeight|points)"']),
    (".json", "coco", [r'"images"\s*:\s*\[', '"file_name"', '"(annotations|categories)"']),
    (".json", "Label Studio", ['"(from_name|rectanglelabels|polygonlabels|completed_by)"']),
    (".json", "Supervisely", ['"(classTitle|geometryType)"']),
    (".json", "Supervisely", ['"objects"', '"tags"']),
    (".json", "VIA", ['"(_via_|shape_attributes)']),
    (".json", "CreateML", ['"annotations?"', '"coordinates"']),
    (".json", "Datumaro", ['"items"', '"annotations"']),
    (".json", "JSON", ['"(b?box(es)?|polygons?|x_?min|segmentation|annotations?|regions|shapes)"']),
    (".yaml", NAMES, [r"(?m)^\W*names\W*:"]),
    (".csv", "box CSV", [r"(?i)\A.*\b(x_?min|x1\b.*\by1|bbox\w*|encodedpixels|region_count)\b"]),
    (".csv", "box CSV", [r"(?i)\A.*\bx\b.*\by\b.*\b(w|width)\b.*\b(h|height)\b"]),
    (".csv", "box CSV", [_BOX_ROW]),
    (".txt", "text box", [_BOX_ROW]),
]  # fmt: skip
_LIKE = {".jsonl": ".json", ".yml": ".yaml", ".tsv": ".csv"}
_YOLO_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+]?([01]?[.,]\d+|[01]\.?|[\d.]+e-\d+)){4,}\s*", re.I)


def sort_others(files: Files, images: Collection[Path]) -> Others:
    stems = {path.stem.lower() for path in images}
    names = {path.name.lower() for path in images} | set(map(_numbered_start, stems))
    kinds: Others = defaultdict(list)
    texts = []
    for path in files.others:
        stem, _, suffix = path.name.lower().rpartition(".")
        is_sidecar = stem in stems or stem in names or _numbered_start(stem) in stems
        if suffix in ("txt", "cls") and is_sidecar:
            texts.append(path)
        elif path not in files.used and (kind := _kind(path, is_sidecar, stems, files)):
            kinds[kind].append(path)
    if texts:
        kinds[_kind_of_texts(texts, files, bool(kinds.get(NAMES)))] += texts
    return kinds


def _numbered_start(stem: str) -> str:
    """`x7` of `x7_mask`."""
    return re.sub(r"(?<=\d)[._-][a-z]+$", "", stem)


def _kind(path: Path, is_sidecar: bool, stems: set[str], files: Files) -> str | None:
    name, suffix = path.name.lower(), path.suffix.lower()
    if _ABOUT.search(name) and not is_sidecar:
        return ABOUT
    if suffix not in _TEXT:
        if is_sidecar and suffix in ARRAYS:
            return suffix
        return LIST if suffix in (*_SHEETS, *ARRAYS) else None
    if suffix in (".csv", ".tsv") and is_defaugs_own(path):
        return ABOUT
    kind = kind_of_file(path, text := _peek(path))
    if (not kind or path.parent == files.root) and has_table_header(path):
        return TABLE
    if kind:
        return kind
    if suffix == ".json" and not is_sidecar and re.search("^instances|coco", name):
        return "coco"  # so that its reader says what is wrong with it
    if suffix == ".txt" and "ImageSets" in files.parts(path):
        return SIDES
    if suffix == ".txt" and side_in_name(path.stem) and not _YOLO_ROW.match(text):
        return LABELLED_SIDES if re.search(r"\.\w{3,4}[ \t,;]+\w+\s*$", text[:_HEAD]) else SIDES
    if suffix == ".txt" and _YOLO_ROW.fullmatch(text.partition("\n")[0]):
        return "yolo"
    if is_sidecar:
        return "JSON" if re.search('"(label|class|category|defect)s?"', text) else None
    cells = re.split(r"[\n\r,;\t|\"'/\\]|(?<=\.\w{3}) ", text[:_HEAD].lower())
    named = {re.sub(r"\.\w{3,4}$", "", cell.strip()) for cell in cells} & stems
    if _NAMES.search(name) and not re.search(_PHOTO_SUFFIX, text[:_HEAD]):
        named = {stem for stem in named if re.search(r"\D\d|\d{4}", stem)}  # unlike class numbers
    if len(named) > 1:
        return LIST
    return NAMES if _NAMES.search(name) and len(text) < MOST_LEGEND_BYTES else None


def kind_of_file(path: Path, text: str | None = None) -> str | None:
    text, suffix = text or _peek(path), _LIKE.get(path.suffix.lower(), path.suffix.lower())
    rows = ((kind, patterns) for own, kind, patterns in _MARKS if own == suffix)
    return next((kind for kind, marks in rows if all(re.search(m, text) for m in marks)), None)


def _kind_of_texts(texts: list[Path], files: Files, has_names: bool) -> str:
    """Text files named after photos: YOLO's, another tool's boxes, or a camera's settings."""
    rows = (row for path in texts if (row := _peek(path).strip().partition("\n")[0]))
    sample = list(islice(rows, 20))
    in_labels = any("labels" in map(str.lower, files.parts(path)) for path in texts[:20])
    if any(map(_YOLO_ROW.fullmatch, sample)) or (has_names and (in_labels or not sample)):
        return "yolo"
    has_boxes = any(re.search(r"(?<![^\s,;])(-?[\d.]+[\s,;]+){3}-?[\d.]+", row) for row in sample)
    if has_boxes:
        return "yolo" if has_names else "text box"
    return LIST if sample and all(re.fullmatch(r"[\w-]{1,30}", row) for row in sample) else ""


def _peek(path: Path) -> str:
    """A file's ASCII, also out of UTF-16. Its reader decodes it properly."""
    data = read_bytes(path) if path.suffix.lower() in (".json", ".xml") else start_of(path, _HEAD)
    return data.replace(b"\0", b"").replace(b"\r", b"\n").decode("utf-8-sig", "ignore")


def unreadable(path: Path, kind: str, has_masks: bool = False) -> InputError:
    option = "data.layout=masks" if has_masks else "data.masks=false"
    return InputError(
        f"{path}: holds {kind} annotations, which defaug cannot read. Export them as COCO, YOLO, "
        f"VOC, labelme, CVAT or masks. To go on without them, set {option}."
    )


def is_foreign(kind: str) -> bool:
    return kind not in (*FORMATS, NAMES, SIDES, TABLE, LIST, ABOUT, LABELLED_SIDES, "")
