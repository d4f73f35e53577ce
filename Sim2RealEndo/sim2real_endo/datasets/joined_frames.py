"""Several videos, datasets or sets of images in one folder, read as one source."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.listing import unique_names
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress


class JoinedFrames(Frames):
    def __init__(self, path: Path, parts: list[Frames], options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        self._parts = parts
        self._starts = [0, *accumulate(map(len, parts))]
        self._in_use = parts[0]
        choices = []
        for part, start in zip(parts, self._starts, strict=False):
            place = part.path.relative_to(path)
            short = place.with_suffix("") if part.path.is_file() else place
            choices += [((short / name).as_posix(), (place / name).as_posix()) for name in part.names]
            self.dropped |= {start + index: reason for index, reason in part.dropped.items()}
        self.names = unique_names(choices)
        self.groups = [group for part in parts for group in part.groups]
        self.simulated = all(part.simulated for part in parts)
        self.has_depth = any(part.has_depth for part in parts)
        self.has_masks = any(part.has_masks for part in parts)
        kinds = {part.depth_kind for part in parts if part.has_depth}
        self.depth_kind = next((kind for kind in (None, "affine", "relative", "mm") if kind in kinds), None)
        if all(part.camera == parts[0].camera for part in parts):
            self.camera = parts[0].camera
        if all(part.fps for part in parts):
            self.fps = parts[0].fps
        for name in ("poses", "distances_mm"):
            if all(getattr(part, name) is not None for part in parts):
                setattr(self, name, np.concatenate([getattr(part, name) for part in parts]))

    def files(self) -> Iterator[Path]:
        return (file for part in self._parts for file in part.files())

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _locate(self, index: int) -> tuple[Frames, int]:
        number = bisect_right(self._starts, index) - 1
        return self._parts[number], index - self._starts[number]

    def read_channel(self, index: int, name: str) -> np.ndarray:
        part, within = self._locate(index)
        return part.read_channel(within, name)

    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        part, within = self._locate(index)
        if part is not self._in_use:
            self._in_use.close()
            self._in_use = part
        finish = part.begin(within, labels)

        def renumbered() -> Frame:
            if labels and (part.has_depth, part.has_masks) != (self.has_depth, self.has_masks):
                raise CorruptFrame(f"{self.names[index]} lacks the labels that other frames in {self.path} have.")
            return replace(finish(), index=index, name=self.names[index])

        return renumbered
