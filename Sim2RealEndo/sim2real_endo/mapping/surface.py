"""Coloured surfaces, and the one that a single depth map makes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from sim2real_endo.colon.mesh_files import write_mesh
from sim2real_endo.colon.surface import Surface
from sim2real_endo.endoscope.vectors import lengths
from sim2real_endo.mapping.views import View

GRAZING_COSINE = 0.12
"""Wall seen more obliquely than this cannot be told from the jump behind a fold."""


@dataclass(frozen=True)
class ColouredSurface:
    vertices: np.ndarray
    triangles: np.ndarray
    """Wound so that normals point into the lumen, where the camera was."""
    colours: np.ndarray
    """uint8 RGB for each vertex."""

    def keeping(self, chosen: np.ndarray) -> "ColouredSurface":
        """The chosen triangles and only their vertices."""
        triangles = self.triangles.compress(chosen, axis=0)
        used = np.zeros(len(self.vertices), bool)
        used[triangles] = True
        vertices, colours = (values.compress(used, axis=0) for values in (self.vertices, self.colours))
        return ColouredSurface(vertices, (np.cumsum(used, dtype=np.int32) - 1).take(triangles), colours)


@dataclass(frozen=True)
class _WithArrays(Surface):
    arrays: Mapping[str, np.ndarray]
    per_triangle: bool

    def to_vtk(self) -> vtkPolyData:
        mesh = super().to_vtk()
        for name, values in self.arrays.items():
            array = numpy_to_vtk(values, deep=True)
            array.SetName(name)
            (mesh.GetCellData() if self.per_triangle else mesh.GetPointData()).AddArray(array)
        return mesh


def write_surface(
    path: Path, vertices: np.ndarray, triangles: np.ndarray, arrays: Mapping[str, np.ndarray], *, per_triangle: bool
) -> None:
    write_mesh(_WithArrays(vertices.astype(np.float32), triangles.astype(np.int32), arrays, per_triangle), path)


def split_quads(quads: np.ndarray) -> np.ndarray:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def frame_surface(view: View, pose: np.ndarray) -> ColouredSurface:
    """A vertex for each pixel, torn where a fold hides the wall behind it."""
    points = np.ascontiguousarray((view.camera.rays * view.depth).reshape(3, -1).T)
    grid = np.arange(len(points), dtype=np.int32).reshape(view.depth.shape)
    triangles = split_quads(np.dstack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]).reshape(-1, 4))
    a, b, c = (points.take(corner, axis=0) for corner in triangles.T)
    normals = np.cross(b - a, c - a)
    facing = -np.einsum("ij,ij->i", normals, a) > GRAZING_COSINE * lengths(normals) * lengths(a)
    known = (a[:, 2] > 0) & (b[:, 2] > 0) & (c[:, 2] > 0)
    return ColouredSurface(points @ pose[:3, :3].T + pose[:3, 3], triangles, view.rgb.reshape(-1, 3)).keeping(
        facing & known
    )
