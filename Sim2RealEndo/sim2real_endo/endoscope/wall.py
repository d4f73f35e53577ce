"""Tissue as the renderer holds it: a mesh with a tree, and what varies slowly across it, stored at its vertices."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.solids import Solids
from sim2real_endo.endoscope.vectors import unit

# The columns of `Tissue.traits`.
NORMAL, HOLLOW, TINT, VASCULAR = slice(0, 3), 3, slice(4, 7), 7
TRAITS = 8


@dataclass(frozen=True)
class Tissue:
    vertices_mm: np.ndarray
    triangles: np.ndarray
    traits: np.ndarray
    """For each vertex: the normal toward the viewer; how hollow it is, from -1 on a crest to 1 in a crease; the
    natural logarithm of its colour relative to the look's; and how strongly vessels show."""


def make_tissue(vertices_mm: np.ndarray, triangles: np.ndarray, smoothing: int = 4) -> Tissue:
    """Plain tissue from triangles whose normals point away from the viewer. `smoothing` hides voxels in shading."""
    vertices_mm = np.asarray(vertices_mm, np.float32)
    count = len(triangles)
    entries = (np.ones(3 * count, np.float32), triangles.ravel(), np.arange(0, 3 * count + 1, 3, dtype=np.int32))
    corners = sparse.csr_array(entries, shape=(count, len(vertices_mm)))
    share = 1 / np.maximum(3 * corners.sum(axis=0), 1)[:, None]

    def smoothed(values: np.ndarray, rounds: int) -> np.ndarray:
        for _ in range(rounds):
            values = corners.T @ (corners @ values) * share
        return values

    first, second, third = (vertices_mm.take(triangles[:, corner], axis=0) for corner in range(3))
    areas = corners.T @ np.cross(third - first, second - first)
    normals = unit(smoothed(areas, smoothing))
    rise_mm = ((smoothed(vertices_mm, 1) - vertices_mm) * normals).sum(axis=1, keepdims=True)
    area_mm2 = np.linalg.norm(areas, axis=1, keepdims=True) * share + 1e-6
    traits = np.zeros((len(vertices_mm), TRAITS), np.float32)
    traits[:, NORMAL], traits[:, VASCULAR] = normals, 1
    traits[:, HOLLOW] = np.tanh(3 * smoothed(rise_mm, 4) / smoothed(area_mm2, 1).clip(1e-6))[:, 0]
    return Tissue(vertices_mm, triangles, traits)


def join(pieces: list[Tissue]) -> Tissue:
    starts = np.cumsum([0, *(len(piece.vertices_mm) for piece in pieces[:-1])]).tolist()
    return Tissue(
        np.concatenate([piece.vertices_mm for piece in pieces]),
        np.concatenate([piece.triangles + start for piece, start in zip(pieces, starts, strict=True)]),
        np.concatenate([piece.traits for piece in pieces]),
    )


@dataclass(frozen=True)
class Wall:
    """Everything that stands still. Its triangles are the tissue's, then those of any polyps or props."""

    caster: RayCaster
    traits: np.ndarray
    first_added: int
    """The first triangle of the polyps or props."""
    props: Solids | None = None
