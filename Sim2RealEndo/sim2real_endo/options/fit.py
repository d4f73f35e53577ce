from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import OutputOptions, option
from sim2real_endo.options.frames import FrameOptions


@dataclass(frozen=True, kw_only=True)
class FitOptions(FrameOptions, OutputOptions):
    input: Path = option(help="A video or frames from one kind of scope.", positional=True, advanced=False)
    colon: Path | None = option(
        None, help="A folder that `segment` wrote, in which to try each look.", advanced=False, metavar="COLON"
    )
    scene: Literal["colon", "laparoscopy"] = option("colon", help="What the frames show.", advanced=False)
    calibration: Path | None = option(
        None,
        help="The scope's lens, in any file that `render` takes. Frames alone do not give the field of view.",
        label="Lens calibration",
        metavar="FILE",
    )
    lens: Literal["pinhole", "fisheye"] | None = option(None, help="The kind of lens, if you have no calibration.")
    field_of_view: float | None = option(
        None,
        help="Degrees across the width of the lens area, from the scope's data sheet. Default: as `render` has it.",
        minimum=10,
        maximum=160,
        metavar="DEGREES",
    )
    checkerboard: Path | None = option(
        None,
        help="A video or pictures of a checkerboard through the same scope, from which to measure the lens.",
        metavar="PATH",
    )
    views: int = option(64, help="How many views to simulate of each look that is tried.", minimum=8, maximum=2000)

    def check(self) -> None:
        super().check()
        if self.scene == "colon" and not self.colon:
            raise UserError("Give --colon a folder that `segment` wrote, or choose --scene laparoscopy.")
        if self.calibration and (self.lens or self.field_of_view):
            raise UserError("--calibration gives the lens, so leave out --lens and --field-of-view.")
        if self.checkerboard and (self.calibration or self.lens or self.field_of_view):
            raise UserError("--checkerboard gives the lens, so leave out --calibration, --lens and --field-of-view.")
