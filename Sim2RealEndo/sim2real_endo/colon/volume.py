"""A voxel array that knows where it lies in the patient."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]

# Array axes that run toward the head, the back and the patient's left, as rows in LPS.
UPRIGHT = np.eye(3)[::-1]


def box_between(low: ArrayLike, high: ArrayLike) -> Box:
    return tuple(slice(int(start), int(stop)) for start, stop in zip(np.ravel(low), np.ravel(high), strict=True))


def extent_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the one past the last that hold anything, along each axis of a mask that is not empty."""
    plan = np.asarray(mask.any(axis=0))
    filled = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plan.any(axis=1), plan.any(axis=0))]
    return np.array([line[0] for line in filled]), np.array([line[-1] + 1 for line in filled])


def cut_out(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A copy of the voxels from `low` up to `high`, with zeros where that reaches past the array."""
    part = np.zeros(high - low, values.dtype)
    first, last = np.clip(low, 0, values.shape), np.clip(high, 0, values.shape)
    part[box_between(first - low, last - low)] = values[box_between(first, last)]
    return part


@dataclass(frozen=True)
class Volume:
    values: np.ndarray
    origin_mm: np.ndarray
    """The centre of the first voxel, LPS."""
    steps_mm: np.ndarray
    """Row i is the move in LPS for one step along array axis i."""

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.steps_mm, axis=1)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / 1000

    def to_mm(self, index: ArrayLike) -> np.ndarray:
        return np.asarray(index, float) @ self.steps_mm + self.origin_mm

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        return (np.asarray(points_mm) - self.origin_mm) @ np.linalg.inv(self.steps_mm)

    def holding(self, values: np.ndarray) -> "Volume":
        return replace(self, values=values)

    def crop(self, low: np.ndarray, high: np.ndarray) -> "Volume":
        return Volume(cut_out(self.values, low, high), self.to_mm(low), self.steps_mm)

    def aligned_to(self, directions: np.ndarray) -> "Volume":
        """The same voxels, with axes swapped and reversed to point as nearly as they can along the rows given."""
        cosines = (directions / np.linalg.norm(directions, axis=1, keepdims=True)) @ self.steps_mm.T / self.spacing_mm
        orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
        order = max(orders, key=lambda axes: np.abs(cosines[[0, 1, 2], axes]).sum())
        signs = np.where(cosines[[0, 1, 2], order] < 0, -1, 1)
        values, steps_mm = self.values.transpose(order), self.steps_mm[order]
        origin_mm = self.origin_mm + ((np.array(values.shape) - 1) * (signs < 0)) @ steps_mm
        values = np.ascontiguousarray(values[:: signs[0], :: signs[1], :: signs[2]])
        return Volume(values, origin_mm, steps_mm * signs[:, None])

    def fingerprint(self) -> str:
        """A name that depends on the voxels alone, so that it says nothing about the patient."""
        sample = np.ascontiguousarray(self.values[::3, ::7, ::7])
        return "case-" + hashlib.sha256(sample.data).hexdigest()[:10]
