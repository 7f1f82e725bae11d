"""The one training loop that classifiers get by default."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn

from defaug.interfaces.loop import Loop
from defaug.interfaces.models import ClassifierModel, Lesson
from defaug.runtime.context import Context, State
from defaug.samples.batch import Batch
from defaug.samples.images import Images

VALIDATIONS = 10
SETTLING_BATCHES = 20


class _Best(nn.Module):
    """The best weights so far. A module, so that checkpoints hold it too."""

    loss: Tensor

    def __init__(self, model: ClassifierModel) -> None:
        super().__init__()
        self.model = copy.deepcopy(model)
        self.register_buffer("loss", torch.tensor(1e30))

    def offer(self, model: ClassifierModel, loss: Tensor) -> None:
        if loss <= self.loss:
            self.loss.copy_(loss)
            self.model.load_state_dict(model.state_dict())


def train_classifier(
    options: Loop, model: ClassifierModel, lesson: Lesson, context: Context
) -> None:
    steps = options.steps
    if options.epochs:
        steps = options.epochs * math.ceil(len(lesson.train) / options.batch_size)
    feed = lesson.train.feed(context.device)
    context.runtime.arrange(model)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=options.weight_decay, fused=True)
    may_keep_best = options.keep == "best" or options.minutes
    best = _Best(model) if may_keep_best and len(lesson.validation) else None
    state: State = {"model": model, "optimizer": optimizer, **({"best": best} if best else {})}

    def draw() -> Batch:
        return lesson.transform(feed.draw(options.batch_size, balanced=options.balanced))

    for step in context.steps(steps, state):
        model.train()
        scale = _cosine(step, steps) if options.schedule == "cosine" else 1.0
        optimizer.param_groups[0]["lr"] = options.learning_rate * scale
        batch = draw()
        with context.autocast():
            logits = model(batch.pixels)
        loss = cross_entropy(logits.float(), batch.labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        context.log(loss=loss, accuracy=(logits.argmax(1) == batch.labels).float().mean())
        if context.milestone():
            # Batch norm's running averages lag behind the weights, badly so in a short fit.
            with context.autocast():
                update_bn((draw().pixels for _ in range(SETTLING_BATCHES)), model)
        if context.milestone(VALIDATIONS) and len(lesson.validation):
            held_loss, accuracy = _validate(model, lesson.validation)
            context.record(validation_loss=held_loss, validation_accuracy=accuracy)
            if best:
                best.offer(model, held_loss)
    # A fit that was cut short never reached the low learning rate that settles its last weights.
    if best and (options.keep == "best" or context.stopped):
        model.load_state_dict(best.model.state_dict())


def _cosine(step: int, steps: int) -> float:
    warm_up = min(1.0, (step + 1) / (0.1 * steps))
    return warm_up * (1 + math.cos(math.pi * step / steps)) / 2


def _validate(model: ClassifierModel, images: Images) -> tuple[Tensor, Tensor]:
    """Loss and accuracy. The loss weighs classes equally, or a large good class would rule it."""
    logits, labels = model.logits(images), images.labels
    weights = 1 / labels.bincount(minlength=logits.shape[1]).clamp(min=1)
    return cross_entropy(logits, labels, weights), (logits.argmax(1) == labels).float().mean()
