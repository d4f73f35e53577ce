"""Length, radius and volume along each piece, and the gaps between pieces."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sim2real_endo.colon.centerline import Piece
from sim2real_endo.colon.chambers import Chambers
from sim2real_endo.colon.curves import control_points
from sim2real_endo.colon.surface import Surface
from sim2real_endo.geometry import Centerline

_TIGHT_MM = 4.0


@dataclass(frozen=True)
class MeasuredPiece:
    centerline: Centerline
    """Its control points."""
    volume_ml: np.ndarray
    """The lumen passed on reaching each of them."""
    bypassed_ml: float
    """The lumen that lies far off the path."""

    def describe(self) -> dict[str, Any]:
        line = self.centerline
        spread = np.round(np.percentile(line.radius_mm, [0, 50, 100]), 1).tolist()
        profile = {"arc_mm": line.arc_mm, "radius_mm": line.radius_mm, "volume_ml": self.volume_ml}
        return {
            "length_mm": round(line.length_mm, 1),
            "volume_ml": round(float(self.volume_ml[-1]), 1),
            "start_mm": np.round(line.points_mm[0], 1).tolist(),
            "end_mm": np.round(line.points_mm[-1], 1).tolist(),
            "radius_mm": dict(zip(("min", "median", "max"), spread, strict=True)),
            "profile": {name: np.round(values, 1).tolist() for name, values in profile.items()},
        }


def _centre_in_narrows(path_mm: np.ndarray, surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    """Where the lumen is only a cell or two wide, back away from the true surface. Returns the radii as well."""
    path_mm = path_mm.copy()
    radius_mm, wall_mm = surface.nearest_wall(path_mm)
    for step_mm in (0.5, 0.5, 0.3, 0.3, 0.2, 0.1):
        tight = np.flatnonzero(radius_mm[1:-1] < _TIGHT_MM) + 1
        away, along = path_mm[tight] - wall_mm[tight], path_mm[tight + 1] - path_mm[tight - 1]
        away -= along * ((away * along).sum(axis=1) / (along**2).sum(axis=1).clip(1e-9))[:, None]
        moved_mm = path_mm[tight] + step_mm * away / np.linalg.norm(away, axis=1, keepdims=True).clip(1e-9)
        new_radius_mm, new_wall_mm = surface.nearest_wall(moved_mm)
        better = new_radius_mm > radius_mm[tight]
        tight = tight[better]
        path_mm[tight], radius_mm[tight], wall_mm[tight] = moved_mm[better], new_radius_mm[better], new_wall_mm[better]
    return path_mm, radius_mm


def measure(piece: Piece, chambers: Chambers, surface: Surface) -> MeasuredPiece:
    points_mm = control_points(*_centre_in_narrows(piece.path_mm, surface))
    radius_mm = surface.nearest_wall(points_mm)[0]
    some = piece.cells[:: 1 + len(piece.cells) // 20_000]
    share_ml = len(piece.cells) * chambers.cell_ml / len(some)
    distance_mm, nearest = KDTree(points_mm).query(chambers.points_mm[some])
    bypassed_ml = np.count_nonzero(distance_mm > 2 * radius_mm[nearest] + 20) * share_ml
    volume_ml = np.bincount(nearest, minlength=len(points_mm)).cumsum() * share_ml
    return MeasuredPiece(Centerline(points_mm, radius_mm), volume_ml, bypassed_ml)


def describe_gaps(pieces: list[MeasuredPiece]) -> list[dict[str, Any]]:
    gaps = []
    for number, (before, after) in enumerate(pairwise(pieces), 1):
        from_mm, to_mm = before.centerline.points_mm[-1], after.centerline.points_mm[0]
        gaps.append(
            {
                "after_piece": number,
                "distance_mm": round(float(np.linalg.norm(to_mm - from_mm)), 1),
                "from_mm": np.round(from_mm, 1).tolist(),
                "to_mm": np.round(to_mm, 1).tolist(),
            }
        )
    return gaps
