"""`defaug data ...`"""

import json
from pathlib import Path
from typing import Any

import click

from defaug.cli.shared import (
    PATH,
    data_options,
    json_option,
    overwrite_option,
    settings_option,
    show,
)
from defaug.data.options import Split
from defaug.errors import InputError, listing


@click.group()
def data() -> None:
    """Look at photos before training on them."""


@data.command()
@click.argument("path")
@json_option
@click.option("--size", metavar="N", help="The working size to judge the defects at.")
@click.option("--sheet", type=PATH, help="Where the contact sheet goes.")
@settings_option
@overwrite_option
@click.pass_context
def check(
    context: click.Context,
    path: str,
    as_json: bool,
    size: str | None,
    sheet: Path | None,
    settings: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Count photos, parts and masks, list the faults, and draw what the network will see.

    It exits with 2 if a run would refuse these photos.
    """
    options = data_options(path, [*settings, *([f"data.size={size}"] if size else [])])
    from defaug.data.audit import audit
    from defaug.data.load import survey
    from defaug.data.working_size import check_defects
    from defaug.report.contact_sheet import write_contact_sheet
    from defaug.split.sides import divide

    findings = audit(photos := survey(options))
    findings["contact_sheet"] = None
    try:
        findings["contact_sheet"] = str(write_contact_sheet(photos, sheet, overwrite).absolute())
    except (InputError, OSError) as error:
        if sheet:
            raise
        findings["notes"].append(f"No contact sheet was written: {error} Name one with --sheet.")
    if as_json:
        click.echo(json.dumps(findings, indent=1))
    else:
        _print(findings)
    if photos.faults:
        click.echo(f"Error: {len(photos.faults)} faults would stop a run.", err=True)
        context.exit(2)
    train = divide(photos, Split(), 0).train  # raises what a run would
    if not options.is_native:
        check_defects(train.rows, options, train.spec.size)


def _print(findings: dict[str, Any]) -> None:
    from defaug.report.summary import Summary, Table

    height, width = findings["working_size"]
    rows = []
    for name, counts in findings["classes"].items():
        defects = findings["defect_pixels"].get(name)
        kept = f"{defects['smallest']:.1f} / {defects['median']:.1f}" if defects else ""
        rows.append([name, *map(str, counts.values()), str(findings["defects"].get(name, 0)), kept])
    header = [
        "Class",
        "Photos",
        "Parts",
        "Marked photos",
        "Defects",
        f"Defect pixels at {width}x{height}: least / median",
    ]
    photos = sum(counts["images"] for counts in findings["classes"].values())
    sizes = [f"{size} ({count})" for size, count in findings["sizes"].items()]
    sentences = [
        f"Sizes: {', '.join(sizes[:4])}" + (f" and {len(sizes) - 4} others" if sizes[4:] else ""),
        "Depths: " + ", ".join(f"{kind} ({count})" for kind, count in findings["depths"].items()),
        *([f"White in 16 bits: {findings['white']}"] if findings["white"] else []),
        f"Most photos of one part: {findings['largest_part']}",
        *([f"Synthetic: {findings['synthetic']}"] if findings["synthetic"] else []),
    ]
    lists = {
        "Ignored files": (findings["ignored"], 5),
        "Duplicates": ([" = ".join(paths) for paths in findings["duplicates"]], 10),
        "Broken files": (findings["broken"], None),
        "Label conflicts": (findings["conflicts"], None),
    }
    notes = [
        f"{title}: {len(items)}{listing(items, most)}" for title, (items, most) in lists.items()
    ]
    parts = f"{findings['parts']} {'named' if findings['parts_named'] else 'guessed'} parts"
    headline = f"{photos} photos of {parts}, read as {findings['layout']}."
    notes += findings["notes"]
    if findings["contact_sheet"]:
        notes.append(f"Contact sheet: {findings['contact_sheet']}")
    show(Summary(headline, sentences, [Table(header, rows)], notes))
