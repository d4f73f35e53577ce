"""Which frames to turn into a surface, and with what depth, lens and poses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import Options, OutputOptions, option
from sim2real_endo.options.frames import FrameOptions


@dataclass(frozen=True, kw_only=True)
class SurfaceOptions(Options):
    calibration: Path | None = option(
        None,
        help="The lens that took the frames, in any file that `render` takes. Default: a dataset's own; for other "
        "frames a 120-degree fisheye is assumed, and the shape is only as right as that guess.",
        metavar="FILE",
    )
    lens: Literal["pinhole", "fisheye"] | None = option(None, help="The kind of lens, if you have no calibration.")
    field_of_view: float | None = option(
        None,
        help="Degrees across the width of the lens area, if you have no calibration.",
        minimum=10,
        maximum=160,
        metavar="DEGREES",
    )
    estimate_poses: bool = option(False, help="Track the camera even if the frames come with poses.")
    detail: float | None = option(
        None,
        help="A voxel is the median distance to the wall divided by this. Default: 25; 50 for a short clip.",
        minimum=5,
        maximum=100,
    )

    def check(self) -> None:
        super().check()
        if self.calibration and (self.lens or self.field_of_view):
            raise UserError("--calibration gives the lens, so leave out --lens and --field-of-view.")


@dataclass(frozen=True, kw_only=True)
class ReconstructOptions(SurfaceOptions, FrameOptions, OutputOptions):
    input: Path = option(
        help="A folder of depth that `predict` wrote, or frames that have depth of their own, such as a dataset.",
        positional=True,
        advanced=False,
        metavar="INPUT",
    )
    depth: Path | None = option(
        None, help="Take depth from this predictions folder, and the frames from INPUT.", metavar="DIR"
    )
    poses: Path | None = option(
        None, help="The camera's poses in mm, a line for each frame, as in a dataset's poses.txt.", metavar="FILE"
    )
    frame: int | None = option(
        None, help="Make the surface of this one frame, counted from 0, instead of fusing.", minimum=0, advanced=False
    )
    frame_range: tuple[int, int] | None = option(
        None, help="Fuse only these frames: the first and the last, counted from 0.", minimum=0, advanced=False
    )

    def check(self) -> None:
        super().check()
        if self.frame is not None and self.frame_range:
            raise UserError("Give --frame for one frame or --frame-range for a clip, not both.")
        if self.frame_range and self.frame_range[0] > self.frame_range[1]:
            raise UserError("--frame-range takes the first frame and then the last. Swap the two.")
        if self.poses and self.estimate_poses:
            raise UserError("--poses gives the poses, so leave out --estimate-poses.")
