"""What all frames from a real camera share: nothing but the scene leaves here."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.burnt_in_text import Ink, TextEraser
from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.lens_finder import LensFinder, given_lens
from sim2real_endo.datasets.outline import trace_outline
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress

_SAMPLES = 16
_STUDIES_KEPT = 64


def spread_evenly(indices: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(indices) - 1, min(count, len(indices))).round().astype(int)
    return [int(indices[place]) for place in places]


class RealFrames(Frames):
    one_recording = True
    pixel_aspect = 1.0

    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        self._studies: dict[str, tuple[LensFinder, TextEraser]] = {}
        self._study_lock = threading.Lock()

    @abstractmethod
    def _screen(self, index: int) -> np.ndarray:
        """The frame as it was recorded, text and all."""

    def _sample_from(self, group: str) -> Sequence[int]:
        return range(len(self))

    def _samples(self, group: str) -> Iterator[np.ndarray]:
        for index in spread_evenly(self._sample_from(group), _SAMPLES):
            with suppress(CorruptFrame):
                yield self._screen(index)

    def _study(self, group: str) -> tuple[LensFinder, TextEraser]:
        """What samples of a group's frames show of its screen."""
        with self._study_lock:
            if group not in self._studies:
                if len(self._studies) == _STUDIES_KEPT:
                    del self._studies[next(iter(self._studies))]
                outlines, inks = [], []
                for screen in self._samples(group):
                    outlines.append(trace_outline(screen))
                    inks.append(Ink(screen))
                finder = LensFinder(outlines, one_recording=self.one_recording, pixel_aspect=self.pixel_aspect)
                self._studies[group] = finder, TextEraser(inks)
            return self._studies[group]

    def _frame(self, index: int, screen: np.ndarray) -> Frame:
        group = self.groups[index]
        if self.options.crop or not self.options.find_lens:
            lens = given_lens(screen.shape[:2], self.options.crop, self.pixel_aspect)
        else:
            lens = self._study(group)[0].find(screen)
        rgb = lens.blank(screen)
        if self.options.erase_text:
            rgb = self._study(group)[1].erase(rgb, lens)
        return Frame(index, self.names[index], group, rgb, lens)
