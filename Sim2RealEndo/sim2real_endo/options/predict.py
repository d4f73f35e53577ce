from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.options.base import option
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.model import ModelOptions
from sim2real_endo.options.refine import RefineOptions


@dataclass(frozen=True, kw_only=True)
class PredictOptions(RefineOptions, FrameOptions, ModelOptions):
    input: Path = option(help="A video, a folder of frames or a dataset.", positional=True, advanced=False)
    overlays: bool = option(True, help="Also write each prediction drawn over its frame.")
    video: bool = option(True, help="Also write those overlays as one video.")
