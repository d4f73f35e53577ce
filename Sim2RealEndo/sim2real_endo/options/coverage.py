"""Which flight to judge, and what counts as seen."""
# ruff: noqa: RUF009

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sim2real_endo.options.base import Options, OutputOptions, option
from sim2real_endo.options.render import SimulationOptions

FLIGHT_SETTINGS = (
    "frames",
    "seed",
    "wobble",
    "stretch_mm",
    "size",
    "height",
    "lens",
    "field_of_view",
    "calibration",
    "border",
    "look",
)
"""The endoscope's own, with the same meaning here. A dataset brings its own values."""


def _as_in_render(name: str) -> Any:
    field = SimulationOptions.__dataclass_fields__[name]
    return dataclasses.field(default=field.default, metadata=field.metadata)


@dataclass(frozen=True, kw_only=True)
class SightOptions(Options):
    max_distance: float = option(
        100.0,
        help="Wall farther from the tip than this many millimetres does not count as seen.",
        label="Farthest seen (mm)",
        minimum=1,
        maximum=10_000,
        metavar="MM",
    )
    max_angle: float = option(
        90.0,
        help="Wall seen at more than this many degrees from square on does not count as seen.",
        label="Most oblique (degrees)",
        minimum=1,
        maximum=90,
        metavar="DEGREES",
    )
    smallest_patch: float = option(
        25.0,
        help="List missed patches of at least this many square millimetres. A 6 mm polyp covers 28.",
        label="Smallest patch (mm2)",
        minimum=1,
        metavar="MM2",
    )


@dataclass(frozen=True, kw_only=True)
class CoverageOptions(SightOptions, OutputOptions):
    colon: Path = option(help="A folder that `segment` wrote.", positional=True, advanced=False)
    flight: Path | None = option(
        None,
        help="A dataset rendered from this colon, or any path file that `render` takes. Default: there and back.",
        advanced=False,
        metavar="PATH",
    )
    frames: int | None = _as_in_render("frames")
    seed: int = _as_in_render("seed")
    wobble: float = _as_in_render("wobble")
    stretch_mm: tuple[float, float] | None = _as_in_render("stretch_mm")
    size: int = _as_in_render("size")
    height: int | None = _as_in_render("height")
    lens: Literal["pinhole", "fisheye", "c3vd"] = _as_in_render("lens")
    field_of_view: float | None = _as_in_render("field_of_view")
    calibration: Path | None = _as_in_render("calibration")
    border: Literal["none", "round", "octagon"] | None = _as_in_render("border")
    look: Path | None = _as_in_render("look")

    def simulation(self) -> SimulationOptions:
        return SimulationOptions(path_file=self.flight, **{name: getattr(self, name) for name in FLIGHT_SETTINGS})
