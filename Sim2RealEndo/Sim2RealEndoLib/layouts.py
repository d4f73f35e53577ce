"""Putting a review, a crop or a run's preview in the slice views."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import views
from Sim2RealEndoLib.board import CROP, ERROR, FRAME, PREVIEW, RESULT, SEEN, TRUTH, pixelToRas
from Sim2RealEndoLib.viewer import SEGMENTS, Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.crop import CropCheck

# Saved scenes name these.
_LAYOUT_IDS = range(27182, 27188)
PAIR_LAYOUT, TRUTH_LAYOUT, CROP_LAYOUT, SURFACE_LAYOUT, STACKED_LAYOUT, PREVIEW_LAYOUT = _LAYOUT_IDS
_LEGEND_PIXELS = 60


def registerLayouts() -> None:
    pair = [views.pictureView(FRAME, _("Frame")), views.pictureView(RESULT, _("Prediction"))]
    truth = [views.pictureView(ERROR, _("Error")), views.pictureView(TRUTH, _("Truth"))]
    crop = [views.pictureView(CROP, _("Crop")), views.pictureView(SEEN, _("What the model sees"))]
    views.registerLayout(PAIR_LAYOUT, views.grid(pair))
    views.registerLayout(TRUTH_LAYOUT, views.grid(pair, truth))
    views.registerLayout(CROP_LAYOUT, views.grid(crop))
    views.registerLayout(SURFACE_LAYOUT, views.grid(pair, [views.THREE_D_VIEW]))
    views.registerLayout(STACKED_LAYOUT, views.grid(pair[:1], pair[1:]))
    views.registerLayout(PREVIEW_LAYOUT, views.grid([views.pictureView(PREVIEW, _("Training preview"))]))


@dataclass(frozen=True)
class Content:
    """What one view shows."""

    picture: Any
    overlay: Any = None
    area: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom edge of the pixels that should fill the view; by default all."""
    hasLegend: bool = False


def reviewLayout(viewer: Viewer) -> int:
    """The pair stands side by side, or one over the other where that makes wide frames larger."""
    if viewer.review.hasTruth:
        return TRUTH_LAYOUT
    viewport, (left, top, right, bottom) = slicer.app.layoutManager().viewport(), viewer.area
    shape = (right - left) * viewer.pixelAspect / (bottom - top)
    return STACKED_LAYOUT if (viewport.height / 2 - _LEGEND_PIXELS) * shape > viewport.width / 2 else PAIR_LAYOUT


def reviewContents(viewer: Viewer) -> dict[str, Content]:
    board, isDepth, contents = viewer.board, viewer.review.kind == "depth", {}
    for tag in (FRAME, RESULT, TRUTH, ERROR) if viewer.review.hasTruth else (FRAME, RESULT):
        overlaid = isDepth and tag in (RESULT, TRUTH)
        picture, overlay = (board[FRAME], board[tag]) if overlaid else (board[tag] or board[FRAME], None)
        contents[tag] = Content(picture, overlay, viewer.area, isDepth)
    return contents


def cropContents(check: "CropCheck") -> dict[str, Content]:
    height, width = check.examples[check.index].rgb.shape[:2]
    withHandles = -width // 20, -height // 20, width + width // 20, height + height // 20
    return {CROP: Content(check.board[CROP], area=withHandles), SEEN: Content(check.board[SEEN])}


def setOpacity(viewer: Viewer, opacity: float) -> None:
    for widget in filter(None, map(views.sliceWidget, (RESULT, TRUTH))):
        widget.mrmlSliceCompositeNode().SetForegroundOpacity(opacity)
    if viewer.board[SEGMENTS] and viewer.board[SEGMENTS].GetDisplayNode():
        viewer.board[SEGMENTS].GetDisplayNode().SetOpacity2DFill(opacity)


class Screen:
    """Fits a view again only when its content changes, so that the user's zoom lasts from frame to frame."""

    def __init__(self, refresh: Callable[[], None]) -> None:
        self._refresh = refresh
        self._shown: dict[str, Any] = {}
        self._layoutBefore = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self._sized = qt.QTimer()
        self._sized.setSingleShot(True)
        self._sized.connect("timeout()", self._fitAgain)

    def take(self, layoutId: int) -> None:
        if slicer.app.layoutManager().layout not in _LAYOUT_IDS:
            self._layoutBefore = slicer.app.layoutManager().layout
        views.showLayout(layoutId)
        self._shown.clear()
        self._sized.start(0)  # The views have their sizes only after a turn of the event loop.

    def giveBack(self) -> None:
        if slicer.app.layoutManager().layout in _LAYOUT_IDS:
            views.showLayout(self._layoutBefore)

    def _fitAgain(self) -> None:
        self._shown.clear()
        self._refresh()

    def show(self, contents: dict[str, Content]) -> None:
        for tag, content in contents.items():
            if content.picture and (widget := views.sliceWidget(tag)):
                state = content, content.picture.GetImageData().GetDimensions()
                if self._shown.get(tag) != state:
                    self._shown[tag] = state
                    views.showPicture(tag, content.picture, content.overlay)
                    _zoom(widget.mrmlSliceNode(), content)


def _zoom(view: Any, content: Content) -> None:
    """Fill the view with the content's area, above a strip for the legend."""
    if content.area is None:
        return
    (left, top, right, bottom), aspect = content.area, content.picture.GetSpacing()[0]
    width, height, _slices = view.GetDimensions()
    strip = min(_LEGEND_PIXELS, height // 3) if content.hasLegend else 0
    mmPerPixel = max((right - left) * aspect / width, (bottom - top) / (height - strip))
    centre = np.array([(left + right - 1) / 2, (top + bottom - 1 + strip * mmPerPixel) / 2, 0, 1])
    view.SetFieldOfView(width * mmPerPixel, height * mmPerPixel, view.GetFieldOfView()[2])
    view.JumpSliceByCentering(*(pixelToRas(aspect) @ centre)[:3])
    for volume in filter(None, (content.picture, content.overlay)):
        if legend := slicer.modules.colors.logic().GetColorLegendDisplayNode(volume):
            legend.SetOrientation(legend.Horizontal)
            legend.SetNumberOfLabels(3)
            legend.SetSize(0.7 * strip / height, min(0.9, 320 / width))
            below = (height - strip - (bottom - top) / mmPerPixel) / 2
            legend.SetPosition(0.5, (below + 4) / (height - 0.7 * strip))
