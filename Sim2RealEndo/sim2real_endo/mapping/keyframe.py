"""A frame that others are measured against, and what has been learned of its depth."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from sim2real_endo.mapping.matching import Matches, Spots
from sim2real_endo.mapping.views import View, blur_where

_GRID_PX = 8
_SPREAD_CELLS = 1.5


@dataclass(frozen=True)
class DepthErrors:
    """How wrong given depth is expected to be: standard deviations of its logarithm."""

    spot: float
    terms: tuple[float, float, float, float]
    """Of a whole frame's scale, its tilt each way, and how much it stretches near from far."""


MEASURED = DepthErrors(0.01, (0.001, 0.001, 0.001, 0.001))
PREDICTED = DepthErrors(0.2, (0.4, 0.1, 0.1, 0.25))
TERMS = 4


def _error_shapes(view: View, where: Any = ...) -> tuple[np.ndarray, ...]:
    """What one unit of each term after the first adds to the logarithm of depth."""
    x, y, _ = view.camera.rays
    distances = view.depth[where] * view.camera.ray_lengths[where] / np.float32(view.median_distance)
    return x[where], y[where], np.log(distances + (distances == 0))


@dataclass(frozen=True)
class DepthCorrection:
    terms: np.ndarray
    local: np.ndarray
    """A coarse grid over the picture, added to the logarithm of depth."""

    @classmethod
    def none(cls) -> "DepthCorrection":
        return cls(np.zeros(TERMS), np.zeros((1, 1), np.float32))

    def scaled(self, log_factor: float) -> "DepthCorrection":
        return DepthCorrection(self.terms + np.eye(TERMS)[0] * log_factor, self.local)

    def apply(self, view: View) -> np.ndarray:
        if not ((self.terms.any() or self.local.any()) and view.median_distance):
            return view.depth
        change = cv2.resize(self.local + float(self.terms[0]), view.depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
        for shape, term in zip(_error_shapes(view), self.terms[1:].tolist(), strict=True):
            change += shape * term
        return view.depth * np.exp(change)


@dataclass(eq=False)
class Keyframe:
    index: int
    pose: np.ndarray
    """Camera to world."""
    spots: Spots
    rays: np.ndarray
    """(3, n), with z = 1."""
    shapes: np.ndarray
    given_log_depth: np.ndarray
    terms: np.ndarray
    log_depth: np.ndarray
    certainty: np.ndarray
    """For each spot, the share of what is known of its depth that comes from parallax."""
    matches: dict[int, Matches] = field(default_factory=dict)
    """By how many keyframes later the other one is."""

    @classmethod
    def of(cls, view: View, spots: Spots, pose: np.ndarray, terms: np.ndarray) -> "Keyframe":
        rays, given = view.camera.rays[:, *spots.at].astype(float, order="C"), np.log(view.depth[spots.at], dtype=float)
        shapes = np.column_stack([np.ones(len(spots)), *_error_shapes(view, spots.at)])
        return cls(view.index, pose, spots, rays, shapes, given, terms, given + shapes @ terms, np.zeros(len(spots)))

    @property
    def points(self) -> np.ndarray:
        return self.rays * np.exp(self.log_depth)

    @property
    def distances(self) -> np.ndarray:
        return np.sqrt(np.square(self.points).sum(axis=0))

    @property
    def wall_distance(self) -> float:
        return float(np.exp(np.log(self.distances).sum() / len(self.spots)))

    @property
    def surprise(self) -> np.ndarray:
        """How far each spot's log depth is from the given one, beyond the whole frame's error."""
        return self.log_depth - self.given_log_depth - self.shapes @ self.terms

    def correction(self, shape: tuple[int, ...]) -> DepthCorrection:
        """Spread what parallax says at the spots over the picture."""
        grid = -(-shape[0] // _GRID_PX), -(-shape[1] // _GRID_PX)
        cells = tuple(((np.column_stack(self.spots.at) + 0.5) * grid / shape).astype(int).T)
        weights, sums = np.zeros(grid, np.float32), np.zeros(grid, np.float32)
        np.add.at(weights, cells, self.certainty)
        np.add.at(sums, cells, self.certainty * np.clip(self.surprise, -0.5, 0.5))
        return DepthCorrection(self.terms, blur_where(sums / (weights + 1e-9), weights, _SPREAD_CELLS, floor=0.03))
