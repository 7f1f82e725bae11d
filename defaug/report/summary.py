"""Results in plain words and small tables, the same in the terminal and on the page."""

import io
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean, stdev

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from defaug.errors import listing
from defaug.interfaces.metric import Score
from defaug.report.wording import GUESSED_PARTS, about_test, counted
from defaug.runs.record import RunRecord
from defaug.runs.study_record import Arm, Difference, Evaluation, StudyRecord

ANSWERS = {"helped": "Yes: helped.", "hurt": "No: hurt.", "cannot tell": "Cannot tell."}
SHARES = {
    "macro_f1",
    "accuracy",
    "macro_precision",
    "macro_recall",
    "precision",
    "recall",
    "f1",
    "copied",
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Summary:
    headline: str
    sentences: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def figure(name: str, value: float | None) -> str:
    if value is None:
        return "not measured"
    if name.removesuffix("_reference").removesuffix("_matched") in SHARES:
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def scores_summary(scores: Mapping[str, Score], headline: str = "") -> Summary:
    rows, notes = [], []
    for name, score in scores.items():
        values = score.values
        main = [key for key in values if not key.endswith(("reference", "matched"))]
        for key in main:
            prefix = "" if key == main[0] else f"{key}_"
            beside = [
                figure(key, values[prefix + other]) if prefix + other in values else ""
                for other in ("matched", "reference")
            ]
            title = name if key == name.partition("-")[0] else f"{name}: {key}"
            rows.append([title.replace("_", " "), figure(key, values[key]), *beside])
        counts = ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in score.counts.items())
        notes += [f"{name}: {text}" for text in (f"{score.basis} ({counts}).", *score.notes)]
    header = ["Metric", "Value", "At equal counts", "Real reference"]
    width = 4 if any(row[2] or row[3] for row in rows) else 2
    return Summary(
        headline, [], [Table(header[:width], [r[:width] for r in rows])] if rows else [], notes
    )


def run_summary(record: RunRecord) -> Summary:
    origins = ", ".join(f"{count:,} {origin}" for origin, count in record.dataset.items())
    headline = f"The training set has {sum(record.dataset.values()):,} images: {origins}."
    sentences = [record.about_good] if record.about_good else []
    if score := record.metrics.get("classification"):
        if score.values["macro_f1"] is None:
            sentences.append("The classifier is trained, but no test photos were left to score it.")
        else:
            facts = record.interval, record.operating_point, record.parts_named
            first, *others = about_test(score, *facts)
            if record.folds:
                others.append(
                    f"The score is cross-validated: each part was judged by one of {record.folds} "
                    "models that had not seen it. The stored model has trained on every photo."
                )
            headline, sentences = first, [*others, *sentences, headline]
        if record.generators:
            sentences.append("To learn whether the synthetic images helped: defaug recipe compare.")
    scores = scores_summary(record.metrics)
    return Summary(headline, sentences, scores.tables, [*scores.notes, *record.notes])


def evaluation_summary(found: Evaluation) -> Summary:
    first, *sentences = about_test(
        found.score, found.interval, found.operating_point, found.parts_named
    )
    if found.good:
        sentences.append(f"The good class is '{found.good}'.")
    if gain := found.difference:
        verdict = {"helped": "better", "hurt": "worse"}.get(gain.verdict, "cannot tell")
        sentences.append(f"Against {gain.against}, on the same photos: {verdict}, {_points(gain)}.")
    by_reason = defaultdict(list)
    for name, reason in found.set_aside.items():
        by_reason[reason].append(name)
    sentences.append(f"Set aside: {counted(len(found.set_aside), 'photo')}.")
    notes = [f"Set aside as {why}: {len(n)}{listing(n, 5)}" for why, n in by_reason.items()]
    if found.mistakes:
        wrong = (
            f"{name}: {truth} taken for {given}" for name, (truth, given) in found.mistakes.items()
        )
        notes.append(f"Mistakes: {len(found.mistakes)}{listing(wrong, 10)}")
    rows = [
        [name, f"{values['photos']:.0f}", *(figure(k, values[k]) for k in ("recall", "precision"))]
        for name, values in found.score.per_class.items()
    ]
    table = Table(["Class", "Photos", "Recall", "Precision"], rows)
    return Summary(first, sentences, [table], [*notes, *found.score.notes, *found.notes])


def study_summary(record: StudyRecord) -> Summary:
    side = "test" if record.scored_on == "test" else "validation"
    splits = f"{record.repeats} split{'s' * (record.repeats > 1)}"
    sentences = [f"Macro-F1 on real {side} photos of {record.scored_parts} parts, over {splits}."]
    if record.parts_named is False:
        sentences.append(GUESSED_PARTS)
    headline = record.title
    tables = [_arms(record.arms)]
    if record.scored_on == "val":
        headline = f"Best on validation photos: {record.best}."
        sentences.append("The winner's score is optimistic. Run best.yaml to score it on the test.")
    elif record.differences:
        lead = record.differences[0]
        headline = f"{lead.claim} {ANSWERS[lead.verdict]}".strip() if lead.claim else _says(lead)
        sentences.insert(0, f"{lead.recipe} against {lead.against}: {_points(lead)}.")
        if record.repeats < 2:
            sentences.append("A verdict needs at least two repeats.")
        tables.insert(0, _differences(record.differences))
    return Summary(headline, sentences, tables, record.notes)


def _says(difference: Difference) -> str:
    return f"{difference.recipe}, against {difference.against}: {difference.verdict}."


def _points(difference: Difference) -> str:
    interval = f" (95% interval {_interval(difference)})" if difference.interval else ""
    return f"{100 * difference.gain:+.1f} points{interval}"


def _interval(difference: Difference) -> str:
    return " to ".join(f"{100 * end:+.1f}" for end in difference.interval or ()) or "none"


def _differences(differences: list[Difference]) -> Table:
    return Table(
        ["Recipe", "Against", "Gain", "95% interval", "Verdict"],
        [
            [d.recipe, d.against, f"{100 * d.gain:+.1f}", _interval(d), d.verdict]
            for d in differences
        ],
    )


def _arms(arms: Mapping[str, Arm]) -> Table:
    names = dict.fromkeys(name for arm in arms.values() for name in arm.metrics)
    names.pop("classification", None)

    def row(name: str, arm: Arm) -> list[str]:
        scores = arm.macro_f1
        spread = f" ± {100 * stdev(scores):.1f}" if len(scores) > 1 else ""
        heads = (
            next(iter(arm.metrics[n].values.items())) if n in arm.metrics else None for n in names
        )
        mean = f"{100 * fmean(scores):.1f}{spread}" if scores else ""
        return [name, mean, *(figure(*head) if head else "" for head in heads)]

    header = ["Recipe", "Macro-F1 ± SD", *(f"{name} (first split)" for name in names)]
    return Table(header, [row(name, arm) for name, arm in arms.items()])


def as_text(summary: Summary, width: int = 100) -> str:
    console = Console(
        file=(text := io.StringIO()),
        width=width,
        markup=False,
        emoji=False,
        force_jupyter=False,
        color_system=None,
    )
    for line in filter(None, [summary.headline, *summary.sentences]):
        console.print(line, soft_wrap=True)
    for table in summary.tables:
        drawn = RichTable(box=box.ASCII2, show_edge=False)
        for title in table.header:
            drawn.add_column(title, overflow="fold")
        for row in table.rows:
            drawn.add_row(*row)
        console.print("", drawn)
    for line in ["", *summary.notes] if summary.notes else ():
        console.print(line, soft_wrap=True)
    return "\n".join(line.rstrip() for line in text.getvalue().strip("\n").splitlines())
