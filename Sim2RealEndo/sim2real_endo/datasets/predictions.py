"""Writing predictions as they stream from a network: at the input's size, with overlays and a video."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import read_image, write_image
from sim2real_endo.datasets.lens import resize
from sim2real_endo.datasets.manifests import MANIFEST, SOURCE_FILE, clear_frames, refuse_nesting, start_folder
from sim2real_endo.datasets.parallel import IN_FLIGHT, THREADS
from sim2real_endo.datasets.pictures import overlay_depth, overlay_mask, usual_range
from sim2real_endo.datasets.predictions_reader import VIDEO_FILE, Kind, overlay_path, prediction_path
from sim2real_endo.datasets.video_writer import VideoWriter, video_size
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import write_json

_METRIC_STEP_MM = 0.01
# The first frame's median becomes this value: steps of 0.05 % there, and room for 32 times as far.
_FIRST_MEDIAN = 2048
_STILLS_FPS = 5


class PredictionsWriter:
    """A with-block: the folder is whole once it ends, and otherwise is carried on by the same call."""

    def __init__(
        self,
        folder: Path,
        frames: Frames,
        *,
        kind: Kind,
        model: Mapping[str, Any],
        metric: bool = False,
        overlays: bool = True,
        video: bool = True,
        overwrite: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        refuse_nesting(folder, frames.path)
        plan = {
            "kind": kind,
            "model": dict(model),
            "metric": metric and kind == "depth",
            "overlays": overlays,
            "video": VIDEO_FILE if video and len(frames) > 1 else None,
            "input": frames.fingerprint(),
            "frame_count": len(frames),
            "frame_options": {one.name: getattr(frames.options, one.name) for one in settings_of(FrameOptions)},
        }
        self.folder, self._frames, self._kind, self._progress = folder, frames, kind, progress
        self.manifest = start_folder(folder, "predictions", plan, overwrite)
        if self.manifest.get("mixed_steps"):
            clear_frames(folder, self.manifest)
        self._record(mixed_steps=False, names=list(frames.names))
        write_json(folder / SOURCE_FILE, {"format_version": 1, "input": str(frames.path)})
        self._done = np.array([prediction_path(folder, kind, name).is_file() for name in frames.names])
        self._resumed = bool(self._done.any())
        self._steps = np.full(len(frames), self.manifest.get("depth_step", np.nan))
        self._ranges = np.full((len(frames), 2), np.nan, np.float32)
        self._pending: deque[Future] = deque()
        self._video: VideoWriter | None = None

    def missing(self) -> list[int]:
        return np.flatnonzero(~self._done).tolist()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self.manifest["video"] and not self._resumed:
                self._video = stack.enter_context(self._new_video())
            self._encoder = stack.enter_context(ThreadPoolExecutor(1))
            self._pool = stack.enter_context(ThreadPoolExecutor(THREADS))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is not None:
            self._stack.__exit__(*exception)
            return
        with self._stack:
            self._wait(0)
        self._finish()

    def write(self, frame: Frame, prediction: np.ndarray) -> None:
        """Take a network's square output for the next frame: depth, a mask or its probability, or RGB."""
        prediction = self._in_steps(frame, prediction) if self._kind == "depth" else prediction.copy()
        work: Future = self._pool.submit(self._store, frame, prediction)
        if video := self._video:
            time_s = self._time_s(frame.index)
            self._pending.append(self._encoder.submit(lambda: video.write(work.result(), time_s)))
        else:
            self._pending.append(work)
        self._done[frame.index] = True
        self._wait(IN_FLIGHT)

    def _wait(self, left: int) -> None:
        while len(self._pending) > left:
            self._pending.popleft().result()

    def _record(self, **values: Any) -> None:
        self.manifest |= values
        write_json(self.folder / MANIFEST, self.manifest)

    def _in_steps(self, frame: Frame, depth: np.ndarray) -> np.ndarray:
        """Depth in stored steps. If a frame reaches too far, the step grows, and earlier files follow at the end."""
        usable = frame.lens.square_mask(len(depth)) & np.isfinite(depth) & (depth > 0)
        depth = np.where(usable, depth, 0).astype(np.float32)
        if not usable.any():
            return depth
        earlier = self.manifest.get("depth_step")
        step = earlier or (
            _METRIC_STEP_MM if self.manifest["metric"] else float(np.median(depth[usable])) / _FIRST_MEDIAN
        )
        self._ranges[frame.index] = _, far = usual_range(depth)
        # A few wild pixels are clipped, so that they do not coarsen the whole folder.
        while min(depth.max(), 4 * far) > 65535 * step:
            step *= 2
        if step != earlier:
            self._record(depth_step=step, mixed_steps=earlier is not None)
        self._steps[frame.index] = step
        return np.where(usable, np.clip(depth / np.float32(step), 1, 65535), depth)

    def _store(self, frame: Frame, square: np.ndarray) -> np.ndarray | None:
        """Write one frame's files, and return its picture for the video."""
        if self._kind == "depth":
            values = frame.lens.from_square(np.rint(square).astype(np.uint16))
        elif self._kind == "mask":
            values = frame.lens.mask_from_square(square)
        else:
            values = frame.lens.from_square(square)
        picture = self._overlay(frame, values) if self.manifest["overlays"] or self._video else None
        if self.manifest["overlays"] and picture is not None:
            write_image(overlay_path(self.folder, frame.name), picture)
        # Last, so that a frame with a prediction is done.
        write_image(prediction_path(self.folder, self._kind, frame.name), values)
        return _for_video(picture, frame) if self._video and picture is not None else None

    def _overlay(self, frame: Frame, values: np.ndarray) -> np.ndarray:
        if self._kind == "translation":
            return np.hstack([frame.rgb, values])
        return (overlay_depth if self._kind == "depth" else overlay_mask)(frame.rgb, values)

    def _new_video(self) -> VideoWriter:
        return VideoWriter(self.folder / VIDEO_FILE, self._frames.fps or _STILLS_FPS)

    def _time_s(self, index: int) -> float | None:
        return None if self._frames.times_s is None else float(self._frames.times_s[index])

    def _finish(self) -> None:
        names = self._frames.names
        step = self.manifest.get("depth_step")
        if self.manifest.get("mixed_steps"):
            finer = np.flatnonzero(self._done & (self._steps < step)).tolist()
            self._progress.stage("Bringing depth to one scale", len(finer))
            for index in finer:
                path = prediction_path(self.folder, "depth", names[index])
                values = read_image(path)
                coarser = cv2.multiply(values, float(self._steps[index] / step))
                write_image(path, np.maximum(coarser, values > 0))
                self._progress.advance()
        if self.manifest["video"] and self._resumed:
            self._video_from_files()
        self.manifest.pop("mixed_steps", None)
        self._record(
            complete=True,
            depth_unit_mm=(step or _METRIC_STEP_MM) if self.manifest["metric"] else None,
            depth_range=self._depth_range(step) if step else None,
            fps=self._frames.fps,
            skipped=[names[index] for index in self.missing()],
        )

    def _depth_range(self, step: float) -> list[float]:
        for index in np.flatnonzero(self._done & np.isnan(self._ranges[:, 0]))[:: max(1, len(self._done) // 50)]:
            values = read_image(prediction_path(self.folder, "depth", self._frames.names[index]))
            if values.any():
                self._ranges[index] = np.multiply(usual_range(values), step)
        if np.isnan(self._ranges).all():
            return [0, 1]
        near, far = np.nanpercentile(self._ranges[:, 0], 10), np.nanpercentile(self._ranges[:, 1], 90)
        return [float(value) / (1 if self.manifest["metric"] else step) for value in (near, far)]

    def _video_from_files(self) -> None:
        def picture(frame: Frame) -> tuple[int, np.ndarray]:
            values = read_image(prediction_path(self.folder, self._kind, frame.name))
            return frame.index, _for_video(self._overlay(frame, values), frame)

        self._progress.stage("Writing the overlay video", int(self._done.sum()))
        with self._new_video() as video:
            for index, rgb in self._frames.map(picture, np.flatnonzero(self._done), labels=False):
                video.write(rgb, self._time_s(index))
                self._progress.advance()


def _for_video(picture: np.ndarray, frame: Frame) -> np.ndarray:
    return resize(picture, video_size(picture.shape, frame.lens.pixel_aspect))
