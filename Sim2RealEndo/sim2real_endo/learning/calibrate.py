"""`calibrate`: one factor from a model's depth to millimetres for one scope, and its error on views held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.selection import same_picture, signature
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.calibration import lens_of_frames, read_calibration
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.errors import UserError
from sim2real_endo.learning.device import probe_device
from sim2real_endo.learning.frame_hash import frame_hash
from sim2real_endo.learning.inference import Model
from sim2real_endo.learning.known_distances import KnownDistance, read_known_distances
from sim2real_endo.learning.model_file import MODEL, read_model
from sim2real_endo.learning.scope import framed_alike, framing
from sim2real_endo.options.calibrate import CalibrateOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.spreadsheet import write_csv
from sim2real_endo.storage import staged_folder, write_json
from sim2real_endo.wording import counted

REPORT = "calibration.json"
# With two views, the error would be one ratio's luck.
_FEWEST_VIEWS = 3
_MOST_FOLDS = 5
_MOST_FRAMES, _PIXELS_OF_A_FRAME = 200, 2000


@dataclass(frozen=True)
class Measured:
    """One frame's known distances, and the uncalibrated model's figures for them."""

    name: str
    group: str
    true_mm: np.ndarray
    predicted: np.ndarray
    signature: np.ndarray
    hash: np.ndarray
    framing: list[float]


def calibrate(options: CalibrateOptions, progress: Progress = SILENT) -> dict[str, Any]:
    file = read_model(options.model)
    if file.spec.task != "depth":
        raise UserError(f"{options.model} is a model of {file.spec.task}. Only depth has a scale to calibrate.")
    with (
        staged_folder(options.out, overwrite=options.overwrite, marker=REPORT) as folder,
        open_frames(options.input, options, progress) as frames,
    ):
        known = read_known_distances(options.distances, frames.names) if options.distances else None
        plain = replace(file, metadata={**file.metadata, "calibration": None})
        model = Model(plain, probe_device(options.device), options.weights)
        model.introduce(progress)
        measured = list(
            _from_depth(model, frames, progress)
            if known is None
            else _from_table(model, frames, known, options, progress)
        )
        views, folds = _views_and_folds(measured)
        usual = np.median([one.framing for one in measured], axis=0).tolist()
        if not framed_alike([one.framing for one in measured], usual):
            raise UserError("These frames differ in shape or border. Give frames of one scope, or --crop them alike.")
        scale, held_out = _fit(measured, views, folds)
        errors = [
            np.abs(one.predicted * own / one.true_mm - 1).mean() for one, own in zip(measured, held_out, strict=True)
        ]
        by_view = np.bincount(views, errors) / np.bincount(views)
        calibration = {
            "scale": scale,
            "held_out_error": float(by_view.mean()),
            "worst_view_error": float(by_view.max()),
            "views": len(by_view),
            "recordings": len({one.group for one in measured}),
            "source": "depth maps" if known is None else "distances",
            "framing": usual,
        }
        seen = torch.cat([file.seen_frames, torch.from_numpy(np.stack([one.hash for one in measured]))])
        replace(file, metadata={**file.metadata, "calibration": calibration}, seen_frames=seen).write(folder / MODEL)
        rows = (
            [one.name, *(round(float(mm), 2) for mm in (one.true_mm[at], one.predicted[at] * own))]
            for one, own in zip(measured, held_out, strict=True)
            for at in (range(len(one.true_mm)) if known else [np.argsort(one.true_mm)[len(one.true_mm) // 2]])
        )
        write_csv(folder / "held_out.csv", ("frame", "true_mm", "predicted_mm"), rows)
        write_json(folder / REPORT, {"format_version": 1, **calibration})
    summary = (
        f"Calibrated on {len(by_view)} views. Held out, distances are off by {by_view.mean():.0%} on average, and by "
        f"{by_view.max():.0%} in the worst view."
    )
    if calibration["recordings"] == 1:
        summary += " All are from one recording, so expect more error elsewhere."
    return {"summary": summary, "out": str(options.out), "model": str(options.out / MODEL), **calibration}


def _measured(frame: Frame, true_mm: Any, predicted: Any) -> Measured:
    true_mm, predicted = np.array([true_mm, predicted], float)
    return Measured(frame.name, frame.group, true_mm, predicted, signature(frame), frame_hash(frame), framing(frame))


def _depths(
    model: Model, frames: Frames, indices: Sequence[int], labels: bool, progress: Progress
) -> Iterator[tuple[Frame, np.ndarray]]:
    progress.stage("Predicting depth", len(indices))
    for frame, output in model.stream(frames, indices, labels) if indices else ():
        yield frame, model.at_full_size(frame.rgb, frame.lens, output)
        progress.advance()


def _from_depth(model: Model, frames: Frames, progress: Progress) -> Iterator[Measured]:
    if frames.depth_kind != "mm":
        raise UserError(
            f"{frames.path} has no depth in millimetres. Give --distances a table, or --depth-unit-mm for depth maps."
        )
    chosen, trained_on = spread_evenly(range(len(frames)), _MOST_FRAMES), 0
    for frame, depth in _depths(model, frames, chosen, True, progress):
        if model.saw(frame):
            trained_on += 1
        elif frame.depth is not None and (pixels := np.flatnonzero((frame.depth > 0) & (depth > 0))).size:
            pixels = pixels[:: len(pixels) // _PIXELS_OF_A_FRAME + 1]
            yield _measured(frame, frame.depth.ravel()[pixels], depth.ravel()[pixels])
    if trained_on == len(chosen):
        raise UserError(f"The model has met every frame of {frames.path}, so none can be held out. Give it others.")
    if trained_on:
        progress.note(f"Left out {counted(trained_on, 'frame')} that the model has met before.")


def _from_table(
    model: Model, frames: Frames, known: Sequence[KnownDistance], options: CalibrateOptions, progress: Progress
) -> Iterator[Measured]:
    lens = read_calibration(options.calibration) if options.calibration else None
    lens = lens or (lens_from_dict(frames.camera) if frames.camera else None)
    for frame, depth in _depths(model, frames, sorted({one.frame for one in known}), False, progress):
        here = [one for one in known if one.frame == frame.index]
        own_lens = lens and lens_of_frames(lens, frame.rgb.shape)
        predicted = []
        for one in here:
            try:
                predicted.append(_predicted(one, frame, depth, own_lens))
            except UserError as error:
                raise UserError(f"{options.distances}, line {one.line}: {error}") from None
        yield _measured(frame, [one.mm for one in here], predicted)


def _predicted(known: KnownDistance, frame: Frame, depth: np.ndarray, lens: Lens | None) -> float:
    left, top, width, height = frame.lens.box
    pixels = known.pixels or ((left + width // 2, top + height // 2),)
    depths = []
    for x, y in pixels:
        if not (round(y) < depth.shape[0] and round(x) < depth.shape[1] and depth[round(y), round(x)] > 0):
            raise UserError(f"({x:g}, {y:g}) is outside the lens area. Count pixels from the whole frame's top left.")
        depths.append(float(depth[round(y), round(x)]))
    if known.along_axis or not known.pixels:
        return depths[0]
    if lens is None:
        raise UserError(
            "a distance to a point depends on the lens. Give --calibration, or name the column depth_mm if it was "
            "measured along the scope's axis."
        )
    points = lens.rays(np.array(pixels)) * np.array(depths)[:, None]
    distance = float(np.linalg.norm(points[0] - points[1] if len(points) == 2 else points[0]))
    if not distance > 0:
        raise UserError("its two ends are one point, or the lens has no ray there. Check x and y.")
    return distance


def _views_and_folds(measured: Sequence[Measured]) -> tuple[np.ndarray, np.ndarray]:
    """Number each frame's view, which near-duplicates share, and the part with which it is held out."""
    firsts: list[Measured] = []
    views = []
    for one in measured:
        alike = (view for view, first in enumerate(firsts) if same_picture(one.signature, first.signature))
        views.append(next(alike, len(firsts)))
        firsts += [one] * (views[-1] == len(firsts))
    if len(firsts) < _FEWEST_VIEWS:
        raise UserError(
            f"The known distances cover {counted(len(firsts), 'different view')}, too few to hold any out and measure "
            f"the error. Give at least {_FEWEST_VIEWS}, near and far; ten are better."
        )
    recordings = np.unique([first.group for first in firsts], return_inverse=True)[1]
    # Neighbouring frames err alike, so one recording is held out in unbroken stretches.
    stretches = np.arange(len(firsts)) * min(_MOST_FOLDS, len(firsts)) // len(firsts)
    return np.array(views), (recordings if recordings.any() else stretches)[views]


def _fit(measured: Sequence[Measured], views: np.ndarray, folds: np.ndarray) -> tuple[float, list[float]]:
    """The scale from all frames, and for each frame the scale from the other folds. Medians outvote a mistyped row."""
    ratios = np.array([np.median(np.log(one.true_mm / one.predicted)) for one in measured])

    def scale(used: np.ndarray) -> float:
        return float(np.exp(np.median([np.median(ratios[views == view]) for view in np.unique(views[used])])))

    without = {fold: scale(folds != fold) for fold in np.unique(folds)}
    return scale(np.ones(len(folds), bool)), [without[fold] for fold in folds]
