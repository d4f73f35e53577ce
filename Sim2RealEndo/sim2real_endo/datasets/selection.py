"""Which real frames are worth training on."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.lens import box_slices, resize
from sim2real_endo.datasets.outline import reddish_share
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.wording import counted

_SIDE = 32
_REMEMBERED = 64
_SAME_CORRELATION = 0.985


@dataclass
class Selection:
    indices: list[int] = field(default_factory=list)
    dropped: dict[int, str] = field(default_factory=dict)
    kept: list[Any] = field(default_factory=list)
    """What `keep` made of each frame in `indices`."""

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.dropped.values()).most_common())

    @property
    def summary(self) -> str:
        kept = f"Kept {len(self.indices):,} of {counted(len(self.indices) + len(self.dropped), 'frame')}"
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.counts.items())
        return f"{kept}; dropped {reasons}." if reasons else f"{kept}."


def _thumbnail(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The lens's box in a few pixels, and which of them lie wholly on the scene."""
    box = box_slices(frame.lens.box)
    inside = resize(frame.lens.mask[box], (4 * _SIDE, 4 * _SIDE)).view(np.uint8) * np.uint8(255)
    return resize(frame.rgb[box], (_SIDE, _SIDE)), resize(inside, (_SIDE, _SIDE)) == 255


def _detail(thumbnail: np.ndarray, inside: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32) * inside
    shading = cv2.blur(grey, (7, 7)) / np.maximum(cv2.blur(inside.astype(np.float32), (7, 7)), 1e-6)
    detail = ((grey - shading) * inside).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def signature(frame: Frame) -> np.ndarray:
    """A unit vector of the picture's detail, without the shading and border that all frames share.

    Model files store hashes of these, so the recipe is part of their format.
    """
    return _detail(*_thumbnail(frame))


def same_picture(one: np.ndarray, other: np.ndarray) -> Any:
    """Whether signatures show one view, at any size or compression. Either may be a stack of signatures."""
    return one @ other.T > _SAME_CORRELATION


def shading(frame: Frame) -> np.ndarray:
    """A unit vector of the picture's broad light and shade, which outlasts more motion than its signature does."""
    thumbnail, inside = _thumbnail(frame)
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32) * inside
    broad = cv2.blur((grey - grey.sum() / max(int(inside.sum()), 1)) * inside, (5, 5)).ravel()
    return broad / max(float(np.linalg.norm(broad)), 1e-6)


def _fault(thumbnail: np.ndarray, inside: np.ndarray) -> str | None:
    pixels = thumbnail[inside].astype(np.float32)
    if len(pixels) < 16:
        return "blank"
    value = pixels.max(axis=1)
    if np.mean((value > 20) & (pixels.min(axis=1) < 245)) < 0.1 or pixels.std(axis=0).max() < 2.5:
        return "blank"
    return "out-of-body" if reddish_share(pixels[value > 20]) < 0.5 else None


def _shows_red_tissue(frames: Frames, indices: list[int], progress: Progress) -> bool:
    faults = frames.map(lambda frame: _fault(*_thumbnail(frame)), spread_evenly(indices, 32), labels=False)
    if any(fault is None for fault in faults):
        return True
    progress.note(
        f"{frames.path} shows no red tissue, as in grey or narrow-band video, so no frame is dropped as out-of-body."
    )
    return False


def select_for_training(
    frames: Frames,
    progress: Progress = SILENT,
    keep: Callable[[Frame], Any] | None = None,
    indices: Iterable[int] | None = None,
    labels: bool | None = None,
    watch: Callable[[Frame, str | None], None] | None = None,
) -> Selection:
    """Drop blank, out-of-body, near-duplicate and unreadable frames. Simulated ones lose only what they list.

    `keep` is called for each kept frame, in order. Unless `labels` says otherwise, only simulated frames have theirs.
    `watch` is called for each frame that is read, with why it is dropped.
    """
    chosen = range(len(frames)) if indices is None else [int(index) for index in indices]
    selection = Selection(dropped={index: frames.dropped[index] for index in chosen if index in frames.dropped})
    candidates = [index for index in chosen if index not in frames.dropped]

    def judge(frame: Frame) -> tuple[Frame, str | None, np.ndarray | None]:
        if frames.simulated:
            return frame, None, None
        thumbnail = _thumbnail(frame)
        return frame, _fault(*thumbnail), _detail(*thumbnail)

    if frames.simulated and not keep and not labels:
        selection.indices = candidates
        return selection
    progress.stage("Reading frames", len(candidates))
    recent = np.zeros((_REMEMBERED, _SIDE * _SIDE), np.float32)
    colour_tells = cache(partial(_shows_red_tissue, frames, candidates, progress))
    seen_tissue = False
    for frame, fault, detail in frames.map(judge, candidates, frames.simulated if labels is None else labels):
        seen_tissue |= fault is None
        if fault == "out-of-body" and not seen_tissue and not colour_tells():
            fault = None
        if not fault and detail is not None and same_picture(recent, detail).any():
            fault = "near-duplicate"
        if watch:
            watch(frame, fault)
        if fault:
            selection.dropped[frame.index] = fault
        else:
            if detail is not None:
                recent[len(selection.indices) % _REMEMBERED] = detail
            selection.indices.append(frame.index)
            if keep:
                selection.kept.append(keep(frame))
        progress.advance()
    judged = {*selection.indices, *selection.dropped}
    selection.dropped |= {index: "unreadable" for index in candidates if index not in judged}
    return selection
