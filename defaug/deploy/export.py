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
from torch.export import Dim

from defaug.defects import Array
from defaug.deploy.models import load_inspector
from defaug.errors import DefaugError, InputError
from defaug.formats.decode import read_pixels
from defaug.formats.names import SYNTHETIC_MARK
from defaug.formats.table import table_rows
from defaug.measure.inspector import Inspector
from defaug.runs.files import refuse_to_replace, replacing
from defaug.runs.folder import RunFolder
from defaug.runs.record import FORMAT
from defaug.runtime.device import Runtime

CHECKED_PHOTOS = 24
TOLERANCE = 5e-3


def export_onnx(run: RunFolder, path: Path, overwrite: bool) -> float:
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: the file's name must end in .onnx.")
    refuse_to_replace(path, overwrite)
    record, pipeline = run.record, load_inspector(run, Runtime.choose("cpu"))
    pipeline.to(memory_format=torch.contiguous_format)
    side = 3 * (pipeline.framing.tile or 0)
    example = torch.zeros(
        2,
        side + 97,
        2 * side + 101,
        3,
        dtype=torch.uint8 if record.spec.depth == 8 else torch.uint16,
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
        "crop": pipeline.framing.tile,
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in facts.items()})
    content = program.model_proto.SerializeToString()
    difference = _difference(onnxruntime.InferenceSession(content), pipeline, run)
    if not difference <= TOLERANCE:
        raise DefaugError(
            f"{path} was not written: its scores differ from torch's by {difference:.2g}, "
            f"and {TOLERANCE} is allowed."
        )
    with replacing(path) as draft:
        draft.write_bytes(content)
    return difference


def _difference(
    session: onnxruntime.InferenceSession, pipeline: Inspector, run: RunFolder
) -> float:
    """Against the path that `predict` takes, not against the module that was exported."""
    differences = []
    for pixels in islice(_real_photos(run), CHECKED_PHOTOS):
        expected = pipeline.scores([list(pipeline.framing.views(pixels))])
        scores, _ = session.run(None, {"image": pixels.transpose(1, 2, 0)[None]})
        differences.append(np.abs(scores - expected.numpy()).max())
    if not differences:
        raise InputError(f"{run.folder}: none of its photos can be read to check the export.")
    return float(np.max(differences))


def _real_photos(run: RunFolder) -> Iterator[Array]:
    """The source photos where they still exist, then the run's own copies."""
    for table in (run.folder / "split.csv", run.folder / "dataset" / "manifest.csv"):
        names = (row["image"] for _, row in table_rows(table))
        real = [table.parent / name for name in names if SYNTHETIC_MARK not in name]
        for path in real[:: max(1, len(real) // CHECKED_PHOTOS)]:
            with suppress(InputError):
                pixels = read_pixels(path)[0]
                if 8 * pixels.itemsize == run.record.spec.depth:
                    yield pixels
