"""Volumes and segments, to and from the files that workers read and write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

_NRRD_TYPES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Voxels:
    """An image and its place, with no header: nothing about the patient can travel with it. Safe to use in a thread."""

    values: np.ndarray
    """Indexed [k, j, i]."""
    indexToSpace: np.ndarray

    def moved(self, matrix: np.ndarray) -> "Voxels":
        return Voxels(self.values, matrix @ self.indexToSpace)

    def write(self, path: Path) -> None:
        """As an uncompressed NRRD in LPS, straight from Slicer's own memory."""
        axes = [f"({','.join(map(repr, column))})" for column in self.indexToSpace[:3].T.tolist()]
        header = {
            "type": _NRRD_TYPES.get(self.values.dtype.name, self.values.dtype.name),
            "dimension": 3,
            "space": "left-posterior-superior",
            "sizes": " ".join(map(str, self.values.shape[::-1])),
            "space directions": " ".join(axes[:3]),
            "space origin": axes[3],
            "endian": "little",
            "encoding": "raw",
        }
        with path.open("wb") as file:
            file.write("".join(["NRRD0004\n", *(f"{key}: {text}\n" for key, text in header.items()), "\n"]).encode())
            file.write(np.ascontiguousarray(self.values).data)


def readVoxels(path: Path) -> Voxels:
    """In LPS."""
    import SimpleITK

    image = SimpleITK.ReadImage(str(path))
    indexToLps = np.eye(4)
    indexToLps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    indexToLps[:3, 3] = image.GetOrigin()
    return Voxels(np.array(SimpleITK.GetArrayViewFromImage(image)), indexToLps)


def _voxelsOf(image: Any, indexToRas: Any) -> Voxels:
    matrix = slicer.util.arrayFromVTKMatrix(indexToRas)
    matrix[:, 3] = matrix @ (*image.GetExtent()[::2], 1)
    scalars = image.GetPointData().GetScalars()
    if scalars is None or image.GetNumberOfPoints() == 0:
        return Voxels(np.zeros((1, 1, 1), np.uint8), matrix)
    return Voxels(vtk_to_numpy(scalars).reshape(image.GetDimensions()[::-1]), matrix)


def volumeVoxels(volume: Any) -> Voxels:
    """In the node's own RAS, without a copy."""
    indexToRas = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(indexToRas)
    return _voxelsOf(volume.GetImageData(), indexToRas)


def segmentLayer(segmentation: Any, segmentId: str) -> tuple[Voxels, int]:
    """The label map that holds a segment, perhaps among others, and the segment's value in it."""
    segmentation.CreateBinaryLabelmapRepresentation()
    image, indexToRas = segmentation.GetBinaryLabelmapInternalRepresentation(segmentId), vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(indexToRas)
    return _voxelsOf(image, indexToRas), segmentation.GetSegmentation().GetSegment(segmentId).GetLabelValue()


def writeSegment(layer: Voxels, value: int, path: Path) -> None:
    Voxels((layer.values == value).view(np.uint8), layer.indexToSpace).write(path)


def _fill(image: Any, voxels: Voxels) -> Any:
    image.SetDimensions(voxels.values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.values.ravel(), deep=True))
    return image


def addVolume(voxels: Voxels, name: str) -> Any:
    """It has no file, so Slicer offers to save it with the scene."""
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", slicer.mrmlScene.GenerateUniqueName(name))
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(voxels.indexToSpace))
    volume.SetAndObserveImageData(_fill(vtk.vtkImageData(), voxels))
    volume.CreateDefaultDisplayNodes()
    return volume


def setSegment(segmentation: Any, segmentId: str, name: str, colour: tuple[float, ...], voxels: Voxels) -> None:
    """Add or replace a segment, from voxels that are 0 or 1."""
    image = _fill(slicer.vtkOrientedImageData(), voxels)
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(voxels.indexToSpace))
    if segmentation.GetSegmentation().GetSegment(segmentId):
        segmentation.RemoveSegment(segmentId)
    segmentation.AddSegmentFromBinaryLabelmapRepresentation(image, name, colour, segmentId)
