"""Run every recipe of a study on the same splits, with paired seeds."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

from defaug.data.write import safe_name
from defaug.documents import write_json
from defaug.errors import InputError
from defaug.hashing import digest
from defaug.recipe.model import Recipe
from defaug.report.run_page import evidence_sections
from defaug.report.study_page import write_study_report
from defaug.run.estimate import announce, training_seconds
from defaug.run.execute import Outcome, execute
from defaug.run.hand_out import fit_ahead
from defaug.run.output import produce
from defaug.run.plan import Plan, prepare
from defaug.run.record import REPORT, RESULTS
from defaug.runtime.progress import say
from defaug.study.design import Claim, Study
from defaug.study.record import Arm, Difference, StudyRecord
from defaug.study.statistics import Answers, macro_f1, paired_gain
from defaug.workflow.run import describe, record_of, write_run
from defaug.workflow.study_result import StudyResult

BEST_RECIPE = "best.yaml"


def run_study(
    study: Study,
    out: Path | None,
    overwrite: bool,
    scheduler: str | None,
    *,
    choosing: bool = False,
) -> StudyResult:
    """With `choosing`, validation photos are scored, and the test photos are never looked at."""
    if study.repeats < 1:
        raise InputError(f"repeats: must be at least 1, not {study.repeats}.")
    reference = next(iter(study.recipes.values()))
    recipes = {name: _aligned(recipe, reference) for name, recipe in study.recipes.items()}
    rounds = [
        {
            name: _plan(name, recipe, reference.seed + repeat, choosing)
            for name, recipe in recipes.items()
            if recipe.classifier or not repeat
        }
        for repeat in range(study.repeats)
    ]
    plans = [plan for plans in rounds for plan in plans.values()]
    key = digest(list(recipes), [plan.key for plan in plans], study.claims, choosing)
    out = out or Path("runs", f"{'sweep' if choosing else 'study'}-{key[:6]}")

    def work(folder: Path) -> None:
        say(describe(plans[0]))
        if any(recipe.estimate for recipe in recipes.values()):
            say(announce(training_seconds(plans)))
        fit_ahead(plans, scheduler)
        _conduct(replace(study, recipes=recipes), rounds, folder, choosing)

    produce(out, "a study", key, work, overwrite=overwrite, inputs=plans[0].sides.photos.paths)
    return StudyResult(out)


def _aligned(recipe: Recipe, reference: Recipe) -> Recipe:
    """A recipe keeps its own working size, if it has one. The photos and the split are shared."""
    size = recipe.data.size or (None if recipe.adviser else reference.data.size)
    data = reference.data.replace(size=size)
    return recipe.replace(data=data, split=reference.split, seed=reference.seed)


def _plan(name: str, recipe: Recipe, seed: int, choosing: bool) -> Plan:
    changes: dict[str, object] = {}
    if seed != recipe.seed:
        # Later repeats serve the verdict alone, and make other images than those struck out.
        changes = {"seed": seed, "metrics": [], "reject": None}
    try:
        plan = prepare(recipe.replace(**changes))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if choosing:
        plan = replace(plan, sides=replace(plan.sides, test=plan.sides.val))
    if recipe.classifier and not len(plan.sides.test):
        advice = plan.sides.more("val" if choosing else "test")
        raise InputError(f"no part is left to score on. {advice}")
    return plan


def _conduct(study: Study, rounds: list[dict[str, Plan]], folder: Path, choosing: bool) -> None:
    answers: dict[str, list[Answers]] = {name: [] for name in study.recipes}
    first: dict[str, Outcome] = {}
    pages = {}
    for repeat, plans in enumerate(rounds):
        for name, plan in plans.items():
            say(f"{name}, repeat {repeat + 1} of {len(rounds)}")
            outcome = execute(plan)
            if (probabilities := outcome.probabilities) is not None:
                test = plan.sides.test
                parts = [row.group for row in test.rows]
                answers[name].append(
                    Answers(parts, test.labels.numpy(), probabilities.argmax(1).numpy())
                )
            if not repeat:
                first[name] = outcome
                if not choosing:
                    (place := folder / "runs" / safe_name(name)).mkdir(parents=True)
                    pages[name] = write_run(outcome, place)
            if outcome.classifier:
                outcome.classifier.release()

    record = _record(study, first, answers, choosing)
    if choosing and record.best:
        best = study.recipes[record.best]
        best = first[record.best].plan.recipe if best.adviser else best
        (folder / BEST_RECIPE).write_text(best.to_yaml(), "utf-8")
    leading = record.differences[0].recipe if record.differences else record.reference
    shown = record.best if choosing and record.best else leading
    sections = pages.get(shown) or evidence_sections(first[shown], record_of(first[shown]))
    write_study_report(record, shown, sections, folder / REPORT)
    write_json(folder / RESULTS, record.model_dump(mode="json"))


def _record(
    study: Study, first: dict[str, Outcome], answers: dict[str, list[Answers]], choosing: bool
) -> StudyRecord:
    reference, *others = study.recipes
    claims = {(claim.recipe, claim.against): claim for claim in study.claims}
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
            macro_f1=[macro_f1(repeat) for repeat in answers[name]],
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
    return StudyRecord(
        title=study.title,
        scored_on="val" if choosing else "test",
        repeats=study.repeats,
        reference=reference,
        verdicts={d.recipe: d.verdict for d in differences if d.against == reference},
        differences=differences,
        best=max(means, key=means.__getitem__, default=None),
        arms=arms,
        sides={side: counts for side, counts in sides.items() if side != "test" or not choosing},
        scored_parts=len({p for repeats in answers.values() for a in repeats for p in a.parts}),
        notes=list(dict.fromkeys(note for run in runs.values() for note in run.notes)),
        versions=runs[reference].versions,
    )
