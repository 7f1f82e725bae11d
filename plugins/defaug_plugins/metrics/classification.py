"""How well the classifier labels the test photos."""

from __future__ import annotations

from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from defaug import Metric, Need, Score
from defaug_plugins.metrics.values import Values, quoted

if TYPE_CHECKING:
    from torch import Tensor

    from defaug import Evidence, Images


def confusion(images: Images, decided: Tensor) -> list[list[int]]:
    """Counts of (true class, predicted class)."""
    size = len(images.classes)
    cells = images.labels * size + decided.cpu()
    return cells.bincount(minlength=size * size).view(size, size).tolist()


class Classification(Metric):
    """Macro-F1, accuracy, precision, recall and the confusion matrix on real test photos."""

    name: ClassVar[str] = "classification"

    def needs(self) -> set[Need]:
        return {"classifier"}

    def measure(self, evidence: Evidence) -> Score:
        test, scores = evidence.held_out, evidence.probabilities
        classes = test.classes
        matrix = [[0] * len(classes) for _ in classes]
        if not len(test):
            notes = ["There are no test photos, so the classifier was not scored."]
        elif scores is None or not scores.isfinite().all():
            notes = ["The classifier gave no finite scores for the test photos."]
        else:
            matrix = confusion(
                test, scores.argmax(1) if evidence.decisions is None else evidence.decisions
            )
            notes = _notes(classes, matrix)

        per_class = {name: _of_class(matrix, label) for label, name in enumerate(classes)}
        tested = [values for values in per_class.values() if values["photos"]]

        def macro(key: str) -> float | None:
            return fmean(values[key] or 0.0 for values in tested) if tested else None

        correct = sum(row[label] for label, row in enumerate(matrix))
        details: dict[str, Any] = {"classes": list(classes), "confusion": matrix}
        return Score(
            values={
                "macro_f1": macro("f1"),
                "accuracy": correct / len(test) if tested else None,
                "macro_precision": macro("precision"),
                "macro_recall": macro("recall"),
            },
            counts={"photos": len(test), "parts": len({row.group for row in test.rows})},
            basis="real test photos",
            per_class=per_class,
            notes=notes,
            details=details,
        )


def _of_class(matrix: list[list[int]], label: int) -> Values:
    hits, photos = matrix[label][label], sum(matrix[label])
    predicted = sum(row[label] for row in matrix)
    if not photos:
        return {"precision": None, "recall": None, "f1": None, "photos": 0}
    return {
        "precision": hits / predicted if predicted else None,
        "recall": hits / photos,
        "f1": 2 * hits / (photos + predicted),
        "photos": photos,
    }


def _notes(classes: tuple[str, ...], matrix: list[list[int]]) -> list[str]:
    tested = [name for name, row in zip(classes, matrix, strict=True) if any(row)]
    predicted = [name for i, name in enumerate(classes) if any(row[i] for row in matrix)]
    notes = []
    # With one class on test, a single answer is also what a perfect model gives.
    if len(predicted) == 1 and predicted != tested:
        notes.append(f"The classifier gave every test photo one class, {quoted(predicted)}.")
    if missed := [name for name in tested if name not in predicted]:
        notes.append(f"Never predicted, so counted as 0 in the macro means: {quoted(missed)}.")
    if absent := [name for name in classes if name not in tested]:
        notes.append(f"No test photos, so left out of the macro means: {quoted(absent)}.")
    return notes
