"""The one place where Slicer's RAS meets the LPS of the engine and its files."""

from typing import Any

import numpy as np
import slicer
import vtk

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def flipped(toWorld: np.ndarray) -> np.ndarray:
    """Turn a 4 x 4 matrix that leads into RAS into one that leads into LPS, or the reverse."""
    return _FLIP @ toWorld


def flippedPoints(points: Any) -> np.ndarray:
    """Turn (..., 3) points in RAS into LPS, or the reverse."""
    points = np.asarray(points)
    return points * _FLIP.diagonal()[:3].astype(np.result_type(points, np.float32))


def movedPoints(points: Any, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def nodeToWorld(node: Any) -> np.ndarray | None:
    """The matrix of all the transforms above a node; None if one of them warps."""
    matrix, parent = vtk.vtkMatrix4x4(), node.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        return None
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def nodeToFile(node: Any) -> np.ndarray:
    """From a node's own RAS to the LPS of the files that are made from it.

    Linear transforms are included, since they may be what puts the patient upright or to scale. A warp is left out:
    results that go under the same transform as the node are then warped alike.
    """
    toWorld = nodeToWorld(node)
    return flipped(np.eye(4) if toWorld is None else toWorld)
