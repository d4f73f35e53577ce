"""How real frames and their labels are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import Options, OutputOptions, option


@dataclass(frozen=True, kw_only=True)
class FrameOptions(Options):
    """Mixed into the options of every command that reads frames."""

    crop: tuple[int, int, int, int] | None = option(
        None,
        help="Use this rectangle of each real frame instead of looking for the lens area: left, top, width and "
        "height in pixels.",
        minimum=0,
    )
    find_lens: bool = option(True, help="Find the lens area of real frames and blank everything outside it.")
    erase_text: bool = option(True, help="Paint over lines of burnt-in text that lie on the picture itself.")
    salvage: bool = option(False, help="Use what is left of a truncated video instead of refusing it.")
    group_by: Literal["auto", "folder", "top-folder"] = option(
        "auto",
        help="Which image files belong to one patient or video: those that share a folder and the start of their "
        "name (auto), a folder, or a first-level folder.",
    )
    mask_values: tuple[int, ...] | None = option(
        None, help="The grey values or palette indices that mean instrument. By default, all but 0.", minimum=0
    )
    depth_unit_mm: float | None = option(
        None,
        help="Millimetres per stored value in a plain depth/ folder, such as 0.0015259 where 65535 is 100 mm.",
        label="Depth unit (mm)",
        minimum=1e-9,
    )
    depth_kind: Literal["relative", "affine"] | None = option(
        None,
        help="For a depth/ folder with no unit, where larger is farther: proportional to depth (relative), or with "
        "an unknown offset too, as after scaling each frame from its minimum to its maximum (affine).",
    )
    depth_ignore_from: float | None = option(
        None, help="Stored depth values from this one up mean no depth, such as 65535.", minimum=0
    )

    def check(self) -> None:
        super().check()
        if self.crop and min(self.crop[2:]) < 8:
            raise UserError("--crop takes left, top, width and height. The last two must be at least 8 pixels.")
        if self.depth_unit_mm and self.depth_kind:
            raise UserError(f"Depth that is {self.depth_kind} has no unit. Give --depth-unit-mm or --depth-kind.")


@dataclass(frozen=True, kw_only=True)
class InspectOptions(FrameOptions, OutputOptions):
    input: Path = option(
        help="A video, an image, a sequence file or a folder.", positional=True, advanced=False, metavar="INPUT"
    )
