"""Reading, moving and making meshes. Safe to use in a thread."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk


def transformedMesh(mesh: Any, transform: Any) -> Any:
    return vtk.vtkTransformPolyDataFilter(transform=transform)(mesh)


def movedMesh(mesh: Any, matrix: np.ndarray) -> Any:
    """A moved copy. A mirror would turn a surface inside out, so its triangles are turned back."""
    transform = vtk.vtkTransform()
    transform.SetMatrix(matrix.ravel())
    moved = transformedMesh(mesh, transform)
    return vtk.vtkReverseSense()(moved) if np.linalg.det(matrix) < 0 else moved


def readMesh(path: Path, fileToNode: np.ndarray) -> Any:
    """A .vtp of triangles, moved and ready for smooth shading."""
    return vtk.vtkTriangleMeshPointNormals()(movedMesh(vtk.vtkXMLPolyDataReader(file_name=str(path))(), fileToNode))


def joinedMeshes(meshes: Iterable[Any]) -> Any:
    append = vtk.vtkAppendPolyData()
    for mesh in meshes:
        append.AddInputData(mesh)
    append.Update()
    return append.GetOutput()


def ballAt(point: Any, radius: float) -> Any:
    return vtk.vtkSphereSource(center=list(point), radius=radius, phi_resolution=24, theta_resolution=24)()


def tubeThrough(points: np.ndarray, radius: float) -> Any:
    line = vtk.vtkLineSource(points=vtk.vtkPoints(data=numpy_to_vtk(np.ascontiguousarray(points), deep=True)))()
    return vtk.vtkTubeFilter(radius=radius, number_of_sides=12)(line)
