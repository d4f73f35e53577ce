"""Predictions beside their frames, read one frame at a time. Nothing here touches the scene, so threads may call it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.pictures import overlay_mask
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.errors import UserError
from sim2real_endo.evaluation.depth_scores import align, score_depth
from sim2real_endo.evaluation.mask_scores import score_mask
from Sim2RealEndoLib.corrections import Corrections

_MISSED_COLOUR, _INVENTED_COLOUR = (255, 150, 0), (60, 140, 255)


@dataclass(frozen=True)
class Page:
    """All that is shown of one frame."""

    index: int
    frame: Frame | None = None
    prediction: np.ndarray | None = None
    """Depth in the review's unit, a mask or RGB."""
    corrected: bool = False
    truth: np.ndarray | None = None
    """True depth in its own unit, or a picture of the true mask."""
    truthRange: tuple[float, float] = (0, 1)
    """The true depths that match the ends of the prediction's colour bar."""
    errorMap: np.ndarray | None = None
    """Depth error in percent, or a picture of where the mask is wrong."""
    error: float | None = None
    problem: str = ""
    """Why the frame, its prediction or its truth is missing."""


class Review:
    """Errors run from 0, which is perfect: for depth the mean relative error (Abs Rel), for masks 1 - Dice."""

    def __init__(self, folder: Path, source: Path | None, corrections: Corrections) -> None:
        self.folder, self.corrections = folder, corrections
        self.predictions = predictions = open_predictions(folder)
        self.frames = frames = predictions.open_source(source)
        if predictions.manifest.get("input") not in (None, frames.fingerprint()):
            frames.close()
            raise UserError(f"{frames.path} has changed since {folder} was made from it. Run the model again.")
        self.kind = predictions.kind
        self.inMillimetres = predictions.depth_unit_mm is not None
        near, far = predictions.depth_range or (0, 1)
        self._scale = np.float32(1 if self.inMillimetres else 1 / far)
        self.depthRange = float(near * self._scale), float(far * self._scale)
        """Relative depth is scaled so that the far end of this range is 1."""
        self.hasTruth = {"depth": frames.depth_kind is not None, "mask": frames.has_masks}.get(self.kind, False)
        self.alignment = "scale-and-shift" if frames.depth_kind == "affine" else "median-scaled"
        if self.inMillimetres and frames.depth_kind == "mm":
            self.alignment = "unscaled"
        self.errors: dict[int, float] | None = None
        """By frame, once they have been worked out."""

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def calibrationError(self) -> float | None:
        """The held-out relative error of the calibration that gave these predictions their millimetres."""
        return (self.predictions.manifest.get("model", {}).get("calibration") or {}).get("held_out_error")

    def worstFrames(self) -> list[int]:
        errors = self.errors or {}
        return sorted(errors, key=lambda index: -errors[index])

    def read(self, index: int) -> Page:
        page = Page(index)
        try:
            page = self._withFrame(index)
            page = replace(page, prediction=self._prediction(index))
        except CorruptFrame as error:
            return replace(page, problem=str(error))
        frame = page.frame
        assert frame is not None and page.prediction is not None
        if self.hasTruth and not page.problem:
            page = self._withTruth(page, frame, page.prediction)
        if self.kind == "mask" and (mask := self.corrections.read(frame.group, frame.rgb)) is not None:
            page = replace(page, prediction=mask, corrected=True)
        return page

    def score(self, indices: range) -> dict[int, float]:
        def error(frame: Frame) -> tuple[int, float | None]:
            return frame.index, self._error(frame, self._prediction(frame.index))

        return {index: value for index, value in self.frames.map(error, indices) if value is not None}

    def _withFrame(self, index: int) -> Page:
        problem = ""
        if self.hasTruth:
            try:
                return Page(index, self.frames.read(index))
            except UserError as error:
                problem = str(error)
        return Page(index, self.frames.read(index, labels=False), problem=problem)

    def _prediction(self, index: int) -> np.ndarray:
        values = self.predictions.read(index)
        return values * self._scale if self.kind == "depth" else values

    def _truth(self, frame: Frame) -> np.ndarray:
        truth = frame.mask if self.kind == "mask" else frame.depth
        assert truth is not None
        return frame.lens.blank(truth) if self.kind == "depth" else truth

    def _error(self, frame: Frame, prediction: np.ndarray) -> float | None:
        if self.kind == "mask":
            dice = score_mask(prediction, self._truth(frame)).get("dice")
            return None if dice is None else 1 - dice
        return score_depth(prediction, self._truth(frame), [self.alignment]).get(f"abs_rel {self.alignment}")

    def _withTruth(self, page: Page, frame: Frame, prediction: np.ndarray) -> Page:
        truth = self._truth(frame)
        page = replace(page, error=self._error(frame, prediction))
        if self.kind == "mask":
            errorMap = frame.rgb // 3
            errorMap[truth & ~prediction], errorMap[prediction & ~truth] = _MISSED_COLOUR, _INVENTED_COLOUR
            return replace(page, truth=overlay_mask(frame.rgb, truth), errorMap=errorMap)
        if page.error is None:
            return page
        known = truth > 0
        predicted, true = prediction[known].astype(np.float64), truth[known].astype(np.float64)
        aligned = align(predicted, true, self.alignment)
        errorMap = np.zeros(truth.shape, np.float32)
        errorMap[known] = np.maximum(100 * np.abs(aligned - true) / true, 1e-3)
        gain = np.ptp(aligned) / np.ptp(predicted) if np.ptp(aligned) > 0 else true.mean()
        near, far = aligned.mean() + gain * (np.array(self.depthRange) - predicted.mean())
        return replace(page, truth=truth, truthRange=(near, far), errorMap=errorMap)
