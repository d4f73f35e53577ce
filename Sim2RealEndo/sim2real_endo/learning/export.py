"""`export`: a model as one ONNX file, written only if ONNX Runtime gives PyTorch's output."""

import contextlib
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from sim2real_endo.errors import UserError
from sim2real_endo.learning.inference import Predictor, load_model
from sim2real_endo.options.export import ExportOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json

ONNX_FILE = "model.onnx"
DESCRIPTION = "model.json"
_TOLERANCE = 1e-3
_OUTPUTS = {
    "depth": (
        "depth",
        "(n, 1, size, size): z along the optical axis, right on real frames only up to a scale, "
        "unless the model has a calibration",
    ),
    "instruments": ("probability", "(n, 1, size, size): above 0.5 is instrument"),
    "translation": ("translated", "(n, 3, size, size): RGB in [0, 1]"),
}


def export(options: ExportOptions, progress: Progress = SILENT) -> dict[str, Any]:
    model = load_model(options.model, "cpu", options.weights)
    predictor = model.predictor.to(memory_format=torch.contiguous_format)
    name, meaning = _OUTPUTS[model.task]
    images = torch.rand(3, 3, model.size, model.size, generator=torch.Generator().manual_seed(0))
    with staged_folder(options.out, overwrite=options.overwrite, marker=DESCRIPTION) as folder, torch.no_grad():
        progress.stage("Writing ONNX")
        _write_onnx(predictor, images[:2], name, folder / ONNX_FILE)
        progress.stage("Checking it against PyTorch")
        difference = _relative_difference(folder / ONNX_FILE, images, predictor(images).numpy())
        if not difference <= _TOLERANCE:
            raise UserError(
                f"The ONNX model's output differs from PyTorch's by {difference:.2%}, so it was not written. "
                "Update torch, onnxscript and onnxruntime, and try again."
            )
        description = {
            "format_version": 1,
            "model": model.identity,
            "size": model.size,
            "input": {
                "image": "float32 (n, 3, size, size): RGB in [0, 1]. Scale the box around the lens area to fit, "
                "keeping its shape; centre it; and set all outside the lens to 0."
            },
            "output": {name: f"float32 {meaning}"},
            "relative_difference_from_pytorch": difference,
        }
        write_json(folder / DESCRIPTION, description)
    return {
        "summary": f"Wrote {ONNX_FILE}, whose output is within {difference:.1e} of PyTorch's.",
        "out": str(options.out),
        "relative_difference": difference,
    }


def _write_onnx(predictor: Predictor, example: Tensor, output_name: str, path: Path) -> None:
    if torch.__version__ < "2.6":
        raise UserError(f"Export needs PyTorch 2.6 or later, not {torch.__version__}. Update it, or export elsewhere.")
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        program = torch.onnx.export(
            predictor,
            (example,),
            input_names=["image"],
            output_names=[output_name],
            dynamic_shapes=({0: torch.export.Dim("n", max=4096)},),
            dynamo=True,
            verbose=False,
        )
    assert program
    exported = program.model_proto
    for node in exported.graph.node:
        node.ClearField("metadata_props")  # Stack traces, whose paths hold the user's name.
    onnx.save(exported, path)


def _relative_difference(path: Path, images: Tensor, expected: np.ndarray) -> float:
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    (output,) = session.run(None, {"image": images.numpy()})
    return float(np.abs(output - expected).max() / max(1.0, np.abs(expected).max()))
