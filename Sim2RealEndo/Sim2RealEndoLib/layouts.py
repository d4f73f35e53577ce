"""Putting a review or a crop in the slice views."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from Sim2RealEndoCommon import views
from Sim2RealEndoLib.board import CROP, ERROR, FRAME, RESULT, SEEN, TRUTH
from Sim2RealEndoLib.viewer import SEGMENTS, Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.crop import CropCheck

PAIR_LAYOUT, TRUTH_LAYOUT, CROP_LAYOUT, SURFACE_LAYOUT = 27182, 27183, 27184, 27185


def registerLayouts() -> None:
    pair = [views.pictureView(FRAME, _("Frame")), views.pictureView(RESULT, _("Prediction"))]
    truth = [views.pictureView(ERROR, _("Error")), views.pictureView(TRUTH, _("Truth"))]
    crop = [views.pictureView(CROP, _("Crop")), views.pictureView(SEEN, _("What the model sees"))]
    views.registerLayout(PAIR_LAYOUT, views.grid(pair))
    views.registerLayout(TRUTH_LAYOUT, views.grid(pair, truth))
    views.registerLayout(CROP_LAYOUT, views.grid(crop))
    views.registerLayout(SURFACE_LAYOUT, views.grid(pair, [views.THREE_D_VIEW]))


def reviewLayout(viewer: Viewer) -> int:
    return TRUTH_LAYOUT if viewer.review.hasTruth else PAIR_LAYOUT


def reviewLayers(viewer: Viewer) -> dict[str, tuple[Any, Any]]:
    """The picture and the overlay of each view."""
    board, overlaid = viewer.board, viewer.review.kind == "depth"
    layers = {FRAME: (board[FRAME], None)}
    for tag in (RESULT, TRUTH) if viewer.review.hasTruth else (RESULT,):
        layers[tag] = (board[FRAME], board[tag]) if overlaid else (board[tag] or board[FRAME], None)
    return layers | ({ERROR: (board[ERROR], None)} if viewer.review.hasTruth else {})


def cropLayers(check: "CropCheck") -> dict[str, tuple[Any, Any]]:
    return {tag: (check.board[tag], None) for tag in (CROP, SEEN)}


def setOpacity(viewer: Viewer, opacity: float) -> None:
    for widget in filter(None, map(views.sliceWidget, (RESULT, TRUTH))):
        widget.mrmlSliceCompositeNode().SetForegroundOpacity(opacity)
    if viewer.board[SEGMENTS] and viewer.board[SEGMENTS].GetDisplayNode():
        viewer.board[SEGMENTS].GetDisplayNode().SetOpacity2DFill(opacity)


class Screen:
    """Fits a view again only when its nodes or their size change, so that a zoom lasts from frame to frame."""

    def __init__(self, refresh: Callable[[], None]) -> None:
        self._refresh = refresh
        self._shown: dict[str, Any] = {}
        self._sized = qt.QTimer()
        self._sized.setSingleShot(True)
        self._sized.connect("timeout()", self._fitAgain)

    def take(self, layoutId: int) -> None:
        views.showLayout(layoutId)
        self._shown.clear()
        self._sized.start(0)  # The views have their sizes only after a turn of the event loop.

    def _fitAgain(self) -> None:
        self._shown.clear()
        self._refresh()

    def show(self, layers: dict[str, tuple[Any, Any]]) -> None:
        for tag, (picture, overlay) in layers.items():
            if picture and views.sliceWidget(tag):
                content = picture, overlay, picture.GetImageData().GetDimensions()
                if self._shown.get(tag) != content:
                    self._shown[tag] = content
                    views.showPicture(tag, picture, overlay)
