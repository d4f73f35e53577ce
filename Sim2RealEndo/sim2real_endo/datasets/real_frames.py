"""What all frames from a real camera share: nothing but the scene leaves here."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.burnt_in_text import erase_text
from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.lens_finder import SAMPLES, LensFinder, given_lens
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress

_FINDERS_KEPT = 256


def spread_evenly(indices: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(indices) - 1, min(count, len(indices))).round().astype(int)
    return [int(indices[place]) for place in places]


class RealFrames(Frames):
    one_recording = True
    pixel_aspect = 1.0

    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        self._finders: dict[str, LensFinder] = {}
        self._finder_lock = threading.Lock()

    @abstractmethod
    def _screen(self, index: int) -> np.ndarray:
        """The frame as it was recorded, text and all."""

    def _sample_from(self, group: str) -> Sequence[int]:
        return range(len(self))

    def _samples(self, group: str) -> Iterator[np.ndarray]:
        for index in spread_evenly(self._sample_from(group), SAMPLES):
            with suppress(CorruptFrame):
                yield self._screen(index)

    def _finder(self, group: str) -> LensFinder:
        with self._finder_lock:
            if group not in self._finders:
                if len(self._finders) == _FINDERS_KEPT:
                    del self._finders[next(iter(self._finders))]
                self._finders[group] = LensFinder(
                    self._samples(group), one_recording=self.one_recording, pixel_aspect=self.pixel_aspect
                )
            return self._finders[group]

    def _frame(self, index: int, screen: np.ndarray) -> Frame:
        if self.options.crop or not self.options.find_lens:
            lens = given_lens(screen.shape[:2], self.options.crop, self.pixel_aspect)
        else:
            lens = self._finder(self.groups[index]).find(screen)
        rgb = lens.blank(screen)
        if self.options.erase_text:
            rgb = erase_text(rgb, lens)
        return Frame(index, self.names[index], self.groups[index], rgb, lens)
