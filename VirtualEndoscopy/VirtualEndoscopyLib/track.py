"""A path to play and scrub along."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sim2real_endo.geometry import arc_of


def rigid(pose: np.ndarray) -> np.ndarray:
    """The nearest pose whose axes are at right angles and of unit length."""
    left, _scales, right = np.linalg.svd(pose[:3, :3])
    result = pose.copy()
    result[:3, :3] = left @ right
    return result


@dataclass(frozen=True)
class Track:
    poses: np.ndarray
    """(n, 4, 4) camera to LPS."""
    positions: np.ndarray
    """(n,), rising: seconds if `measure` is "time", and otherwise millimetres."""
    pieces: np.ndarray
    measure: Literal["centerline", "curve", "time"]

    @classmethod
    def of(cls, flight: Any, measure: Literal["centerline", "curve", "time"]) -> "Track":
        """Of a flight along the centerline, which goes there and back, only the way in."""
        if measure == "time":
            positions = np.arange(len(flight.poses)) / flight.fps
        elif measure == "curve":
            positions = arc_of(flight.poses[:, :3, 3])
        else:
            positions = flight.distances_mm
        isNew = positions > np.maximum.accumulate(np.r_[-np.inf, positions[:-1]])
        return cls(flight.poses[isNew], positions[isNew], flight.pieces[isNew], measure)

    @property
    def byDistance(self) -> bool:
        return self.measure != "time"

    @property
    def span(self) -> tuple[float, float]:
        return float(self.positions[0]), float(self.positions[-1])

    def indexAt(self, position: float) -> float:
        return float(np.interp(position, self.positions, np.arange(len(self.positions))))

    def poseAt(self, position: float) -> np.ndarray:
        index = self.indexAt(position)
        before, after = int(index), min(int(index) + 1, len(self.poses) - 1)
        # A recording may jump, and between two pieces there is no lumen.
        if not self.byDistance or self.pieces[before] != self.pieces[after]:
            return self.poses[round(index)]
        return rigid(self.poses[before] + (index - before) * (self.poses[after] - self.poses[before]))

    def positionNear(self, pointMm: np.ndarray) -> float:
        return float(self.positions[np.linalg.norm(self.poses[:, :3, 3] - pointMm, axis=1).argmin()])
