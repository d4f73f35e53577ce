"""Running a model on frames, and looking through what it made of them."""

import hashlib
import itertools
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import STARTER_MODELS
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.storage import read_json
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.preferences import resultsFolder
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.tasks import Stage, Steps, inThread
from Sim2RealEndoCommon.workers import networkInterpreter, runJob
from Sim2RealEndoLib import measures
from Sim2RealEndoLib.board import FRAME
from Sim2RealEndoLib.corrections import Corrections
from Sim2RealEndoLib.inputs import RealFrames, existing
from Sim2RealEndoLib.setupLogic import requireLearningPackages
from Sim2RealEndoLib.state import PanelOptions
from Sim2RealEndoLib.viewer import INSTRUMENT, SEGMENTS, Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.review import Page, Review

REVIEW_SEQUENCE = "ReviewSequence"
_FRAMES_A_TURN = 32


class ReviewLogic(ModuleLogic):
    """Frames are numbered from 0, and pixels are (column, row)."""

    # One for all instances, so that the panel shows what the console opens.
    _viewer: ClassVar[Viewer | None] = None

    @cached_property
    def predictSettings(self) -> Settings[PredictOptions]:
        return self.storedSettings("Predict", PredictOptions)

    @cached_property
    def panelSettings(self) -> Settings[PanelOptions]:
        return self.storedSettings("Panel", PanelOptions)

    @property
    def predictionFrames(self) -> RealFrames:
        return RealFrames(self.predictSettings, "input", self.node(REVIEW_SEQUENCE))

    @property
    def viewer(self) -> Viewer | None:
        """The open review, with its present `page` and its nodes."""
        return self._viewer if self._viewer and self._viewer.isOpen else None

    def predict(self, wait: bool = True, allowDownloads: bool = False, **options: Any) -> Any:
        """Run a model, then `openReview`. Options of `predict` override `predictSettings`; `input` may be a node."""
        return self.perform(self._predict(options, allowDownloads), wait)

    def openReview(self, folder: Path | str | None = None, frames: Path | str | None = None, wait: bool = True) -> Any:
        """Show a folder of predictions, or the one that the scene was saved with, and return its `Review`.

        `frames` says where the video is now, if it has moved.
        """
        return self.perform(self._open(folder, frames), wait)

    def closeReview(self) -> None:
        self.panelSettings.update(predictions=None, frames=None, frame=0)
        if self.viewer:
            self.viewer.close()
        self.getParameterNode().Modified()

    def showFrame(self, index: int, wait: bool = True) -> Any:
        """Put a frame and its prediction in the review's nodes, and return its `Page`."""
        return self.perform(self._show(index), wait)

    def scoreFrames(self, wait: bool = True) -> Any:
        """Compare every frame with its truth, and return the errors by frame. `review.worstFrames()` orders them."""
        return self.perform(self._score(), wait)

    def depthAt(self, pixels: Any) -> np.ndarray:
        """Depth in the present frame at pixels, or under the points of a markups node. NaN where there is none."""
        viewer = self._requireViewer("depth")
        depth, places = viewer.page.prediction, measures.pixelsOf(pixels, viewer.pixelAspect)
        return measures.valuesAt(np.zeros((0, 0)) if depth is None else depth, places)

    def depthAlong(self, ends: Any) -> np.ndarray:
        """Depth at each pixel between two pixels, or along a markups line. Empty until both ends are placed."""
        ends = measures.pixelsOf(ends, self._requireViewer("depth").pixelAspect)
        isPlaced = len(ends) == 2 and np.isfinite(ends).all()
        return self.depthAt(measures.pixelsBetween(*ends)) if isPlaced else np.zeros(0)

    def addCorrection(self, mask: np.ndarray | None = None, wait: bool = True) -> Any:
        """Keep the present frame for training, with the segment as it has been edited, or with `mask`."""
        return self.perform(self._correct(mask), wait)

    def removeCorrection(self, wait: bool = True) -> Any:
        """Take the present frame out of the corrected masks, and show the model's own mask again."""
        return self.perform(self._uncorrect(), wait)

    def _requireViewer(self, kind: str = "") -> Viewer:
        if self.viewer is None:
            raise UserError(_("Nothing is under review. Run a model on a video first."))
        if kind not in ("", self.viewer.review.kind):
            raise UserError(_("This review holds no {kind}. Run a model that predicts it.").format(kind=kind))
        return self.viewer

    def _modelAndFrames(self, overrides: dict[str, Any]) -> Steps[dict[str, Any]]:
        """The settings of `predict`, with a model, and with a sequence saved as files."""
        requireLearningPackages()
        values, frames = self.predictSettings.values() | overrides, self.predictionFrames
        if len(frames.chosen(overrides)) != 1:
            raise UserError(_("Choose one video, folder of frames or sequence first."))
        values |= {"model": values["model"] or STARTER_MODELS[0], "crop": frames.crop(overrides)}
        (values["input"],) = yield from frames.paths(overrides)
        return values

    def _predict(self, overrides: dict[str, Any], allowDownloads: bool) -> Steps["Review"]:
        values = yield from self._modelAndFrames(overrides)
        options = PredictOptions.from_dict(values if values["out"] else values | _ownFolder(values))
        yield from runJob(options, networkInterpreter(), allowDownloads)
        return (yield from self._open(options.out, None))

    def _open(self, folder: Path | str | None, source: Path | str | None) -> Steps["Review"]:
        requirePackages()
        stored, index = self.panelSettings, 0
        if folder is None:
            folder, source, index = stored["predictions"], source or stored["frames"], stored["frame"]
            if folder is None:
                raise UserError(_("This scene holds no review. Choose a folder of predictions."))
        folder, source = existing(folder), existing(source) if source else None
        review, page = yield from inThread(_("Opening the frames"), _load, folder, source, Corrections(), index)
        earlier, ReviewLogic._viewer = self.viewer, Viewer(review, page)
        stored.update(predictions=folder, frames=source, frame=page.index)
        if earlier:  # Only now, or the panel would find the stored review missing and open it again.
            earlier.close()
        self.getParameterNode().Modified()
        return review

    def _show(self, index: int) -> Steps["Page"]:
        viewer = self._requireViewer()
        if index not in range(len(viewer.review)):
            message = _("There is no frame {index}. They run from 0 to {last}.")
            raise UserError(message.format(index=index, last=len(viewer.review) - 1))
        page = yield from inThread(_("Reading the frame"), viewer.review.read, int(index))
        if viewer.isOpen:
            viewer.show(page)
            self.panelSettings.update(frame=page.index)
            self.getParameterNode().Modified()
        return page

    def _score(self) -> Steps[dict[int, float]]:
        review = self._requireViewer().review
        errors: dict[int, float] = {}
        if not review.hasTruth:
            raise UserError(_("These frames have no truth to compare with. Choose a dataset with depth or masks."))
        for start in range(0, len(review), _FRAMES_A_TURN):
            stage = _("Comparing with the truth: {share:.0%}").format(share=start / len(review))
            errors |= yield from inThread(stage, review.score, range(len(review))[start : start + _FRAMES_A_TURN])
        review.errors = errors
        self.getParameterNode().Modified()
        return errors

    def _correct(self, mask: np.ndarray | None) -> Steps["Page"]:
        viewer = self._requireViewer("mask")
        frame, segments = viewer.page.frame, viewer.board[SEGMENTS]
        if frame is None:
            raise UserError(viewer.page.problem)
        if mask is None:
            if not (viewer.board[FRAME] and segments and segments.GetSegmentation().GetSegment(INSTRUMENT)):
                raise UserError(_("The instrument segment has been deleted. Go to this frame again."))
            mask = viewer.mask()
        if np.shape(mask) != frame.lens.mask.shape:
            message = _("The mask must have the frame's shape, {shape}.")
            raise UserError(message.format(shape=frame.lens.mask.shape))
        inLens = frame.lens.blank(np.asarray(mask) != 0)
        yield from inThread(_("Saving the mask"), viewer.review.corrections.write, frame.group, frame.rgb, inLens)
        self.panelSettings.update(use_corrections=True)
        return (yield from self._show(frame.index))

    def _uncorrect(self) -> Steps["Page"]:
        viewer = self._requireViewer("mask")
        if frame := viewer.page.frame:
            viewer.review.corrections.remove(frame.group, frame.rgb)
        yield Stage(_("Removing the mask"))
        return (yield from self._show(viewer.page.index))


def _load(folder: Path, source: Path | None, corrections: Corrections, index: int) -> tuple["Review", "Page"]:
    from Sim2RealEndoLib.review import Review  # OpenCV and PyAV may not be installed when the module loads.

    review = Review(folder, source, corrections)
    return review, review.read(min(index, len(review) - 1))


def _ownFolder(values: dict[str, Any]) -> dict[str, Any]:
    """Named by the request, so that a cancelled prediction goes on where it stopped. A finished one is never reused."""
    request = hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:8]
    for number in itertools.count(1):
        out = resultsFolder() / "Predictions" / f"{Path(values['model']).stem}-{request}-{number}"
        if not (out / "manifest.json").is_file() or not read_json(out / "manifest.json").get("complete"):
            break
    return {"out": out, "overwrite": True}
