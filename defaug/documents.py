"""Read and write text, YAML, JSON and CSV files, within stated limits."""

import csv
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from defaug.errors import InputError

MOST_YAML_BYTES = 256 << 10
MOST_ANNOTATION_BYTES = 512 << 20
MOST_NESTING = 32
MOST_YAML_VALUES = 100_000
_FORMULA = re.compile(r"'*(?![-+][\d.]+$)[-+=@\t\r]")


def read_bytes(path: Path, most: int = MOST_ANNOTATION_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > most:
            raise InputError(f"{path}: has {size:,} bytes, and the limit is {most:,}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_text(path: Path, most: int = MOST_ANNOTATION_BYTES) -> str:
    data = read_bytes(path, most)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not Unicode text. Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON: {error}.") from None


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


class _Constructor(SafeConstructor):
    """Keeps names such as `01` and `2024-05-01` as typed. Numeric options still accept `01`."""

    def construct_plain_int(self, node: Any) -> Any:
        return int(node.value) if re.fullmatch(r"0|-?[1-9]\d{0,30}", node.value) else node.value


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_plain_int)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def parse_yaml(text: str, origin: object) -> Any:
    """YAML 1.2, in which `1e-4` is a number and `NO` is a name."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.max_depth = MOST_NESTING
    try:
        document = yaml.load(text)
    except (YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{origin}{line}: is not valid YAML: {problem}.") from None
    pending = [document]
    for _ in range(MOST_YAML_VALUES):  # aliases can make a small file stand for a huge value
        if not pending:
            return document
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        if len(pending) > MOST_YAML_VALUES:
            break
    raise InputError(f"{origin}: holds more than {MOST_YAML_VALUES:,} values.")


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MOST_YAML_BYTES), path)


def format_yaml(value: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.width = 1 << 20
    yaml.indent(sequence=4, offset=2)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, stream := io.StringIO())
    return stream.getvalue()


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Stream rows to a file. Text that a spreadsheet would run gets a leading apostrophe."""
    with path.open("w", encoding="utf-8", newline="", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_cell(cell: str) -> str:
    """A cell's text, without padding or the apostrophe that `write_csv` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
