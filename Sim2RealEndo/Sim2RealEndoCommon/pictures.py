"""Frames and depth maps as one-slice volumes."""

from typing import Any

import numpy as np
import slicer

from Sim2RealEndoCommon.nodes import addTransientDisplay, addTransientNode

# Slice views draw every model, curve and segment that crosses their plane, so pictures lie far from any patient.
PICTURE_PLANE_MM = -10_000.0
# Columns run to the right of an axial view and rows run down, at one millimetre a pixel.
PIXEL_TO_RAS = np.array([[-1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, PICTURE_PLANE_MM], [0, 0, 0, 1]])
_DEPTH_COLOURS = "Sim2RealEndoDepth"


def addColourPicture(name: str, saved: bool = False) -> Any:
    """Transient, unless it is to be `saved` with the scene."""
    add = slicer.mrmlScene.AddNewNodeByClass if saved else addTransientNode
    volume, display = add("vtkMRMLVectorVolumeNode", name), add("vtkMRMLVectorVolumeDisplayNode", f"{name} display")
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(PIXEL_TO_RAS))
    volume.SetVoxelVectorType(volume.VoxelVectorTypeColorRGB)
    volume.SetAndObserveDisplayNodeID(display.GetID())
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 255)
    return volume


def addDepthPicture(name: str, nearest: float, farthest: float) -> Any:
    """Its voxels are the depth itself, so Slicer's data probe reads it out. Zero, which means none, is not drawn."""
    volume = addTransientNode("vtkMRMLScalarVolumeNode", name)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(PIXEL_TO_RAS))
    display = addTransientDisplay(volume, "vtkMRMLScalarVolumeDisplayNode")
    display.SetAndObserveColorNodeID(depthColours().GetID())
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(nearest, farthest)
    display.SetInterpolate(False)
    display.SetThreshold(1e-6, 1e9)
    display.SetApplyThreshold(True)
    return volume


def setPicture(volume: Any, picture: np.ndarray) -> None:
    """`picture` is (height, width) or (height, width, 3)."""
    slicer.util.updateVolumeFromArray(volume, picture[np.newaxis])


def depthColours() -> Any:
    """The colour table of the engine's own pictures of depth, from near to far."""
    from sim2real_endo.datasets.pictures import colour_depth

    node = slicer.mrmlScene.GetFirstNode(_DEPTH_COLOURS, "vtkMRMLColorTableNode")
    if node is None:
        node = addTransientNode("vtkMRMLColorTableNode", _DEPTH_COLOURS)
        ramp = colour_depth(np.arange(1, 257, dtype=np.float32)[np.newaxis], (1, 256))[0] / 255
        wasModifying = node.StartModify()
        node.SetTypeToUser()
        node.SetNumberOfColors(len(ramp))
        node.GetLookupTable().SetTableRange(0, len(ramp) - 1)
        for index, colour in enumerate(ramp):
            node.SetColor(index, *colour, 1.0)
        node.EndModify(wasModifying)
    return node


def addLegend(volume: Any, title: str, labelFormat: str = "%.0f") -> Any:
    """A colour bar in each view that shows `volume`."""
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    legend.SetSaveWithScene(False)
    legend.SetTitleText(title)
    legend.SetLabelFormat(labelFormat)
    legend.SetSize(0.1, 0.5)
    return legend
