"""Train the recipe's classifier on an expanded set."""

from dataclasses import dataclass
from functools import cache, reduce

from defaug.interfaces.models import ClassifierModel, Lesson
from defaug.plan.jobs import MODEL, Fitted, Job, restore
from defaug.plan.plan import Plan
from defaug.samples.batch import Batch
from defaug.samples.images import Images
from defaug.synthesize.draw import keeping_defects


def classifier_job(plan: Plan, images: Images) -> Job[ClassifierModel]:
    classifier, transforms = plan.recipe.classifier, []
    assert classifier
    with plan.runtime.seeded(plan.seed("online")):
        for augmenter in plan.recipe.online:
            if transform := augmenter.build(images.spec):
                transforms.append(keeping_defects(transform))
            else:
                images = images.with_rows(
                    [*images.rows, *images.take(augmenter.choose(images)).rows]
                )

    def in_turn(batch: Batch) -> Batch:
        return reduce(lambda result, transform: transform(result), transforms, batch)

    lesson = Lesson(images, plan.sides.val, in_turn, bool(transforms))
    return Job(
        plan.key_of(
            classifier, images.key, images.part_numbers, plan.sides.val.key, *plan.recipe.online
        ),
        classifier.name,
        plan.seed("classifier"),
        plan.runtime,
        classifier,
        build=lambda: classifier.build(images.spec, len(images.classes)),
        train=lambda model, context: classifier.fit(model, lesson, context),
    )


@dataclass
class Trained:
    """The plan's classifier, in the cache. It is loaded only if something is not there yet."""

    plan: Plan
    images: Images

    def __post_init__(self) -> None:
        job, images = classifier_job(self.plan, self.images), self.images
        self.fitted = Fitted(job.result(), job.label, images.sources)
        self.model = cache(self._load)

    def _load(self) -> ClassifierModel:
        classifier, spec, count = (
            self.plan.recipe.classifier,
            self.images.spec,
            len(self.images.classes),
        )
        assert classifier
        runtime = self.plan.runtime
        model = restore(
            lambda: classifier.rebuild(spec, count), self.fitted.folder / MODEL, runtime
        )
        runtime.arrange(model)
        return model
