"""The colon's wall as small triangles, each of which is either seen or missed."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.sparse import coo_array, csr_array

from sim2real_endo.colon.surface import Surface
from sim2real_endo.endoscope.vectors import cross_planes, dot_planes

LONGEST_EDGE_MM = 3.0
_TOLERATED_COARSE_SHARE = 0.02


@dataclass(frozen=True)
class Wall:
    vertices_mm: np.ndarray
    triangles: np.ndarray
    centres_mm: np.ndarray
    outward: np.ndarray
    """The unit normal of each triangle, out of the lumen."""
    areas_mm2: np.ndarray

    @cached_property
    def neighbours(self) -> csr_array:
        """A graph of the triangles that share an edge, each link held in one direction."""
        first, second = self.triangles.ravel(), self.triangles[:, [1, 2, 0]].ravel()
        edges = np.minimum(first, second).astype(np.int64) * len(self.vertices_mm) + np.maximum(first, second)
        order = np.argsort(edges)
        shared = np.flatnonzero(np.diff(edges[order]) == 0)
        owners = (order // 3).astype(np.int32)
        count = len(self.triangles)
        links = np.ones(len(shared), np.float32)
        return coo_array((links, (owners[shared], owners[shared + 1])), shape=(count, count)).tocsr()


def _measure(vertices_mm: np.ndarray, triangles: np.ndarray) -> tuple[Wall, np.ndarray]:
    planes = np.ascontiguousarray(vertices_mm.T)
    a, b, c = (planes.take(corner, axis=1) for corner in triangles.T)
    sides = b - a, c - b, a - c
    across = cross_planes(*sides[:2])
    double_areas = np.sqrt(dot_planes(across, across))
    centres_mm, outward = cv2.transpose((a + b + c) / 3), cv2.transpose(across / double_areas.clip(1e-12, np.inf))
    longest_mm = np.sqrt(np.max([dot_planes(side, side) for side in sides], axis=0))
    return Wall(vertices_mm, triangles, centres_mm, outward, double_areas.astype(np.float64) / 2), longest_mm


def build_wall(vertices_mm: np.ndarray, triangles: np.ndarray) -> Wall:
    """A coarse mesh is split first, without changing its shape, because a triangle is judged by its centre."""
    wall, longest_mm = _measure(np.asarray(vertices_mm, np.float32), triangles)
    if wall.areas_mm2[longest_mm > LONGEST_EDGE_MM].sum() <= _TOLERATED_COARSE_SHARE * wall.areas_mm2.sum():
        return wall
    from vtkmodules.vtkFiltersModeling import vtkAdaptiveSubdivisionFilter  # Slow to load, and seldom needed.

    splitter = vtkAdaptiveSubdivisionFilter(maximum_edge_length=LONGEST_EDGE_MM, maximum_triangle_area=np.inf)
    fine = Surface.from_vtk(splitter(Surface(wall.vertices_mm, triangles.astype(np.int32)).to_vtk()))
    return _measure(fine.vertices_mm, fine.triangles)[0]
