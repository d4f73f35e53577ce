"""Tubes round a curve, as signed distances: the colon with its folds and polyps, and the other hollow organs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator

from sim2real_endo.colon.filters import sample
from sim2real_endo.colon.volume import Volume, box_between
from sim2real_endo.geometry import arc_of

STEP_MM = 0.5
FAR_MM = 6.0
"""Distances are exact up to this far outside a tube."""


class Near(NamedTuple):
    """The voxels in and round a tube."""

    voxels: np.ndarray
    """Flat indices."""
    y_mm: np.ndarray
    station: np.ndarray
    """The nearest point of the axis."""
    lumen_mm: np.ndarray
    """The signed distance to the lumen, negative inside."""
    outline_mm: np.ndarray
    """The same, without folds and polyps."""


@dataclass(frozen=True)
class Polyp:
    centre_mm: np.ndarray
    diameter_mm: float
    apex_mm: np.ndarray


@dataclass(frozen=True)
class Tube:
    axis_mm: np.ndarray
    """(n, 3), a point every `STEP_MM`."""
    radius_mm: np.ndarray
    """(n,)."""
    folds: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """Rows of: distance along the axis, thickness, height as a share of the radius, and turn in radians."""
    polyps: tuple[Polyp, ...] = ()

    @classmethod
    def through(cls, controls: ArrayLike) -> "Tube":
        """A smooth tube through rows of x, y, z and radius."""
        controls = np.asarray(controls, float)
        chord_mm = arc_of(controls[:, :3])
        dense = np.linspace(0, chord_mm[-1], int(chord_mm[-1] * 4))
        spline = CubicSpline(chord_mm, controls[:, :3], bc_type="natural")
        arc_mm = arc_of(spline(dense))
        even = np.interp(np.arange(0, arc_mm[-1], STEP_MM), arc_mm, dense)
        return cls(spline(even), PchipInterpolator(chord_mm, controls[:, 3])(even))

    def part(self, first: int, last: int) -> "Tube":
        folds = self.folds - [first * STEP_MM, 0, 0, 0]
        clear = (folds[:, 0] > 12) & (folds[:, 0] < (last - first) * STEP_MM - 12)
        return Tube(self.axis_mm[first:last], self.radius_mm[first:last], folds[clear], self.polyps)

    @cached_property
    def frames(self) -> np.ndarray:
        """(3, n, 3): along the axis, and two directions across it."""
        along = np.gradient(self.axis_mm, axis=0)
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        across = np.cross(along, [0.13, 1.0, 0.07])
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        return np.stack([along, across, np.cross(along, across)]).astype(np.float32)

    def _near_voxels(self, grid: Volume) -> tuple[np.ndarray, np.ndarray]:
        """The voxels near the tube, and for each roughly the nearest point of the axis, from blocks of 3 mm."""
        factors = np.maximum(np.round(3 / grid.spacing_mm), 1).astype(int)
        blocks = Volume(sample(grid.values, factors), grid.to_mm((factors - 1) / 2), grid.steps_mm * factors[:, None])
        nearest_mm, station = np.full(blocks.values.shape, FAR_MM + 3, np.float32), np.full(blocks.values.shape, -1)
        for number in [*range(0, len(self.axis_mm), 8), len(self.axis_mm) - 1]:
            centre, reach = (
                blocks.to_index(self.axis_mm[number]),
                (self.radius_mm[number] + FAR_MM + 3) / blocks.spacing_mm,
            )
            low, high = (np.clip(edge, 0, station.shape).astype(int) for edge in (centre - reach, centre + reach + 2))
            box = box_between(low, high)
            offsets = (
                ((line - middle) * step) ** 2
                for line, middle, step in zip(np.ogrid[box], centre, blocks.spacing_mm, strict=True)
            )
            distance_mm = np.sqrt(sum(offsets)) - self.radius_mm[number]
            station[box][distance_mm < nearest_mm[box]] = number
            np.minimum(nearest_mm[box], distance_mm, out=nearest_mm[box])
        near = np.argwhere(station >= 0)
        within = np.argwhere(np.ones(factors, bool))
        return (near[:, None] * factors + within).reshape(-1, 3), np.repeat(station[tuple(near.T)], len(within))

    def distances(self, grid: Volume) -> Near:
        voxels, station = self._near_voxels(grid)
        points_mm, axis_mm = grid.to_mm(voxels).astype(np.float32), self.axis_mm.astype(np.float32)
        along = self.frames[0]
        for _ in range(3):
            ahead_mm = np.einsum("ij,ij->i", points_mm - axis_mm.take(station, 0), along.take(station, 0))
            station = np.clip(station + np.round(0.8 * ahead_mm / STEP_MM).astype(int), 0, len(axis_mm) - 1)
        offset_mm = points_mm - axis_mm.take(station, 0)
        outline_mm = np.sqrt(np.einsum("ij,ij->i", offset_mm, offset_mm)) - self.radius_mm.astype(np.float32)[station]
        lumen_mm = outline_mm.copy()
        if len(self.folds):
            near = np.flatnonzero((outline_mm < 3) & (outline_mm > -0.4 * self.radius_mm[station] - 3))
            fold_mm = self._fold_distance(offset_mm[near], station[near], outline_mm[near])
            lumen_mm[near] = _smooth_max(outline_mm[near], -fold_mm, 2.0)
        for polyp in self.polyps:
            near = np.flatnonzero(np.abs(points_mm[:, 2] - polyp.centre_mm[2]) < polyp.diameter_mm + 3)
            polyp_mm = np.linalg.norm(points_mm[near] - polyp.centre_mm, axis=1) - polyp.diameter_mm / 2
            lumen_mm[near] = _smooth_max(lumen_mm[near], -polyp_mm, 1.0)
        return Near(
            np.ravel_multi_index(tuple(voxels.T), grid.values.shape), points_mm[:, 1], station, lumen_mm, outline_mm
        )

    def _fold_distance(self, offset_mm: np.ndarray, station: np.ndarray, outline_mm: np.ndarray) -> np.ndarray:
        """To the nearest fold: three crescents with rounded crests, which meet at the taeniae."""
        ahead_mm, first_mm, second_mm = (
            np.einsum("ij,ij->i", offset_mm, side.take(station, 0)) for side in self.frames
        )
        arc_mm = station * STEP_MM + ahead_mm
        at_mm, thickness_mm, height, turn = self.folds[
            np.searchsorted((self.folds[1:, 0] + self.folds[:-1, 0]) / 2, arc_mm)
        ].T
        height_mm = height * self.radius_mm[station] * (0.7 + 0.3 * np.cos(3 * np.arctan2(second_mm, first_mm) + turn))
        past_crest_mm = np.maximum(-outline_mm - height_mm + thickness_mm / 2, 0)
        return np.hypot(arc_mm - at_mm, past_crest_mm) - thickness_mm / 2


def _smooth_max(first: np.ndarray, second: np.ndarray, blend_mm: float) -> np.ndarray:
    return np.maximum(first, second) + np.maximum(blend_mm - np.abs(first - second), 0) ** 2 / (4 * blend_mm)
