"""Run every recipe of a study on the same splits, with paired seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from defaug.documents import write_json
from defaug.errors import InputError
from defaug.formats.names import safe_name
from defaug.formats.photo import GUESSED
from defaug.hashing import digest
from defaug.measure.execute import Outcome, execute
from defaug.measure.statistics import Answers, f1_of, paired_gain
from defaug.plan.plan import Plan
from defaug.recipe.model import RecipeValue
from defaug.report.run_page import evidence_sections
from defaug.report.study_page import write_study_report
from defaug.runs.output import produce
from defaug.runs.record import REPORT, RESULTS
from defaug.runs.study_record import Arm, Claim, Difference, StudyRecord
from defaug.runtime.progress import say
from defaug.train.elsewhere import fit_ahead
from defaug.train.estimate import announce, training_seconds
from defaug.workflow.rounds import aligned, plan_rounds
from defaug.workflow.run import describe, record_of, write_run
from defaug.workflow.study_result import StudyResult

BEST_RECIPE = "best.yaml"
MOST_REPEATS = 1000


def run_study(
    recipes: Mapping[str, RecipeValue],
    title: str,
    claims: Sequence[Claim],
    repeats: int,
    out: Path | None,
    overwrite: bool,
    scheduler: str | None,
    *,
    choosing: bool = False,
) -> StudyResult:
    """With `choosing`, validation photos are scored, and the test photos are never looked at."""
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"repeats: must be at least 1 and at most {MOST_REPEATS}, not {repeats}.")
    recipes = aligned(recipes)
    rounds = plan_rounds(recipes, repeats, choosing)
    plans = [plan for plans in rounds for plan in plans.values()]
    key = digest(list(recipes), [plan.key for plan in plans], claims, choosing)
    out = out or Path("runs", f"{'sweep' if choosing else 'study'}-{key[:6]}")

    def work(folder: Path) -> None:
        say(describe(plans[0]))
        if any(recipe.estimate for recipe in recipes.values()):
            say(announce(training_seconds(plans)))
        fit_ahead(plans, scheduler)
        _conduct(recipes, title, claims, rounds, folder, choosing)

    inputs = {path for plan in rounds[0].values() for path in plan.inputs}
    produce(out, "a study", key, work, overwrite=overwrite, inputs=inputs)
    return StudyResult(out)


def _conduct(
    recipes: Mapping[str, RecipeValue],
    title: str,
    claims: Sequence[Claim],
    rounds: list[dict[str, Plan]],
    folder: Path,
    choosing: bool,
) -> None:
    answers: dict[str, list[Answers]] = {name: [] for name in recipes}
    first: dict[str, Outcome] = {}
    pages = {}
    for repeat, plans in enumerate(rounds):
        for name, plan in plans.items():
            say(f"{name}, repeat {repeat + 1} of {len(rounds)}")
            outcome = execute(plan)
            if outcome.judged:
                answers[name].append(outcome.judged.answers)
            if not repeat:
                first[name] = outcome
                if not choosing:
                    (place := folder / "runs" / safe_name(name)).mkdir(parents=True)
                    pages[name] = write_run(outcome, place)
            if outcome.classifier:
                outcome.classifier.model.cache_clear()

    record = _record(title, claims, len(rounds), first, answers, choosing)
    if choosing and record.best:
        best = recipes[record.best]
        best = first[record.best].plan.recipe.replace(split=best.split) if best.adviser else best
        (folder / BEST_RECIPE).write_text(best.to_yaml(), "utf-8")
    leading = record.differences[0].recipe if record.differences else record.reference
    shown = record.best if choosing and record.best else leading
    sections = pages.get(shown) or evidence_sections(first[shown], record_of(first[shown]))
    write_study_report(record, shown, sections, folder / REPORT)
    write_json(folder / RESULTS, record.model_dump(mode="json"))


def _record(
    title: str,
    stated: Sequence[Claim],
    repeats: int,
    first: dict[str, Outcome],
    answers: dict[str, list[Answers]],
    choosing: bool,
) -> StudyRecord:
    reference, *others = first
    claims = {(claim.recipe, claim.against): claim for claim in stated}
    for name in others:
        claims.setdefault((name, reference), Claim(name, reference))
    differences = []
    for (name, against), claim in claims.items():
        # A sweep chooses by these same photos, so a verdict on them would flatter the winner.
        if answers[name] and answers[against] and not choosing:
            gain, interval, verdict = paired_gain(answers[name], answers[against])
            pair = {"recipe": name, "against": against, "claim": claim.text}
            differences.append(Difference(**pair, gain=gain, interval=interval, verdict=verdict))
    runs = {name: record_of(outcome) for name, outcome in first.items()}
    arms = {
        name: Arm(
            macro_f1=[f1_of(repeat) for repeat in answers[name]],
            metrics=run.metrics,
            classifier=run.classifier.fit if run.classifier else None,
            seconds=run.seconds,
            folder=None if choosing else f"runs/{safe_name(name)}",
            recipe=first[name].plan.recipe.to_yaml(),
        )
        for name, run in runs.items()
    }
    means = {name: fmean(arm.macro_f1) for name, arm in arms.items() if arm.macro_f1}
    sides = runs[reference].sides
    parts = {part for each in answers.values() for repeat in each for part in repeat.parts}
    return StudyRecord(
        title=title,
        scored_on="val" if choosing else "test",
        repeats=repeats,
        reference=reference,
        verdicts={d.recipe: d.verdict for d in differences if d.against == reference},
        differences=differences,
        best=max(means, key=means.__getitem__, default=None),
        arms=arms,
        sides={side: counts for side, counts in sides.items() if side != "test" or not choosing},
        scored_parts=len(parts),
        parts_named=not any(part.startswith(GUESSED) for part in parts),
        notes=list(dict.fromkeys(note for run in runs.values() for note in run.notes)),
        versions=runs[reference].versions,
    )
