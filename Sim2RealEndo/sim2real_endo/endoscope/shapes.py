"""Surfaces as (rings, sides, 3) grids of points, whose last side repeats the first."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from sim2real_endo.endoscope.vectors import unit


@cache
def grid_triangles(rings: int, sides: int) -> np.ndarray:
    """For a grid from `sweep`, their normals point into the solid."""
    index = np.arange(rings * sides, dtype=np.int32).reshape(rings, sides)
    here, beside, ahead, across = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    return np.stack([here, ahead, beside, beside, ahead, across], -1).reshape(-1, 3)


def sweep(
    path_mm: ArrayLike,
    half_width_mm: ArrayLike,
    half_height_mm: ArrayLike | None = None,
    *,
    up: ArrayLike = (0, 1, 0),
    squareness: float = 0.0,
    sides: int = 20,
) -> np.ndarray:
    """A closed tube along a path. Its section is an ellipse, or toward `squareness` 1 a rectangle."""
    path = np.asarray(path_mm, float)
    ahead = unit(np.gradient(path, axis=0))
    right = unit(np.cross(np.asarray(up, float), ahead))
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    x, y = (np.sign(wave) * np.abs(wave.round(9)) ** (1 - 0.8 * squareness) for wave in (np.cos(angle), np.sin(angle)))
    width = np.reshape(half_width_mm, (-1, 1, 1))
    height = width if half_height_mm is None else np.reshape(half_height_mm, (-1, 1, 1))
    rings = path[:, None] + right[:, None] * width * x[:, None] + np.cross(ahead, right)[:, None] * height * y[:, None]
    ends = np.broadcast_to(path[[0, -1], None], (2, sides + 1, 3))
    return np.concatenate([ends[:1], rings[:1], rings, rings[-1:], ends[1:]])


def rod(z_mm: ArrayLike, radius_mm: ArrayLike, squareness: float = 0.0) -> np.ndarray:
    """A turned piece on the z axis."""
    return sweep(np.outer(np.asarray(z_mm), [0, 0, 1]), radius_mm, squareness=squareness, sides=28)


def curve(points_mm: ArrayLike, count: int) -> np.ndarray:
    """A smooth path through a few points."""
    points = np.asarray(points_mm, float)
    return CubicSpline(np.linspace(0, 1, len(points)), points, bc_type="natural")(np.linspace(0, 1, count))


def hinged(grid: np.ndarray, angle: float) -> np.ndarray:
    """Turned about the x axis, so that +z rises toward +y."""
    cosine, sine = np.cos(angle), np.sin(angle)
    return grid @ np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
