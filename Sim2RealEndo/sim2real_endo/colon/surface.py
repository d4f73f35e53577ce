"""Triangle surfaces: from a field, and to and from VTK."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from sim2real_endo.colon.volume import Volume


@dataclass(frozen=True)
class Surface:
    vertices_mm: np.ndarray
    """(n, 3) float32, LPS."""
    triangles: np.ndarray
    """(m, 3) int32, wound so that normals point out of what it encloses."""

    @classmethod
    def from_vtk(cls, mesh: vtkPolyData) -> "Surface":
        triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        return cls(vtk_to_numpy(mesh.GetPoints().GetData()).astype(np.float32), triangles.astype(np.int32))

    def to_vtk(self) -> vtkPolyData:
        points, cells, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(self.vertices_mm, deep=True))
        offsets = np.arange(0, self.triangles.size + 1, 3, dtype=np.int32)
        cells.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(self.triangles.ravel(), deep=True))
        mesh.SetPoints(points)
        mesh.SetPolys(cells)
        return mesh

    @cached_property
    def _vertex_tree(self) -> Any:
        from scipy.spatial import KDTree  # Slow to load, and writing a mesh does not need it.

        return KDTree(self.vertices_mm, leafsize=64, balanced_tree=False, compact_nodes=False)

    def nearest_wall(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance from each point to the nearest vertex, and that vertex."""
        distance_mm, vertex = self._vertex_tree.query(points_mm)
        return distance_mm, self.vertices_mm[vertex]


def contour(field: Volume, level: float, *, smooth: bool) -> Surface:
    """The closed surface round the values above `level`, which must not reach the edge of the field."""
    image = vtkImageData()
    image.SetDimensions(*field.values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(field.values.ravel()))
    step = vtkFlyingEdges3D(compute_normals=False, compute_scalars=False, input_data=image)
    step.SetValue(0, level)
    step.Update()
    if smooth:
        # A low-pass filter that, unlike plain averaging, shrinks neither folds nor polyps.
        step = vtkWindowedSincPolyDataFilter(
            input_data=step.GetOutput(),
            number_of_iterations=20,
            pass_band=0.08,
            normalize_coordinates=True,
            boundary_smoothing=False,
        )
        step.Update()
    in_voxels = Surface.from_vtk(step.GetOutput())
    steps_mm = field.steps_mm[::-1]
    triangles = in_voxels.triangles if np.linalg.det(steps_mm) > 0 else in_voxels.triangles[:, ::-1]
    vertices_mm = in_voxels.vertices_mm @ steps_mm.astype(np.float32) + field.origin_mm.astype(np.float32)
    return Surface(vertices_mm, np.ascontiguousarray(triangles))
