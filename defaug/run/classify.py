"""Train the recipe's classifier on an expanded set."""

from functools import reduce

from defaug.interfaces.classifier import Classifier
from defaug.interfaces.models import ClassifierModel, Lesson
from defaug.run.derive import keeping_defects
from defaug.run.fits import Job
from defaug.run.plan import Plan
from defaug.samples.batch import Batch
from defaug.samples.images import Images


def classifier_job(plan: Plan, classifier: Classifier, images: Images) -> Job[ClassifierModel]:
    transforms = []
    with plan.runtime.seeded(plan.seed("online")):
        for augmenter in plan.recipe.online:
            if transform := augmenter.build(images.spec):
                transforms.append(transform)
            else:
                images = images.with_rows(
                    [*images.rows, *images.take(augmenter.choose(images)).rows]
                )

    def in_turn(batch: Batch) -> Batch:
        return reduce(lambda result, transform: transform(result), transforms, batch)

    online = keeping_defects(in_turn) if transforms else in_turn
    lesson = Lesson(images, plan.sides.val, online, bool(transforms))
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
