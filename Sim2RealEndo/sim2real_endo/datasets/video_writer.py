"""WebM video, which browsers play and whose encoder, libvpx, is under the BSD licence."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from sim2real_endo.datasets.lens import resize
from sim2real_endo.datasets.parallel import THREADS
from sim2real_endo.storage import atomic_path

# Larger video would take longer to encode than to play on a laptop.
LONGEST_SIDE = 960
_TICK_S = Fraction(1, 1000)


def video_size(shape: tuple[int, ...], pixel_aspect: float = 1.0) -> tuple[int, int]:
    """An even width and height, in square pixels."""
    shown = np.array([shape[1] * pixel_aspect, shape[0]])
    width, height = (max(2, 2 * round(side / 2)) for side in shown * min(1, LONGEST_SIDE / shown.max()))
    return width, height


class VideoWriter:
    """A with-block. The file appears, whole and with no metadata of its source, when the block succeeds."""

    def __init__(self, path: Path, fps: float) -> None:
        import av  # GPU nodes often have none, and need it only for video.

        self._av, self._path, self._fps = av, path, fps
        self._stream: Any = None
        self._count, self._last_tick = 0, -1

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            file = stack.enter_context(stack.enter_context(atomic_path(self._path)).open("wb"))
            self._container = stack.enter_context(
                self._av.open(file, "w", format="webm", options={"fflags": "+bitexact"})
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is not None:
            self._stack.__exit__(*exception)
            return
        with self._stack:
            if self._stream is not None:
                self._container.mux(self._stream.encode(None))

    def write(self, rgb: np.ndarray, time_s: float | None = None) -> None:
        """The first picture sets the size. Later ones of another shape are fitted into it."""
        if self._stream is None:
            self._start(*video_size(rgb.shape))
        planes = cv2.cvtColor(self._fitted(rgb), cv2.COLOR_RGB2YUV_I420)
        frame = self._av.VideoFrame.from_ndarray(planes, format="yuv420p")
        tick = round((self._count / self._fps if time_s is None else time_s) / _TICK_S)
        self._count, self._last_tick = self._count + 1, max(tick, self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TICK_S
        self._container.mux(self._stream.encode(frame))

    def _start(self, width: int, height: int) -> None:
        settings = {"deadline": "realtime", "cpu-used": "-12", "lag-in-frames": "0", "qmin": "4", "qmax": "30"}
        rate = Fraction(self._fps).limit_denominator(1001)
        self._stream = stream = self._container.add_stream("libvpx", rate=rate, options=settings)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.bit_rate = round(0.2 * width * height * self._fps)
        stream.codec_context.time_base = _TICK_S
        stream.codec_context.gop_size = 50
        stream.codec_context.thread_count = max(1, THREADS // 2)

    def _fitted(self, rgb: np.ndarray) -> np.ndarray:
        width, height = self._stream.width, self._stream.height
        scale = min(width / rgb.shape[1], height / rgb.shape[0])
        columns, rows = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
        if max(width - columns, height - rows) <= 2:
            return rgb if rgb.shape[:2] == (height, width) else resize(rgb, (width, height))
        left, top = (width - columns) // 2, (height - rows) // 2
        margins = top, height - rows - top, left, width - columns - left
        return cv2.copyMakeBorder(resize(rgb, (columns, rows)), *margins, cv2.BORDER_CONSTANT)
