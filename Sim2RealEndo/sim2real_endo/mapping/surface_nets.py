"""The zero level of a sparse field, by surface nets (Gibson, 1998). VTK's contouring needs the whole box filled."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sim2real_endo.datasets.parallel import in_order
from sim2real_endo.mapping.surface import ColouredSurface, split_quads

SIDE = 4
"""Voxels along the edge of a block."""
_BITS = 21
_STEPS = np.array([1 << 2 * _BITS, 1 << _BITS, 1])
"""What a step along each axis adds to a key."""
_MIDDLE = 1 << _BITS - 1
_SMALLEST_ISLAND_VERTICES = 100


@dataclass(frozen=True)
class Field:
    """A row for each block. Distances and colours are sums, to be divided by the weights."""

    keys: np.ndarray
    weights: np.ndarray
    distances: np.ndarray
    colours: np.ndarray


def _pack(positions: np.ndarray) -> np.ndarray:
    x, y, z = positions.astype(np.int64, order="C") + _MIDDLE
    return x << 2 * _BITS | y << _BITS | z


def block_keys(positions: np.ndarray) -> np.ndarray:
    """The block that holds each of (3, n) positions, which are in voxels."""
    return _pack(np.floor(positions / SIDE))


def block_positions(keys: np.ndarray) -> np.ndarray:
    """Of each block's first voxel."""
    return (keys[:, None] // _STEPS % (1 << _BITS) - _MIDDLE) * SIDE


def _crossings(field: Field, values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each edge along `axis` that crosses the wall: its first voxel, where it crosses, and that voxel's index."""
    order = np.argsort(field.keys)
    wanted = field.keys + _STEPS[axis]
    following = order[np.minimum(np.searchsorted(field.keys, wanted, sorter=order), len(order) - 1)]
    face = values.take([0], axis=axis + 1)[following]
    face[field.keys[following] != wanted] = np.nan
    after = np.concatenate([values.take(range(1, SIDE), axis=axis + 1), face], axis=axis + 1).ravel()
    before = values.ravel()
    edges = np.flatnonzero(((before < 0) & (after >= 0)) | ((before >= 0) & (after < 0)))
    blocks, *within = np.unravel_index(edges, values.shape)
    voxels = block_positions(field.keys)[blocks] + np.column_stack(within)
    points = voxels.astype(np.float32)
    points[:, axis] += before[edges] / (before[edges] - after[edges])
    return voxels, points, edges


def _quads(field: Field, values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """For each crossing along `axis`: the keys of the four cells that share its edge, and its place and colour."""
    voxels, points, edges = _crossings(field, values, axis)
    u, v = _STEPS[axis - 2], _STEPS[axis - 1]
    ring = _pack(voxels.T)[:, None] - np.array([u + v, v, 0, u])
    blocks, within = np.divmod(edges, SIDE**3)
    colours = field.colours[:, blocks, within] / field.weights[blocks, within]
    return np.where(values.ravel()[edges, None] < 0, ring, ring[:, ::-1]), np.vstack([points.T, colours])


def _island_sizes(quads: np.ndarray, vertices: int) -> np.ndarray:
    """For each quad, how many vertices are joined to it."""
    from scipy.sparse import coo_array, csgraph  # Here, since loading SciPy takes longer than one frame's surface.

    links = np.ones(3 * len(quads), bool), (np.repeat(quads[:, 0], 3), quads[:, 1:].ravel())
    islands = csgraph.connected_components(coo_array(links, shape=(vertices, vertices)), directed=False)[1]
    return np.bincount(islands)[islands[quads[:, 0]]]


def extract_surface(field: Field) -> ColouredSurface:
    """In voxel units, without the specks that stray depth leaves."""
    if not len(field.keys):
        return ColouredSurface(np.empty((0, 3)), np.empty((0, 3), np.int32), np.empty((0, 3), np.uint8))
    unknown = np.full_like(field.weights, np.nan)
    values = np.divide(field.distances, field.weights, out=unknown, where=field.weights > 0).reshape(-1, *[SIDE] * 3)
    rings, samples = zip(*in_order(partial(_quads, field, values, axis) for axis in range(3)), strict=True)
    cells, quads = np.unique(np.concatenate(rings).ravel(), return_inverse=True)
    counts = np.bincount(quads)
    means = np.column_stack([np.bincount(quads, np.repeat(row, 4)) / counts for row in np.hstack(samples)])
    quads = quads.reshape(-1, 4).astype(np.int32)
    large = _island_sizes(quads, len(cells)) >= _SMALLEST_ISLAND_VERTICES
    return ColouredSurface(means[:, :3], split_quads(quads), means[:, 3:].round().astype(np.uint8)).keeping(
        np.repeat(large, 2)
    )
