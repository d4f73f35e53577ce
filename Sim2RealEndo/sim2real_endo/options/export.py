from dataclasses import dataclass

from sim2real_endo.options.model import ModelOptions


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """Writes `model.onnx`, and `model.json` to say how to feed it."""
