"""The `report.html` of a comparison, a sweep or a paper's study."""

from pathlib import Path
from typing import Any

from defaug.report.charts import line_chart
from defaug.report.pages import render
from defaug.report.summary import Table, study_summary
from defaug.runs.study_record import StudyRecord

MOST_ARMS_DRAWN = 10


def write_study_report(
    study: StudyRecord, shown: str, sections: dict[str, Any], path: Path
) -> None:
    """`sections` are the details of the one recipe that is `shown` in full."""
    fits = {name: arm.classifier for name, arm in study.arms.items() if arm.classifier}
    drawn = dict(list(fits.items())[:MOST_ARMS_DRAWN])
    charts = (
        line_chart(
            what.replace("_", " "), {name: fit.curves.get(what, []) for name, fit in drawn.items()}
        )
        for what in ("loss", "accuracy", "validation_loss", "validation_accuracy")
    )
    stages = list(dict.fromkeys(stage for arm in study.arms.values() for stage in arm.seconds))
    costs = Table(
        ["Recipe", "Classifier's parameters", *(f"Seconds {stage}" for stage in stages)],
        [
            [
                name,
                f"{arm.classifier.parameters:,}" if arm.classifier else "",
                *(f"{arm.seconds[stage]:.1f}" if stage in arm.seconds else "" for stage in stages),
            ]
            for name, arm in study.arms.items()
        ],
    )
    ends = [abs(end) for d in study.differences for end in (*(d.interval or ()), d.gain)]
    page = render(
        "study.html",
        summary=study_summary(study),
        study=study,
        sides=study.sides,
        shown=shown,
        costs=costs,
        reach=max([0.01, *ends]),
        arm_charts=list(filter(None, charts)),
        arms_drawn=list(drawn),
        **sections,
    )
    path.write_text(page, "utf-8", "backslashreplace")
