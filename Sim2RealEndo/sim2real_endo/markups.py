"""Reading the curves of Slicer's markups files."""

from pathlib import Path

import numpy as np

from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_json

_TO_LPS = {"LPS": [1, 1, 1], "RAS": [-1, -1, 1]}
_SAME_POINT_MM = 1e-3


def read_curves(path: Path) -> list[np.ndarray]:
    """The control points of each curve, LPS, whether we wrote the file or Slicer did."""
    curves = []
    try:
        for markup in read_json(path, newest_version=1)["markups"]:
            placed = [point for point in markup["controlPoints"] if point.get("positionStatus", "defined") == "defined"]
            points_mm = np.array([point["position"] for point in placed], float).reshape(len(placed), 3)
            points_mm *= _TO_LPS[markup.get("coordinateSystem", "LPS")]
            repeated = np.linalg.norm(np.diff(points_mm, axis=0, prepend=np.inf), axis=1) < _SAME_POINT_MM
            curves.append(points_mm[~repeated])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(f"{path} is not a markups curve. Save the curve from Slicer as .mrk.json.") from None
    if not curves or any(len(curve) < 2 or not np.isfinite(curve).all() for curve in curves):
        raise UserError(f"Each curve in {path} needs at least two placed points. Place more, and save it again.")
    return curves
