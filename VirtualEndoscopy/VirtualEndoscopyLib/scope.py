"""The nodes that show the endoscope: its colour picture, its depth, and its tip in the patient."""

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from Sim2RealEndoCommon import pictures
from Sim2RealEndoCommon.coordinates import flipped
from Sim2RealEndoCommon.meshes import ballAt, joinedMeshes
from Sim2RealEndoCommon.nodes import addTransientDisplay, addTransientNode, removeNodes

_TIP_COLOUR = (1.0, 0.9, 0.0)


def _tipMesh() -> Any:
    """A ball at the lens, and a cone that opens the way it looks."""
    cone = vtk.vtkConeSource(height=30, radius=12, resolution=24, center=(0, 0, 15), direction=(0, 0, -1))()
    return joinedMeshes([ballAt((0, 0, 0), 5), cone])


class ScopeNodes:
    def __init__(self, inColon: bool) -> None:
        self.inColon = inColon
        self.colour = pictures.addColourPicture(_("Endoscope"))
        self.depth = pictures.addDepthPicture(_("Depth (mm)"), 0, 80 if inColon else 160)
        self.tipToWorld = addTransientNode("vtkMRMLLinearTransformNode", _("Endoscope pose"))
        self.tip = addTransientNode("vtkMRMLModelNode", _("Endoscope tip"))
        self.tip.SetAndObservePolyData(_tipMesh())
        self.tip.SetAndObserveTransformNodeID(self.tipToWorld.GetID())
        self.tip.SetSelectable(False)
        display = addTransientDisplay(self.tip, "vtkMRMLModelDisplayNode")
        display.SetColor(_TIP_COLOUR)
        display.SetAmbient(0.5)
        display.SetVisibility(inColon)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(3)
        pictures.addLegend(self.depth, _("mm"))
        self._all = (self.colour, self.depth, self.tip, self.tipToWorld)

    @property
    def inScene(self) -> bool:
        return all(node.GetScene() for node in self._all)

    @property
    def tipRas(self) -> list[float]:
        return slicer.util.arrayFromTransformMatrix(self.tipToWorld)[:3, 3].tolist()

    def show(self, pose: np.ndarray, rgb: np.ndarray, depthMm: np.ndarray) -> None:
        pictures.setPicture(self.colour, rgb)
        pictures.setPicture(self.depth, depthMm)
        slicer.util.updateTransformMatrixFromArray(self.tipToWorld, flipped(pose))

    def remove(self) -> None:
        removeNodes(*self._all)
