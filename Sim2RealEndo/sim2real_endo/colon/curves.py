"""Paths as points, and as Slicer's markups files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sim2real_endo.geometry import arc_of
from sim2real_endo.storage import write_json

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/main/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_CONTROL_SPACING_MM = 5.0


def _at_even_steps(points_mm: np.ndarray, measure: np.ndarray) -> np.ndarray:
    """Points about one unit apart in a `measure` that rises along the path."""
    stations = np.linspace(0, measure[-1], max(2, round(measure[-1]) + 1))
    return np.stack([np.interp(stations, measure, column) for column in points_mm.T], axis=1)


def resample(points_mm: np.ndarray, step_mm: float) -> np.ndarray:
    return _at_even_steps(points_mm, arc_of(points_mm) / step_mm)


def control_points(path_mm: np.ndarray, radius_mm: np.ndarray) -> np.ndarray:
    """A point every 5 mm, and closer where the lumen is so narrow that a chord would graze the wall."""
    step_mm = np.clip(1.5 * np.minimum(radius_mm[1:], radius_mm[:-1]), 2, _CONTROL_SPACING_MM)
    return _at_even_steps(path_mm, np.concatenate([[0], (np.diff(arc_of(path_mm)) / step_mm).cumsum()]))


def write_curves(path: Path, curves: Sequence[np.ndarray], radii_mm: Sequence[np.ndarray]) -> None:
    markups = [
        {
            "type": "Curve",
            "name": f"Centerline {number}",
            "coordinateSystem": "LPS",
            "coordinateUnits": "mm",
            "controlPoints": [{"position": point} for point in np.round(points_mm, 3).tolist()],
            "measurements": [{"name": "Radius", "units": "mm", "controlPointValues": np.round(radius_mm, 2).tolist()}],
            "display": {"glyphScale": 1.0, "pointLabelsVisibility": False, "propertiesLabelVisibility": False},
        }
        for number, (points_mm, radius_mm) in enumerate(zip(curves, radii_mm, strict=True), 1)
    ]
    write_json(path, {"@schema": _SCHEMA, "format_version": 1, "markups": markups})
