"""Lists of vectors are (..., 3); pictures of vectors are (3, ...), which NumPy shades much faster."""

import numpy as np


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def dot_planes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", first, second)


def cross_planes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([first[axis - 2] * second[axis - 1] - first[axis - 1] * second[axis - 2] for axis in range(3)])


def unit_planes(planes: np.ndarray) -> np.ndarray:
    return planes * (1 / np.sqrt(dot_planes(planes, planes) + 1e-12))


def turn_planes(rotation: np.ndarray, planes: np.ndarray) -> np.ndarray:
    # Not matmul: BLAS would start threads of its own under ours.
    return np.einsum("ij,j...->i...", rotation.astype(np.float32), planes)


def constant(values: object) -> np.ndarray:
    """One colour or vector, shaped to combine with (3, h, w) pictures."""
    return np.asarray(values, np.float32).reshape(-1, 1, 1)


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at `start`, 1 at `end`, and level beyond them."""
    return np.clip((values - float(start)) * (1 / float(end - start)), 0, 1)


def look_along(positions: np.ndarray, forward: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(..., 4, 4) poses whose z is `forward` and whose y is as near to `down` as can be."""
    forward = unit(forward)
    right = unit(np.cross(down, forward))
    poses = np.zeros((*forward.shape[:-1], 4, 4))
    poses[..., :3, :] = np.stack([right, np.cross(forward, right), forward, positions], axis=-1)
    poses[..., 3, 3] = 1
    return poses


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,...j->...i", pose[:3, :3], points) + pose[:3, 3]
