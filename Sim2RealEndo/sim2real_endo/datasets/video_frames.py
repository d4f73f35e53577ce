"""Frames of a video file, in order or at random, and always the one asked for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame, content_id, frame_name
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.real_frames import RealFrames
from sim2real_endo.datasets.video_index import VideoIndex, decode, index_video, open_video
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress
from sim2real_endo.wording import counted


class _Cursor:
    """A decoder that never assumes where a seek has landed: it recognises each frame by its key."""

    def __init__(self, path: Path, index: VideoIndex) -> None:
        self._path, self._index = path, index
        self._order = np.argsort(index.keys, kind="stable")
        self._sorted_keys = index.keys[self._order]
        self._container: Any = None
        self._frame: av.VideoFrame | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._container is not None:
            self._container.close()
        self._container = self._frame = None

    def _rewind(self) -> None:
        self._close()
        self._container, self._stream = open_video(self._path)
        self._frames = decode(self._container, self._stream)
        self._before, self._position = -2, -1

    def fetch(self, wanted: int) -> av.VideoFrame | None:
        """None if that frame cannot be decoded."""
        with self._lock:
            if self._container is None:
                self._rewind()
            keyframes = self._index.keyframes
            earlier = int(np.searchsorted(keyframes, wanted, side="right")) - 1
            if self._before >= wanted or (earlier >= 0 and keyframes[earlier] > self._position + 8):
                self._seek(wanted, earlier)
            while self._position < wanted:
                self._step()
            return self._frame if self._position == wanted else None

    def _seek(self, wanted: int, keyframe: int) -> None:
        """Land at or before `wanted`, going further back each time that the container overshoots."""
        stride = 1
        while keyframe > 0:
            with suppress(av.FFmpegError):
                self._container.seek(int(self._index.stamps[self._index.keyframes[keyframe]]), stream=self._stream)
                self._frames = decode(self._container, self._stream)
                # A picture that comes twice does not say where we are.
                landed = next((frame for frame in self._frames if frame.key_frame), None)
                if landed is not None and len(places := self._places(landed)) == 1 and places[0] <= wanted:
                    self._frame, self._before, self._position = landed, int(places[0]) - 1, int(places[0])
                    return
            keyframe, stride = keyframe - stride, 2 * stride
        self._rewind()

    def _places(self, frame: av.VideoFrame) -> np.ndarray:
        key = self._index.key(frame)
        if key is None:
            return self._order[:0]
        return self._order[self._sorted_keys.searchsorted(key) : self._sorted_keys.searchsorted(key, side="right")]

    def _step(self) -> None:
        self._before = self._position
        for frame in self._frames:
            places = self._places(frame)
            if (later := places.searchsorted(self._position, side="right")) < len(places):
                self._frame, self._position = frame, int(places[later])
                return
        self._frame, self._position = None, len(self._order)


class VideoFrames(RealFrames):
    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        self._index = index = index_video(path, progress)
        if index.shortfall:
            if not options.salvage:
                raise UserError(
                    f"{path} is truncated or damaged: {index.shortfall}. Copy it again, or add --salvage to use the "
                    f"{counted(len(index.keys), 'frame')} left."
                )
            progress.note(f"{path} is truncated or damaged: {index.shortfall}. Using what is left.")
        self.names = [frame_name(number) for number in range(len(index.keys))]
        self.groups = [content_id([path])] * len(self.names)
        self.times_s, self.fps = index.times_s, index.fps
        self._cursor, self._sampler = _Cursor(path, index), _Cursor(path, index)
        first = self._cursor.fetch(0)
        self._quarter_turns = round(first.rotation / 90) % 4 if first else 0
        self.pixel_aspect = 1 / index.pixel_aspect if self._quarter_turns % 2 else index.pixel_aspect

    def files(self) -> list[Path]:
        return [self.path]

    def close(self) -> None:
        self._cursor.close()

    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        decoded = self._cursor.fetch(index)
        return lambda: self._frame(index, self._pixels(index, decoded))

    def _sample_from(self, group: str) -> Sequence[int]:
        keyframes = self._index.keyframes.tolist()
        return keyframes if len(keyframes) >= 6 else sorted({*keyframes, *range(0, min(len(self), 120), 8)})

    def _samples(self, group: str) -> Iterator[np.ndarray]:
        yield from super()._samples(group)
        self._sampler.close()

    def _screen(self, index: int) -> np.ndarray:
        return self._pixels(index, self._sampler.fetch(index))

    def _pixels(self, index: int, decoded: av.VideoFrame | None) -> np.ndarray:
        if decoded is None or decoded.is_corrupt:
            raise CorruptFrame(f"Frame {index} of {self.path} is damaged.")
        rgb = av.video.reformatter.VideoReformatter().reformat(decoded, format="rgb24", threads=1).to_ndarray()
        if decoded.interlaced_frame and len(rgb) > 2:
            # The two fields show different moments. Keep the upper one, and fill the lines between.
            rgb = rgb.copy()
            rgb[1:-1:2] = cv2.addWeighted(rgb[:-2:2], 0.5, rgb[2::2], 0.5, 0)
            rgb[-1] = rgb[(len(rgb) - 1) // 2 * 2]
        return np.ascontiguousarray(np.rot90(rgb, self._quarter_turns))
