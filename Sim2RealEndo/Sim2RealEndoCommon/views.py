"""Layouts and views. Only widgets use this; with no main window every call does nothing."""

from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import slicer

from Sim2RealEndoCommon.pictures import PICTURE_PLANE_MM

THREE_D_VIEW = (
    '<view class="vtkMRMLViewNode" singletontag="1"><property name="viewlabel" action="default">1</property></view>'
)
# Views of one group jump and scroll together; the CT's are in group 0.
_PICTURE_GROUP = 2718


def sliceView(tag: str, label: str, colour: str, orientation: str = "Axial", group: int = 0) -> str:
    properties = {"orientation": orientation, "viewlabel": label, "viewcolor": colour, "viewgroup": str(group)}
    lines = (f'<property name="{name}" action="default">{escape(text)}</property>' for name, text in properties.items())
    return f'<view class="vtkMRMLSliceNode" singletontag="{tag}">{"".join(lines)}</view>'


def pictureView(tag: str, label: str) -> str:
    return sliceView(tag, label, "#B9C4CF", group=_PICTURE_GROUP)


def grid(*rows: Sequence[str]) -> str:
    """The description of a layout with these rows of views."""

    def box(direction: str, parts: Sequence[str]) -> str:
        return f'<layout type="{direction}">{"".join(f"<item>{part}</item>" for part in parts)}</layout>'

    return box("vertical", [box("horizontal", views) for views in rows])


def registerLayout(layoutId: int, description: str) -> None:
    """Call this at start-up, since a saved scene may ask for the layout."""
    if layouts := slicer.app.layoutManager():
        layouts.layoutLogic().GetLayoutNode().AddLayoutDescription(layoutId, description)


def showLayout(layoutId: int) -> None:
    if layouts := slicer.app.layoutManager():
        layouts.setLayout(layoutId)


def leavePictureLayout() -> None:
    """Go back to Slicer's usual views if one of our layouts has the window."""
    layouts = slicer.app.layoutManager()
    if layouts and f">{_PICTURE_GROUP}<" in layouts.layoutLogic().GetLayoutNode().GetCurrentLayoutDescription():
        layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)


def sliceWidget(tag: str) -> Any:
    layouts = slicer.app.layoutManager()
    return layouts.sliceWidget(tag) if layouts else None


def showPicture(tag: str, volume: Any, overlay: Any = None, opacity: float = 0.5) -> None:
    """Fill a `pictureView` with a picture, the right way up whatever the user's preference for axial views."""
    widget = sliceWidget(tag)
    if widget is None:
        return
    layers = widget.mrmlSliceCompositeNode()
    layers.SetDoPropagateVolumeSelection(False)  # Or the next scan that is loaded takes the view.
    layers.SetBackgroundVolumeID(volume.GetID())
    layers.SetForegroundVolumeID(overlay.GetID() if overlay else None)
    layers.SetForegroundOpacity(opacity)
    layers.SetLabelVolumeID(None)
    # Only a change that is marked as the user's makes a view look for the picture's legend.
    layers.SetInteractionFlags(layers.BackgroundVolumeFlag)
    layers.Modified()
    layers.SetInteractionFlags(0)
    plane = np.diag([-1.0, 1.0, 1.0, 1.0])
    plane[2, 3] = PICTURE_PLANE_MM
    slicer.util.updateVTKMatrixFromArray(widget.mrmlSliceNode().GetSliceToRAS(), plane)
    widget.mrmlSliceNode().UpdateMatrices()
    widget.sliceLogic().FitSliceToBackground()


def showScan(volume: Any, tags: Sequence[str] = ("Red", "Green", "Yellow"), refit: bool = False) -> None:
    for widget in filter(None, map(sliceWidget, tags)):
        if refit or widget.mrmlSliceCompositeNode().GetBackgroundVolumeID() != volume.GetID():
            widget.mrmlSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
            widget.sliceLogic().FitSliceToBackground()


def jumpTo(pointRas: Sequence[float], tags: Sequence[str] = ("Red", "Green", "Yellow")) -> None:
    for widget in filter(None, map(sliceWidget, tags)):
        widget.mrmlSliceNode().JumpSliceByOffsetting(*pointRas)


def lookAt(node: Any) -> None:
    """Fill the 3D view with a node, seen from the front."""
    layouts = slicer.app.layoutManager()
    widget = layouts.threeDWidget(0) if layouts else None
    if widget is None:
        return
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    centre, size = bounds.reshape(3, 2).mean(axis=1), np.ptp(bounds.reshape(3, 2), axis=1)
    widget.mrmlViewNode().SetBoxVisible(False)
    widget.mrmlViewNode().SetAxisLabelsVisible(False)
    camera = widget.threeDView().cameraNode()
    distance = 0.55 * max(size[0], size[2]) / np.tan(np.radians(camera.GetViewAngle() / 2)) + size[1] / 2
    camera.SetFocalPoint(centre)
    camera.SetPosition(centre + np.array([0, distance, 0]))
    camera.SetViewUp(0, 0, 1)
    camera.ResetClippingRange()
