"""The classifier and its preprocessing as one ONNX file."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.export import Dim

from defaug.deploy.models import as_seen, load_classifier, seen_size
from defaug.deploy.predict import MOST_OFF_SCALE
from defaug.errors import DefaugError, InputError
from defaug.formats.decode import read_photo
from defaug.formats.manifest import SYNTHETIC_MARK
from defaug.formats.photo import Photo
from defaug.formats.table import read_table
from defaug.interfaces.models import ClassifierModel
from defaug.run.folder import RunFolder
from defaug.run.operating import decide
from defaug.run.record import FORMAT, RunRecord
from defaug.runtime.device import Runtime
from defaug.samples.pixels import Array, match_channels, resize

CHECKED_PHOTOS = 24
TOLERANCE = 5e-3


class Pipeline(nn.Module):
    """(N, H, W, C) stored pixels of any size, grey or RGB, to scores and a class index."""

    def __init__(self, model: ClassifierModel, record: RunRecord) -> None:
        super().__init__()
        self.model, self.spec, self.good = model, record.spec, record.good
        self.threshold = record.threshold

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        size = seen_size(self.model, self.spec, *image.shape[1:3])
        pixels = resize(image.float().permute(0, 3, 1, 2), size)
        pixels = torch.cat([pixels] * 3, dim=1).index_select(1, torch.arange(3))  # grey or RGB
        white = 255 if self.spec.depth == 8 else self.spec.white
        logits = self.model(match_channels((pixels / white).clamp(max=1), self.spec.channels))
        scores = logits.softmax(1)
        labels = decide(scores, self.good, self.threshold)
        # A graph cannot raise, so a photo on another scale gets an index past the last class.
        is_off_scale = (pixels > white).float().mean((1, 2, 3)) > MOST_OFF_SCALE
        return scores, torch.where(is_off_scale, scores.shape[1], labels)


def export_onnx(run: RunFolder, path: Path) -> float:
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: the file's name must end in .onnx.")
    record = run.record
    pipeline = Pipeline(load_classifier(run, Runtime.choose("cpu")), record).eval()
    example = torch.zeros(
        2, 97, 101, 3, dtype=torch.uint8 if record.spec.depth == 8 else torch.uint16
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            pipeline,
            (example,),
            input_names=["image"],
            output_names=["scores", "label"],
            dynamic_shapes=(dict.fromkeys(range(4), Dim.DYNAMIC),),
            dynamo=True,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    facts = {
        "format": FORMAT,
        "classes": record.classes,
        "good": record.good,
        "threshold": pipeline.threshold,
        "crop": run.recipe.data.crop,
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in facts.items()})
    content = program.model_proto.SerializeToString()
    difference = _difference(onnxruntime.InferenceSession(content), pipeline, run)
    if not difference <= TOLERANCE:
        raise DefaugError(
            f"{path} was not written: its scores differ from torch's by {difference:.2g}, "
            f"and {TOLERANCE} is allowed."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_name(f".{path.name}.unfinished")).write_bytes(content)
    draft.replace(path)
    return difference


def _difference(session: onnxruntime.InferenceSession, pipeline: Pipeline, run: RunFolder) -> float:
    """Against the path that `predict` takes, not against the module that was exported."""
    spec, differences = pipeline.spec, []
    for pixels in islice(_real_photos(run), CHECKED_PHOTOS):
        with torch.inference_mode():
            expected = pipeline.model(as_seen(pipeline.model, spec, pixels)).softmax(1)
        scores, _ = session.run(None, {"image": pixels.transpose(1, 2, 0)[None]})
        differences.append(np.abs(scores - expected.numpy()).max())
    if not differences:
        raise InputError(f"{run.folder}: none of its photos can be read to check the export.")
    return float(np.max(differences))


def _real_photos(run: RunFolder) -> Iterator[Array]:
    """The source photos where they still exist, then the run's own copies."""
    for table in ("split.csv", "dataset/manifest.csv"):
        photos = read_table(run.folder / table).photos
        real = [photo.path for photo in photos if SYNTHETIC_MARK not in photo.path.name]
        for path in real[:: max(1, len(real) // CHECKED_PHOTOS)]:
            with suppress(InputError):
                pixels = read_photo(Photo(path, ""))[0]
                if 8 * pixels.itemsize == run.record.spec.depth:
                    yield pixels
