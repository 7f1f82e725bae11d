"""Expand a few defect photos, train a classifier, and learn whether the new images helped."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from defaug.data.options import Data, Split
from defaug.errors import DefaugError, InputError, TrainingError, suggest
from defaug.hooks import hookimpl
from defaug.interfaces.augmenter import Augmenter, Transform
from defaug.interfaces.classifier import Classifier
from defaug.interfaces.component import Component, Setup
from defaug.interfaces.generator import Generator
from defaug.interfaces.metric import Metric, Need, Score
from defaug.options import LocalPath, Options
from defaug.runs.study_record import Claim, Evaluation
from defaug.samples.spec import ImageSpec
from defaug.workflow.api import Adviser, Recipe, Result
from defaug.workflow.design import Study

if TYPE_CHECKING:
    from defaug.data.load import load_images as load_images
    from defaug.defects import Defect as Defect
    from defaug.defects import Defects as Defects
    from defaug.interfaces.editor import EditorModel as EditorModel
    from defaug.interfaces.evidence import Evidence as Evidence
    from defaug.interfaces.models import ClassifierModel as ClassifierModel
    from defaug.interfaces.models import Findings as Findings
    from defaug.interfaces.models import GeneratorModel as GeneratorModel
    from defaug.interfaces.models import Lesson as Lesson
    from defaug.measure.score import score as score
    from defaug.measure.statistics import macro_f1 as macro_f1
    from defaug.runtime.context import Context as Context
    from defaug.runtime.device import Runtime as Runtime
    from defaug.samples.batch import Batch as Batch
    from defaug.samples.canvas import Canvas as Canvas
    from defaug.samples.images import Images as Images
    from defaug.samples.sample import Sample as Sample
    from defaug.workflow.compare import compare as compare
    from defaug.workflow.study_result import StudyResult as StudyResult
    from defaug.workflow.sweep import sweep as sweep
    from defaug.workflow.synthesizer import Synthesizer as Synthesizer

# These need torch, which takes seconds to import, so they load on first use.
_LAZY = {
    "Batch": "samples.batch",
    "ClassifierModel": "interfaces.models",
    "Canvas": "samples.canvas",
    "EditorModel": "interfaces.editor",
    "Context": "runtime.context",
    "Defect": "defects",
    "Defects": "defects",
    "Findings": "interfaces.models",
    "Sample": "samples.sample",
    "macro_f1": "measure.statistics",
    "Evidence": "interfaces.evidence",
    "GeneratorModel": "interfaces.models",
    "Images": "samples.images",
    "Lesson": "interfaces.models",
    "Runtime": "runtime.device",
    "StudyResult": "workflow.study_result",
    "Synthesizer": "workflow.synthesizer",
    "compare": "workflow.compare",
    "load_images": "data.load",
    "score": "measure.score",
    "sweep": "workflow.sweep",
}

__all__ = [
    "Adviser",
    "Augmenter",
    "Claim",
    "Classifier",
    "Component",
    "Data",
    "DefaugError",
    "Evaluation",
    "Generator",
    "ImageSpec",
    "InputError",
    "LocalPath",
    "Metric",
    "Need",
    "Options",
    "Recipe",
    "Result",
    "Score",
    "Setup",
    "Split",
    "Study",
    "TrainingError",
    "Transform",
    "hookimpl",
    "suggest",
    *_LAZY,
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'defaug' has no attribute '{name}'")
        return getattr(import_module(f"defaug.{_LAZY[name]}"), name)
