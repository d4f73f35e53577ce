"""The review that is open, and its present frame as volumes and a segment."""

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import pictures
from Sim2RealEndoCommon.images import Voxels, setSegment
from Sim2RealEndoCommon.nodes import addTransientDisplay
from Sim2RealEndoLib.board import ERROR, FRAME, RESULT, TRUTH, Board, pixelToRas, showOnlyIn

if TYPE_CHECKING:
    from sim2real_endo.datasets.lens import LensArea
    from Sim2RealEndoLib.review import Page, Review

SEGMENTS, INSTRUMENT = "Segments", "Instrument"
_LARGEST_ERROR_PERCENT = 40


class Viewer:
    """Its nodes are `board[FRAME]`, `[RESULT]` (depth or translation), `[SEGMENTS]`, `[TRUTH]` and `[ERROR]`."""

    def __init__(self, review: "Review", page: "Page") -> None:
        self.review, self.page = review, page
        self.board = Board()
        self.isOpen = True
        self._shape, self.pixelAspect = (1, 1), 1.0
        self.area = (0, 0, 1, 1)
        """The left, top, right and bottom edge of all that the lens has filled in frames of the present size."""
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self._release())
        self.show(page)

    def _release(self) -> None:
        self.isOpen = False
        slicer.mrmlScene.RemoveObserver(self._observer)
        self.review.frames.close()

    def close(self) -> None:
        self._release()
        self.board.clear()

    @property
    def depthTitle(self) -> str:
        return _("Depth (mm)") if self.review.inMillimetres else _("Relative depth")

    def depthText(self, depth: float) -> str:
        if not depth > 0:
            return _("no depth")
        return f"{depth:.0f} mm" if self.review.inMillimetres else f"{depth:.2f}"

    def show(self, page: "Page") -> None:
        """Whatever a page lacks is drawn empty, so that nothing of the frame before stays on it."""
        self.page, kind = page, self.review.kind
        if page.frame:
            self._measure(page.frame.lens)
        self._drawColour(FRAME, _("Frame"), page.frame.rgb if page.frame else None)
        if kind == "translation":
            self._drawColour(RESULT, _("Translation"), page.prediction)
        elif kind == "mask":
            self._drawSegment(page.prediction)
        else:
            digits = "%.0f" if self.review.inMillimetres else "%.2f"
            self._drawValues(RESULT, self.depthTitle, page.prediction, self.review.depthRange, digits)
        if self.review.hasTruth and kind == "mask":
            self._drawColour(TRUTH, _("True mask"), page.truth)
            self._drawColour(ERROR, _("Mask error"), page.errorMap)
        elif self.review.hasTruth:
            title = _("True depth (mm)") if self.review.frames.depth_kind == "mm" else _("True depth")
            self._drawValues(TRUTH, title, page.truth, page.truthRange, "%.3g")
            errors = self._drawValues(ERROR, _("Error (%)"), page.errorMap, (0, _LARGEST_ERROR_PERCENT), "%.0f")
            errors.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeYellow")

    def _measure(self, lens: "LensArea") -> None:
        left, top, width, height = lens.box
        area = left, top, left + width, top + height
        old = self.area if lens.mask.shape == self._shape else area
        self.area = min(area[0], old[0]), min(area[1], old[1]), max(area[2], old[2]), max(area[3], old[3])
        self._shape, self.pixelAspect = lens.mask.shape, lens.pixel_aspect

    def mask(self) -> np.ndarray:
        """The segment as it now is, in the frame's pixels."""
        return slicer.util.arrayFromSegmentBinaryLabelmap(self.board[SEGMENTS], INSTRUMENT, self.board[FRAME])[0] > 0

    def _drawColour(self, role: str, name: str, rgb: np.ndarray | None) -> None:
        self.board.drawColour(
            role, name, np.zeros((*self._shape, 3), np.uint8) if rgb is None else rgb, self.pixelAspect
        )

    def _drawValues(self, role: str, title: str, values: np.ndarray | None, ends: Any, digits: str) -> Any:
        def make() -> Any:
            volume = pictures.addDepthPicture(title, *ends)
            pictures.addLegend(volume, title, digits)
            return volume

        values = np.zeros(self._shape, np.float32) if values is None else values
        volume = self.board.draw(role, values, self.pixelAspect, make)
        volume.GetDisplayNode().SetWindowLevelMinMax(*ends)
        return volume

    def _drawSegment(self, mask: np.ndarray | None) -> None:
        from sim2real_endo.datasets.pictures import MASK_COLOUR

        segmentation = self.board.ensure(SEGMENTS, _addSegmentation)
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(self.board[FRAME])
        values = (np.zeros(self._shape, bool) if mask is None else mask).astype(np.uint8)[np.newaxis]
        colour = tuple(part / 255 for part in MASK_COLOUR)
        setSegment(segmentation, INSTRUMENT, _("Instrument"), colour, Voxels(values, pixelToRas(self.pixelAspect)))


def _addSegmentation() -> Any:
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", _("Predicted instruments"))
    segmentation.SetSaveWithScene(False)
    display = addTransientDisplay(segmentation, "vtkMRMLSegmentationDisplayNode")
    display.SetSliceIntersectionThickness(2)
    showOnlyIn(display, RESULT)
    return segmentation
