"""Small colons of known shape, and checks on them that do not use our ray caster."""

import numpy as np
import vtk
from vtk.util import numpy_support

from sim2real_endo.geometry import Centerline, ColonGeometry


def bent_tube(shift_mm=(300, -200, -1400), radius_mm=14.0, fold_mm=4.0):
    """Half a ring of 60 mm with folds and closed ends, far from the origin as a scanner has it."""
    rings, sides = 150, 40
    turn, around = np.meshgrid(np.linspace(0, np.pi, rings), np.arange(sides) * 2 * np.pi / sides, indexing="ij")
    radius = radius_mm - fold_mm * np.cos(turn * 8) ** 8
    radius[[0, -1]] = 0
    reach = 60 + radius * np.cos(around)
    points = np.stack([reach * np.cos(turn), reach * np.sin(turn), radius * np.sin(around)], -1).reshape(-1, 3)
    index = np.arange(rings * sides).reshape(rings, sides)
    beside = np.roll(index, -1, axis=1)
    triangles = np.stack([index[:-1], index[1:], beside[:-1], beside[:-1], index[1:], beside[1:]], -1).reshape(-1, 3)
    along = np.linspace(0.2, np.pi - 0.2, 34)
    centre = 60 * np.column_stack([np.cos(along), np.sin(along), 0 * along])
    clear = np.linalg.norm(centre[:, None] - points, axis=-1).min(axis=1)
    line = Centerline(centre + shift_mm, clear)
    return ColonGeometry((points + shift_mm).astype(np.float32), triangles.astype(np.int32), (line,), "tube")


def two_pieces():
    first, second = bent_tube(), bent_tube((300, -200, -1350))
    return ColonGeometry(
        np.concatenate([first.vertices_mm, second.vertices_mm]),
        np.concatenate([first.triangles, second.triangles + len(first.vertices_mm)]),
        first.centerlines + second.centerlines,
        "two",
    )


def _polydata(vertices, triangles):
    points, cells = vtk.vtkPoints(), vtk.vtkCellArray()
    points.SetData(numpy_support.numpy_to_vtk(np.asarray(vertices, float), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
    return vtk.vtkPolyData(points=points, polys=cells)


def distance_mm(vertices, triangles, points):
    """From each point to the nearest triangle, by VTK."""
    locator = vtk.vtkCellLocator(data_set=_polydata(vertices, triangles))
    locator.BuildLocator()
    squared, found = vtk.reference(0.0), []
    for point in points:
        locator.FindClosestPoint(point, [0.0] * 3, vtk.reference(0), vtk.reference(0), squared)
        found.append(float(squared) ** 0.5)
    return np.array(found)


def crossings(vertices, triangles, starts, ends):
    """Whether each segment meets the surface, by VTK."""
    tree = vtk.vtkStaticCellLocator(data_set=_polydata(vertices, triangles))
    tree.BuildLocator()
    unused = vtk.reference(0.0), [0.0] * 3, [0.0] * 3, vtk.reference(0)
    return np.array([tree.IntersectWithLine(a, b, 1e-9, *unused) != 0 for a, b in zip(starts, ends, strict=True)])
