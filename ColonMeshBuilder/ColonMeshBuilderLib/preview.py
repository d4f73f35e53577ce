"""Gas at a threshold, tinted over the scan. The slice views do the work, so it follows a slider at once."""

from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from Sim2RealEndoCommon.nodes import addTransientDisplay, addTransientNode, removeNodes

_BELOW_ANY_SCAN_HU = -32768


class ThresholdPreview:
    def __init__(self) -> None:
        self._tint: Any = None
        self._volume: Any = None
        self._earlier: list[tuple[Any, str | None, float]] = []

    @property
    def active(self) -> bool:
        return bool(self._tint and self._tint.GetScene())

    def show(self, volume: Any, thresholdHu: float) -> None:
        if not self.active or volume != self._volume:
            self.hide()
            self._begin(volume)
        self._tint.GetDisplayNode().SetThreshold(_BELOW_ANY_SCAN_HU, thresholdHu)

    def hide(self) -> None:
        for layers, foregroundId, opacity in self._earlier if self.active else ():
            if layers.GetForegroundVolumeID() == self._tint.GetID():
                layers.SetForegroundVolumeID(foregroundId)
                layers.SetForegroundOpacity(opacity)
        removeNodes(self._tint)
        self._tint, self._volume, self._earlier = None, None, []

    def _begin(self, volume: Any) -> None:
        self._volume, self._tint = volume, addTransientNode("vtkMRMLScalarVolumeNode", _("Gas preview"))
        voxels = vtk.vtkImageData()
        voxels.ShallowCopy(volume.GetImageData())
        self._tint.CopyOrientation(volume)
        self._tint.SetAndObserveImageData(voxels)
        self._tint.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        display = addTransientDisplay(self._tint, "vtkMRMLScalarVolumeDisplayNode")
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(_BELOW_ANY_SCAN_HU - 2, _BELOW_ANY_SCAN_HU - 1)  # Everything at full colour.
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGreen")
        display.SetInterpolate(False)
        display.SetApplyThreshold(True)
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if layers.GetBackgroundVolumeID() == volume.GetID():
                self._earlier.append((layers, layers.GetForegroundVolumeID(), layers.GetForegroundOpacity()))
                layers.SetForegroundVolumeID(self._tint.GetID())
                layers.SetForegroundOpacity(0.5)
