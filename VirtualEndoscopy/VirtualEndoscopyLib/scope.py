"""The nodes that show the endoscope: its colour picture, its depth, and its tip in the patient."""

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from Sim2RealEndoCommon import pictures
from Sim2RealEndoCommon.coordinates import flipped

_TIP_COLOUR = (1.0, 0.9, 0.0)


def _tipMesh() -> Any:
    """A ball at the lens, and a cone that opens the way it looks."""
    ball, cone, both = vtk.vtkSphereSource(), vtk.vtkConeSource(), vtk.vtkAppendPolyData()
    ball.SetRadius(5)
    ball.SetPhiResolution(16)
    ball.SetThetaResolution(16)
    cone.SetHeight(30)
    cone.SetRadius(12)
    cone.SetResolution(24)
    cone.SetCenter(0, 0, 15)
    cone.SetDirection(0, 0, -1)
    for part in (ball, cone):
        both.AddInputConnection(part.GetOutputPort())
    both.Update()
    return both.GetOutput()


class ScopeNodes:
    def __init__(self, inColon: bool) -> None:
        self.inColon = inColon
        self.colour = pictures.addColourPicture(_("Endoscope"))
        self.depth = pictures.addDepthPicture(_("Depth (mm)"), 0, 80 if inColon else 160)
        self.tipToWorld = pictures.addTransientNode("vtkMRMLLinearTransformNode", _("Endoscope pose"))
        self.tip = pictures.addTransientNode("vtkMRMLModelNode", _("Endoscope tip"))
        self.tip.SetAndObservePolyData(_tipMesh())
        self.tip.SetAndObserveTransformNodeID(self.tipToWorld.GetID())
        self.tip.SetSelectable(False)
        display = pictures.addTransientDisplay(self.tip, "vtkMRMLModelDisplayNode")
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
        pictures.removeNodes(*self._all)
