"""Frames from any source, behind one interface."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np

from sim2real_endo.datasets.images import CorruptFrame
from sim2real_endo.datasets.lens import LensArea
from sim2real_endo.datasets.parallel import in_order
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress

T = TypeVar("T")
DepthKind = Literal["mm", "relative", "affine"]

_NAMED_AT_MOST = 20


@dataclass(frozen=True)
class Frame:
    index: int
    name: str
    group: str
    rgb: np.ndarray
    """(h, w, 3) uint8 in the input's own pixels, black outside the lens."""
    lens: LensArea
    depth: np.ndarray | None = None
    """(h, w) float32 of the source's `depth_kind`; 0 is no depth."""
    mask: np.ndarray | None = None
    """(h, w) bool, true on instruments."""
    pose: np.ndarray | None = None
    """(4, 4) camera to world, in mm."""


class Frames(ABC):
    """What `open_frames` returns. It holds names, not pixels."""

    names: Sequence[str]
    """Unique relative paths with no ending, fit to name output files."""
    groups: Sequence[str]
    """For each frame, a neutral id of its case, patient or video."""
    simulated = False
    has_depth = False
    has_masks = False
    depth_kind: DepthKind | None = None
    camera: dict[str, Any] | None = None
    poses: np.ndarray | None = None
    distances_mm: np.ndarray | None = None
    times_s: np.ndarray | None = None
    fps: float | None = None

    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        self.path = path
        self.options = options
        self.progress = progress
        self.manifest: dict[str, Any] = {}
        self.dropped: dict[int, str] = {}
        """Frames that the source itself keeps out of training, and why."""
        self.skipped: dict[str, str] = {}
        """Frames that streaming could not read, by name, and why."""

    @abstractmethod
    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        """Do the part of reading a frame that is quickest in order, and return the rest for any thread to do."""

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """Every file that the frames and their labels come from."""

    def close(self) -> None:  # noqa: B027
        """Release open files. Reading opens them again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.names)

    def read(self, index: int, labels: bool = True) -> Frame:
        return self.begin(range(len(self))[index], labels)()

    def read_channel(self, index: int, name: str) -> np.ndarray:
        raise UserError(f"{self.path} has no {name}. Only a rendered dataset can.")

    def stream(self, indices: Iterable[int] | None = None, labels: bool = True) -> Iterator[Frame]:
        return self.map(lambda frame: frame, indices, labels)

    def map(
        self, function: Callable[[Frame], T], indices: Iterable[int] | None = None, labels: bool = True
    ) -> Iterator[T]:
        """Yield `function` of each frame in order, working ahead on threads. Corrupt frames are named and skipped."""

        def attempt(index: int, finish: Callable[[], Frame]) -> tuple[int, T | CorruptFrame]:
            try:
                return index, function(finish())
            except CorruptFrame as error:
                return index, error

        chosen = range(len(self)) if indices is None else map(int, indices)
        for index, result in in_order(partial(attempt, index, self.begin(index, labels)) for index in chosen):
            if isinstance(result, CorruptFrame):
                self._skip(self.names[index], str(result))
            else:
                yield result
        if len(self.skipped) == len(self):
            raise UserError(f"No frame of {self.path} can be used. {next(iter(self.skipped.values()))}")

    def _skip(self, name: str, reason: str) -> None:
        if name in self.skipped:
            return
        self.skipped[name] = reason
        if len(self.skipped) <= _NAMED_AT_MOST:
            self.progress.note(f"Skipped a frame: {reason}")
        elif len(self.skipped) == _NAMED_AT_MOST + 1:
            self.progress.note("More frames are being skipped. The frames command lists them all.")

    def fingerprint(self) -> str:
        """A hash of the data that does not depend on where it is kept."""
        return content_id(self.files(), 64)


def content_id(files: Iterable[Path], length: int = 12) -> str:
    """Hash the size, start and end of each file, which is quick and tells compressed pictures apart."""
    digest = hashlib.sha256()
    for path in files:
        try:
            with path.open("rb") as file:
                size = file.seek(0, 2)
                digest.update(str(size).encode())
                for start in (0, size // 2, max(0, size - 4096)):
                    file.seek(start)
                    digest.update(file.read(4096))
        except OSError:
            digest.update(b"unreadable")  # Reading the frame names the file.
    return digest.hexdigest()[:length]


def frame_name(index: int) -> str:
    return f"{index:06d}"
