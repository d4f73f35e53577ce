"""The frames to reconstruct, each with its depth, its lens and perhaps its pose."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Final, TypeVar

import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.lens import LensArea
from sim2real_endo.datasets.manifests import format_of
from sim2real_endo.datasets.predictions_reader import Predictions, open_predictions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.calibration import lens_for, lens_of_frames, read_calibration
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.endoscope.path_files import read_flight
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.views import Rectifier, View
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.reconstruct import ReconstructOptions
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.progress import Progress
from sim2real_endo.wording import counted

T = TypeVar("T")

_CLIP_SIDE_PX, _FRAME_SIDE_PX = 320, 640
# Close to a real colonoscope: that of the C3VD data set is a fisheye of 126 degrees across.
_DEFAULT_KIND: Final = "fisheye"
_DEFAULT_DEGREES = 120.0
_AREAS_SAMPLED = 5


def _open(options: ReconstructOptions, progress: Progress) -> tuple[Frames, Predictions | None]:
    given_alone = options.input.is_dir() and format_of(options.input) == "predictions"
    if given_alone and options.depth:
        raise UserError(f"{options.input} holds predictions. With --depth, give their frames as INPUT.")
    if not (given_alone or options.depth):
        return open_frames(options.input, options, progress), None
    predictions = open_predictions(options.depth or options.input)
    if predictions.kind != "depth":
        raise UserError(f"{predictions.folder} holds no depth. Run `predict` with a depth model.")
    if given_alone and not (predictions.source and predictions.source.exists()):
        raise UserError(f"The frames of {options.input} have moved. Give them as INPUT, and this folder as --depth.")
    for setting in settings_of(FrameOptions):
        if getattr(options, setting.name) != setting.default:
            raise UserError(f"Frames are read as they were for their depth. Give {setting.flag} to `predict` instead.")
    frames = predictions.open_source(None if given_alone else options.input)
    if predictions.manifest.get("input") not in (None, frames.fingerprint()):
        raise UserError(f"{predictions.folder} was made from other frames than {frames.path}. Run `predict` on these.")
    frames.progress = progress
    return frames, predictions


def _poses_from(path: Path, count: int) -> np.ndarray:
    poses = read_flight(path)[0]
    if len(poses) != count:
        raise UserError(f"{path} has {counted(len(poses), 'pose')} for {counted(count, 'frame')}. Give one for each.")
    return poses


class Clip:
    def __init__(self, options: ReconstructOptions, progress: Progress) -> None:
        self.options = options
        self.frames, self._predictions = frames, predictions = _open(options, progress)
        self.predicted = predictions is not None
        if predictions is None and not frames.has_depth:
            raise UserError(f"{frames.path} has no depth. Run `predict` on it, and give the folder that it writes.")
        if predictions is None and frames.depth_kind == "affine":
            raise UserError(f"The depth of {frames.path} has an unknown offset, so it gives no shape. Run `predict`.")
        self.metric = frames.depth_kind == "mm" if predictions is None else predictions.depth_unit_mm is not None
        self.exact = self.metric and not self.predicted

        first, last = options.frame_range or (0, len(frames) - 1)
        self.indices = range(first, last + 1) if options.frame is None else range(options.frame, options.frame + 1)
        if self.indices[-1] >= len(frames):
            raise UserError(f"There is no frame {self.indices[-1]}. {frames.path} has frames 0 to {len(frames) - 1}.")
        runs = (list(run) for _, run in groupby(self.indices, frames.groups.__getitem__))
        self.runs = [range(run[0], run[-1] + 1) for run in runs]
        """Consecutive frames of one video or case."""
        self.poses = None if options.estimate_poses else frames.poses
        if options.poses:
            self.poses = _poses_from(options.poses, len(frames))

        self._lens = read_calibration(options.calibration) if options.calibration else None
        if self._lens is None and frames.camera and not (options.lens or options.field_of_view):
            self._lens = lens_from_dict(frames.camera)
        self.assumed_lens = None
        """In words, if there is no calibration."""
        if self._lens is None:
            self.assumed_lens = f"{options.field_of_view or _DEFAULT_DEGREES:g}-degree {options.lens or _DEFAULT_KIND}"
        self._rectifier = lru_cache(4)(self._make_rectifier)

    def _lens_of(self, area: LensArea) -> Lens:
        height, width = area.mask.shape
        if self._lens is None:
            left, top, across, down = area.box
            kind, degrees = self.options.lens or _DEFAULT_KIND, self.options.field_of_view or _DEFAULT_DEGREES
            ideal = lens_for(SimulationOptions(lens=kind, field_of_view=degrees))
            focal = ideal.fx / ideal.width * across
            centre = left + (across - 1) / 2, top + (down - 1) / 2
            return Lens(kind, width, height, focal, focal / area.pixel_aspect, *centre)
        return lens_of_frames(self._lens, area.mask.shape)

    def _make_rectifier(self, run: range) -> Rectifier | None:
        """One for the whole run, though the lens area that is found may shift by a pixel from frame to frame."""
        areas = list(self.frames.map(lambda frame: frame.lens, run[:: len(run) // _AREAS_SAMPLED + 1], labels=False))
        areas = sorted((area for area in areas if area.mask.any()), key=lambda area: area.box[2] * area.box[3])
        if not areas:
            return None
        area = areas[len(areas) // 2]
        return Rectifier(self._lens_of(area), area.box, _FRAME_SIDE_PX if len(self.indices) == 1 else _CLIP_SIDE_PX)

    def _view(self, rectifier: Rectifier, frame: Frame) -> View:
        if frame.rgb.shape[:2] != rectifier.shape:
            raise CorruptFrame(f"Frame {frame.name} is not of the size of those around it.")
        depth = frame.depth if self._predictions is None else self._predictions.read(frame.index)
        if depth is None or depth.shape != rectifier.shape:
            raise CorruptFrame(f"Frame {frame.name} has no depth of its own size.")
        wall = frame.lens.mask if frame.mask is None else frame.lens.mask & ~frame.mask
        return rectifier.view(frame.index, frame.rgb, depth * wall)

    def map(self, function: Callable[[View], T], indices: Sequence[int]) -> Iterator[T]:
        """For frames of one run: on threads, in order. Frames that cannot be read are named and skipped."""
        rectifier = self._rectifier(self.runs[bisect(self.runs, indices[0], key=lambda run: run.start) - 1])
        if rectifier is None:
            return iter(())
        return self.frames.map(lambda frame: function(self._view(rectifier, frame)), indices, labels=not self.predicted)
