"""The file that `fit` writes and `render --look` reads: one scope's border, lens, light and colour."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_json, write_json

_FORMAT, _FORMAT_VERSION = "sim2real-endo/look", 1


@dataclass(frozen=True)
class Limits:
    lowest: float
    highest: float
    spread: float
    """The standard deviation from one look to the next, which keeps a training set varied."""


SETTINGS = {
    "green": Limits(0.15, 1.6, 0.025),
    "blue": Limits(0.2, 1.8, 0.035),
    "exposure_stops": Limits(-6.0, 0.5, 0.2),
    "gamma": Limits(0.8, 3.5, 0.08),
    "beam": Limits(-1.0, 12.0, 0.25),
    "black": Limits(-0.15, 0.3, 0.008),
    "grey_shadows": Limits(-0.5, 1.2, 0.08),
}


@dataclass(frozen=True)
class FittedLook:
    scene: str
    lens: Lens
    """Of the box around the lens area."""
    border: np.ndarray
    """(n, 2) corners of a convex outline, where the picture's edges are at 0 and 1."""
    settings: Mapping[str, float]

    def varied(self, rng: np.random.Generator) -> dict[str, float]:
        return {
            name: float(np.clip(rng.normal(self.settings[name], limits.spread), limits.lowest, limits.highest))
            for name, limits in SETTINGS.items()
        }

    def write(self, path: Path, **findings: Any) -> None:
        heading = {"format": _FORMAT, "format_version": _FORMAT_VERSION, "scene": self.scene}
        settings = {name: round(float(value), 4) for name, value in self.settings.items()}
        shape = {"camera": self.lens.to_dict(), "border": self.border.round(4).tolist()}
        write_json(path, {**heading, "settings": settings, **findings, **shape})


LOOK_FILE = "look.json"


def read_look_file(path: Path) -> FittedLook:
    path = path / LOOK_FILE if path.is_dir() else path
    content = read_json(path, _FORMAT_VERSION)
    if content.get("format") != _FORMAT:
        raise UserError(f"{path} is not a look. Give --look the {LOOK_FILE} that `fit` wrote.")
    try:
        settings = {name: float(content["settings"][name]) for name in SETTINGS}
        border = np.array(content["border"], float).reshape(-1, 2)
        look = FittedLook(content["scene"], lens_from_dict(content["camera"]), border, settings)
    except (KeyError, TypeError, ValueError, AttributeError, UserError) as error:
        raise UserError(f"{path} has a missing or damaged entry ({error}). Run `fit` again.") from None
    if len(border) < 3 or not np.all(np.abs(border - 0.5) < 1) or np.ptp(border, axis=0).min() < 0.2:
        raise UserError(f"The border in {path} does not enclose a picture. Run `fit` again.")
    for name, limits in SETTINGS.items():
        if not limits.lowest <= settings[name] <= limits.highest:
            raise UserError(f"{path} has {name} {settings[name]:g}. Keep it from {limits.lowest} to {limits.highest}.")
    return look
