from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.options.base import option
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.model import ModelOptions


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(FrameOptions, ModelOptions):
    input: Path = option(help="A video or frames from the one scope.", positional=True, advanced=False)
    distances: Path | None = option(
        None,
        help="A CSV with a row for each known distance, and the columns frame, x, y and distance_mm. "
        "Without it, the frames' own depth maps are used.",
        advanced=False,
        metavar="FILE",
    )
    calibration: Path | None = option(
        None,
        help="The scope's lens, in any file that `render` takes. Distances away from the picture's middle need it.",
        label="Lens calibration",
        metavar="FILE",
    )
