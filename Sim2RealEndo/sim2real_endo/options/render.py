"""What the virtual endoscope sees, and what is written of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import Options, OutputOptions, option

MAX_FRAMES = 1_000_000
MAX_SIDE_PX = 4096

SCENE_INSTRUMENTS: dict[str, tuple[str, ...]] = {
    "colon": (),
    "colon-tools": ("forceps", "snare", "needle"),
    "laparoscopy": ("grasper", "hook", "scissors", "clip-applier", "suction", "trocar"),
}


def _strength(what: str) -> float:
    return option(1.0, help=f"{what}: 0 is none, 1 is as the look has it.", minimum=0, maximum=4)


@dataclass(frozen=True, kw_only=True)
class SimulationOptions(Options):
    scene: Literal["colon", "colon-tools", "laparoscopy"] = option(
        "colon", help="The colon alone, the colon with instruments, or keyhole surgery (needs no CT).", advanced=False
    )
    preset: Literal["realistic", "paper"] = option(
        "realistic", help="A varied, textured look, or the depth paper's plain wall and brightness filter."
    )
    frames: int | None = option(
        None,
        help="How many frames to render. Default: 1,500; 2,000 with the paper preset; a recorded flight's own number.",
        minimum=1,
        maximum=MAX_FRAMES,
        advanced=False,
    )
    size: int = option(256, help="The width of a frame in pixels.", minimum=16, maximum=MAX_SIDE_PX, advanced=False)
    height: int | None = option(
        None, help="The height in pixels. Default: square, or the calibration's shape.", minimum=16, maximum=MAX_SIDE_PX
    )
    seed: int = option(0, help="Chooses the look, the path and the instruments.", minimum=0, advanced=False)

    path: Literal["flight", "scattered"] | None = option(
        None,
        help="A continuous flight, or independent views that each have their own look, which trains better. "
        "Default: a flight for the colon alone, scattered views for scenes with instruments.",
        advanced=False,
    )
    path_file: Path | None = option(
        None,
        help="Your own path: a Slicer curve (.mrk.json), keyframes or a recorded flight (.json), or a poses.txt.",
        metavar="FILE",
    )
    stretch_mm: tuple[float, float] | None = option(
        None, help="Keep to the colon between these two distances from the rectum.", minimum=0, metavar="MM"
    )
    wobble: float = option(1.0, help="How much the operator sways and rolls; 0 is not at all.", minimum=0, maximum=3)
    frames_per_look: int | None = option(
        None, help="Draw a new look after this many frames. Default: each scattered view; never in a flight.", minimum=1
    )

    lens: Literal["pinhole", "fisheye", "c3vd"] = option(
        "pinhole", help="An ideal pinhole, an equidistant fisheye, or the colonoscope of the C3VD data set."
    )
    field_of_view: float | None = option(
        None,
        help="Degrees across the width of a pinhole or fisheye. Default: 120; 75 for laparoscopy.",
        minimum=10,
        maximum=160,
        metavar="DEGREES",
    )
    calibration: Path | None = option(
        None,
        help="Your own lens, in place of --lens: JSON, OpenCV or ROS YAML, OpenCV XML, OCamCalib, or names and values.",
        metavar="FILE",
    )
    border: Literal["none", "round", "octagon"] | None = option(
        None,
        help="The shape of the picture's black surround. Default: a colonoscope's octagon; "
        "none for laparoscopy and the paper preset.",
    )

    look: Path | None = option(
        None, help="Your scope's lens, border, light and colour: the folder or file that `fit` wrote.", metavar="FILE"
    )
    exposure: float = option(0.0, help="Brighter or darker than the look has it, in stops.", minimum=-4, maximum=4)
    wetness: float = _strength("Highlights")
    vessels: float = _strength("Blood vessels")
    relief: float = _strength("Fine relief of the wall")
    residue: float = _strength("Residue in the colon; blood and smoke in laparoscopy")
    noise: float = _strength("Sensor noise")
    motion_blur: float = _strength("Motion blur")
    depth_of_field: float = _strength("Blur away from the plane of focus")
    polyps: int = option(
        0, help="How many polyps to add to the wall. They get their own masks.", minimum=0, maximum=500
    )

    instrument: Literal[
        "mixed", "forceps", "snare", "needle", "grasper", "hook", "scissors", "clip-applier", "suction", "trocar"
    ] = option("mixed", help="Show only this kind of instrument.")
    empty_share: float = option(1 / 3, help="The share of frames without an instrument.", minimum=0, maximum=1)

    def check(self) -> None:
        offered = ("mixed", *SCENE_INSTRUMENTS[self.scene])
        if self.instrument not in offered:
            scene = next(name for name, kinds in SCENE_INSTRUMENTS.items() if self.instrument in kinds)
            raise UserError(f"--instrument {self.instrument} belongs to --scene {scene}. Change one of the two.")
        if self.path_file and self.path == "scattered":
            raise UserError("--path-file gives the path, so it cannot be scattered too. Leave out one of the two.")
        if self.scene == "laparoscopy" and (self.path_file or self.polyps or self.stretch_mm):
            raise UserError("--path-file, --stretch-mm and --polyps need a colon. Drop them, or change --scene.")
        if self.stretch_mm and (self.path_file or self.stretch_mm[0] >= self.stretch_mm[1]):
            raise UserError("--stretch-mm takes a start and a greater end, and does not go with --path-file.")
        if self.look and (self.calibration or self.field_of_view or self.lens != "pinhole" or self.preset == "paper"):
            raise UserError("--look brings its own lens and light. Give `fit` the lens, and leave out --preset paper.")
        if self.calibration and self.lens != "pinhole":
            raise UserError("--calibration takes the place of --lens. Leave --lens out; the file names its model.")
        if self.field_of_view and (self.calibration or self.lens == "c3vd"):
            raise UserError("A calibrated lens has its own field of view. Leave out --field-of-view.")

    @property
    def scattered(self) -> bool:
        return self.path == "scattered" or (self.path is None and self.path_file is None and self.scene != "colon")

    @property
    def border_shape(self) -> str:
        return self.border or ("none" if self.scene == "laparoscopy" or self.preset == "paper" else "octagon")

    @property
    def frame_count(self) -> int:
        """For paths that do not bring their own."""
        return self.frames or (2000 if self.preset == "paper" else 1500)


@dataclass(frozen=True, kw_only=True)
class RenderOptions(SimulationOptions, OutputOptions):
    colon: Path | None = option(
        None, help="A folder that `segment` wrote. Laparoscopy needs none.", positional=True, advanced=False
    )
    case_id: str | None = option(
        None, help="A neutral name that all scans of one patient share, so that validation keeps them together."
    )
    brightness_filter: bool | None = option(
        None,
        help="Mark the brightest and the darkest tenth of frames as not for training. "
        "Default: only for the colon alone with the paper preset.",
    )
    normals: bool = option(False, help="Also write surface normals.")
    flow: bool = option(False, help="Also write the optical flow from each frame of a flight to the next.")
    video: bool = option(False, help="Also write the colour frames as a video.")
    layouts: tuple[Literal["c3vd", "simcol3d", "paper"], ...] = option(
        (), help="Also write a copy laid out as C3VD, as SimCol3D, or with the paper's 8-bit depth."
    )
    workers: int | None = option(None, help="How many frames to render at once. Default: one a core.", minimum=1)

    def check(self) -> None:
        super().check()
        if self.colon is None and self.scene != "laparoscopy":
            raise UserError("Name the COLON folder that `segment` wrote, or choose --scene laparoscopy.")
        if self.flow and self.scattered:
            raise UserError("Scattered views have no flow from one to the next. Add --path flight, or drop --flow.")
