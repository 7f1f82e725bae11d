"""A classifier's test in plain words."""

from defaug.interfaces.metric import Score
from defaug.runs.record import OperatingPoint, Rate

FEW_PARTS = 30
GUESSED_PARTS = (
    "The parts were guessed from the files and their pixels. If one part's photos were taken for "
    "several parts, this score is too high. To be sure, name the parts with data.group_pattern "
    "or a CSV's group column."
)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def about_test(
    score: Score,
    interval: tuple[float, float] | None,
    point: OperatingPoint | None,
    parts_named: bool | None,
) -> list[str]:
    """The first is fit to be a headline."""
    parts = score.counts["parts"]
    kind = {True: "unseen part", False: "guessed part", None: "part"}[parts_named]
    within = f" (95% interval {_span(interval)})" if interval else ""
    sentences = [
        f"Macro-F1 is {score.values['macro_f1']:.1%}{within} on "
        f"{counted(score.counts['photos'], 'real photo')} of {counted(parts, kind)}."
    ]
    if point:
        rates = (
            ("Missed defects", "defective", point.missed),
            ("False rejects", "good", point.false_rejects),
        )
        sentences = [_errors(point), *sentences, *(_rate(*rate) for rate in rates)]
        sentences += _target(point)
    if parts_named is False:
        sentences.append(GUESSED_PARTS)
    if parts < FEW_PARTS and not interval:
        sentences.append("With so few parts, another split could score very differently.")
    return sentences


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def _errors(point: OperatingPoint) -> str:
    missed, rejects = point.missed, point.false_rejects
    first = f"Missed {missed.count} of {counted(missed.parts, 'defective part')}"
    second = f"rejected {rejects.count} of {counted(rejects.parts, 'good part')}"
    if not missed.parts:
        first = "Was tested on no defective part"
    return f"{first}, and {second if rejects.parts else 'was tested on no good part'}."


def _rate(title: str, kind: str, rate: Rate) -> str:
    if not rate.interval:
        return f"{title}: not measured, as no {kind} part was tested."
    photos = ""
    if rate.photos and rate.photos[1] != rate.parts:
        photos = f", in {rate.photos[0]} of their {rate.photos[1]} photos"
    return (
        f"{title}: {rate.count} of {counted(rate.parts, f'{kind} part')}{photos}. On new parts the "
        f"rate could be anywhere from {_span(rate.interval)} (95% interval)."
    )


def _target(point: OperatingPoint) -> list[str]:
    if not point.target or point.threshold is None:
        return []
    target = f"The target of missing at most {100 * point.target:g}%"
    verdict = f"{target} is met, with 95% confidence."
    if point.parts_needed:
        verdict = (
            f"{target} is not shown to be met. That would take "
            f"{counted(point.parts_needed, 'more defective part')}, with no further miss."
        )
    return [f"{verdict} A photo is rejected when its defect score reaches {point.threshold:.3g}."]
