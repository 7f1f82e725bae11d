"""A finished study, opened from its folder."""

import os
from pathlib import Path

from defaug.report.summary import as_text, study_summary
from defaug.runs.record import REPORT, read_record
from defaug.runs.study_record import StudyRecord, Verdict


class StudyResult:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_record(StudyRecord, self.folder)

    def __repr__(self) -> str:
        return as_text(study_summary(self.record))

    def _repr_html_(self) -> str:
        from defaug.report.pages import render

        return render("notebook.html", summary=study_summary(self.record), samples=[])

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.record.verdicts

    @property
    def report(self) -> Path:
        return self.folder / REPORT
