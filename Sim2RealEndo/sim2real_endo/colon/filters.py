"""Filters on whole volumes. OpenCV does them as pictures, some ten times as fast as the n-dimensional libraries."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def _by_slice(values: np.ndarray) -> np.ndarray:
    """All slices stacked into one picture. They meet at their edges, so callers keep a margin there."""
    return values.reshape(-1, values.shape[2])


def _across_slices(values: np.ndarray) -> np.ndarray:
    return values.reshape(values.shape[0], -1)


def _as_bytes(values: np.ndarray) -> np.ndarray:
    return values.view(np.uint8) if values.dtype == bool else values


def _rank_filter(values: np.ndarray, reach: ArrayLike, in_plane: object, across: np.ufunc) -> np.ndarray:
    depth, rows, columns = np.broadcast_to(reach, 3)
    kernel = np.ones((2 * rows + 1, 2 * columns + 1), np.uint8)
    flat = cv2.morphologyEx(_by_slice(_as_bytes(values)), in_plane, kernel).reshape(values.shape)
    result = flat.copy() if depth else flat
    for shift in range(1, depth + 1):
        across(result[shift:], flat[:-shift], out=result[shift:])
        across(result[:-shift], flat[shift:], out=result[:-shift])
    return result.view(values.dtype)


def dilate(values: np.ndarray, reach: ArrayLike = 1) -> np.ndarray:
    """The largest value in the box that reaches so many voxels to each side."""
    return _rank_filter(values, reach, cv2.MORPH_DILATE, np.maximum)


def erode(values: np.ndarray, reach: ArrayLike = 1) -> np.ndarray:
    return _rank_filter(values, reach, cv2.MORPH_ERODE, np.minimum)


def dilate_ball(mask: np.ndarray, radius: float) -> np.ndarray:
    """Add every voxel within `radius` voxels of the mask. A radius of 1 adds those that share a face with it."""
    reach = int(radius)
    rows, columns = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    for shift in range(reach + 1):
        disc = (rows**2 + columns**2 + shift**2 <= radius**2).astype(np.uint8)
        layer = mask if disc.sum() == 1 else cv2.dilate(_by_slice(_as_bytes(mask)), disc).reshape(mask.shape).view(bool)
        if shift == 0:
            result = layer
        else:
            result[shift:] |= layer[:-shift]
            result[:-shift] |= layer[shift:]
    return result


def blur(values: np.ndarray, sigma_voxels: ArrayLike) -> np.ndarray:
    """A Gaussian blur that keeps the type of the values."""
    kernels = [
        cv2.getGaussianKernel(2 * int(2 * sigma + 0.5) + 1, sigma, cv2.CV_32F) if sigma > 0.25 else np.ones(1, "f4")
        for sigma in np.broadcast_to(sigma_voxels, 3)
    ]
    result = cv2.sepFilter2D(_by_slice(values), -1, kernels[2], kernels[1]).reshape(values.shape)
    if len(kernels[0]) > 1:
        result = cv2.sepFilter2D(_across_slices(result), -1, np.ones(1, "f4"), kernels[0]).reshape(values.shape)
    return result


def ramp(hu: np.ndarray, empty_hu: float, full_hu: float) -> np.ndarray:
    """Bytes that run from 0 at one CT value to 255 at another."""
    picture, scale = hu.reshape(-1, hu.shape[-1]), 255 / (full_hu - empty_hu)
    return cv2.addWeighted(picture, scale, picture, 0, -empty_hu * scale, dtype=cv2.CV_8U).reshape(hu.shape)


def pool(values: np.ndarray, factors: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Combine each block of `factors` voxels into one value. Blocks that the far edges cut are left out."""
    for axis, factor in enumerate(factors):
        stop = values.shape[axis] // factor * factor
        parts = [values[(slice(None),) * axis + (slice(start, stop, factor),)] for start in range(factor)]
        values = combine(parts[0], parts[1]) if factor > 1 else parts[0]
        for part in parts[2:]:
            combine(values, part, out=values)
    return values


def sample(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The middle voxel of each block that `pool` combines."""
    return values[tuple(slice(f // 2, size // f * f, f) for size, f in zip(values.shape, factors, strict=True))]


def islands(mask: np.ndarray, true_below: float = np.inf, false_below: float = np.inf) -> np.ndarray:
    """The flat indices of the true regions, and the enclosed false ones, with fewer voxels than given.

    The mask's outermost voxels must be false. Runs along the last axis are labelled instead of voxels: there are a
    few hundred times fewer.
    """
    flat, row = mask.ravel(), mask.shape[2]
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    starts = np.concatenate([[0], changes])
    lengths = np.diff(starts, append=flat.size)
    pairs = []
    for stride in (row, -row, row * mask.shape[1], -row * mask.shape[1]):
        # Where two runs of one value overlap, the start of one of them lies beside the other.
        beside = np.searchsorted(starts, np.clip(starts + stride, 0, flat.size - 1), side="right") - 1
        same = np.flatnonzero((beside - np.arange(len(starts))) % 2 == 0)
        pairs.append(np.stack([same, beside[same]]))
    first, second = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(len(starts),) * 2)
    region = connected_components(graph, directed=False)[1]
    small = (np.bincount(region, lengths)[region] < np.where(flat[starts], true_below, false_below)) & (
        region != region[0]
    )
    starts, lengths = starts[small], lengths[small]
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
