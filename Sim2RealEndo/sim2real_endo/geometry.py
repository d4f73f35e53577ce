"""A colon as plain arrays: all that rendering and mapping need to know of it."""

from dataclasses import dataclass

import numpy as np


def arc_of(points_mm: np.ndarray) -> np.ndarray:
    """The distance along a path to each of its points."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(points_mm, axis=0), axis=1).cumsum()])


@dataclass(frozen=True)
class Centerline:
    """The path through one piece of colon, from its rectal end."""

    points_mm: np.ndarray
    """(n, 3), LPS."""
    radius_mm: np.ndarray
    """(n,), the distance from each point to the nearest wall."""

    @property
    def arc_mm(self) -> np.ndarray:
        return arc_of(self.points_mm)

    @property
    def length_mm(self) -> float:
        return float(self.arc_mm[-1])


@dataclass(frozen=True)
class ColonGeometry:
    vertices_mm: np.ndarray
    """(n, 3) float32, LPS."""
    triangles: np.ndarray
    """(m, 3) int32, wound so that normals point out of the lumen."""
    centerlines: tuple[Centerline, ...]
    """One for each piece, rectum first."""
    case_id: str
    """A neutral name, the same whenever the same scan is segmented. Validation splits by it."""
