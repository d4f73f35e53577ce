"""Text that a processor writes over the picture itself."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from sim2real_endo.datasets.lens import Box, LensArea, box_slices, resize

_WORKING_SIDE = 640
_STROKE = np.ones((7, 7), np.uint8)
# How much of its box a line of text fills, once the gaps between its letters are closed.
_SURE_FILL, _LIKELY_FILL, _POSSIBLE_FILL = 0.8, 0.66, 0.55


class Ink:
    """The thin, pale strokes of one frame, at a working size. Text is made of them, and so are highlights."""

    def __init__(self, rgb: np.ndarray) -> None:
        scale = min(1.0, _WORKING_SIDE / max(rgb.shape[:2]))
        size = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
        green = resize(cv2.extractChannel(rgb, 1), size)
        self.shape = green.shape
        self.rise = cv2.morphologyEx(green, cv2.MORPH_TOPHAT, _STROKE)
        self._ink = ((self.rise > 24) & (self.rise > cv2.dilate(self.rise, _STROKE) // 2) & (green > 110)).view(
            np.uint8
        )
        joined = cv2.morphologyEx(self._ink, cv2.MORPH_CLOSE, np.ones((1, max(2, max(size) // 110) * 2 + 1), np.uint8))
        self._joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        self.words = [box for box in _boxes(self._joined) if 3 <= box[3] <= 0.08 * max(self.shape)]

    def lines(self, least_fill: float, also_in: Sequence["Ink"] | None = None) -> list[Box]:
        """Rows of strokes with a level top and foot, in which highlights seldom lie, and the words beside them."""
        words = [box for box in self.words if box[3] >= 4]
        lines = [box for box in words if self._is_writing(box, least_fill)]
        if also_in is not None:
            lines = [line for line in lines if self._recurs(line, also_in)]
        block = [box for box in words if any(_beside(box, line) for line in lines)]
        return [box for box in words if box in block or any(_continues(box, word) for word in block)]

    def _recurs(self, box: Box, others: Sequence["Ink"]) -> bool:
        """Whether another frame has the same strokes in this place, as highlights do only by standing still."""
        strokes = self.rise[box_slices(box)]
        return any(
            cv2.matchTemplate(other.rise[box_slices(box)], strokes, cv2.TM_CCOEFF_NORMED).item() > 0.6
            for other in others
        )

    def _is_writing(self, box: Box, least_fill: float) -> bool:
        _, _, columns, rows = box
        if columns < 2.2 * rows or self._joined[box_slices(box)].mean() < least_fill:
            return False
        ink = self._ink[box_slices(box)]
        return int(np.count_nonzero(ink[:, 1:] > ink[:, :-1])) / rows >= max(3.5, 0.8 * columns / rows)


def _boxes(mask: np.ndarray) -> list[Box]:
    return list(map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))


def _gaps(one: Box, other: Box) -> tuple[int, int]:
    """Across and down. Negative where the boxes overlap."""
    return (
        max(one[0] - other[0] - other[2], other[0] - one[0] - one[2]),
        max(one[1] - other[1] - other[3], other[1] - one[1] - one[3]),
    )


def _beside(word: Box, line: Box) -> bool:
    """Whether a word that is too short or faint to judge belongs to the same block as a sure line."""
    across, down = _gaps(word, line)
    return across <= 3 * line[3] and down <= 2 * line[3]


def _continues(word: Box, before: Box) -> bool:
    return abs(word[1] - before[1]) <= 1 and abs(word[3] - before[3]) <= 2 and _beside(word, before)


def _covering(shape: tuple[int, ...], lines: list[Box]) -> np.ndarray:
    covered = np.zeros(shape, np.uint8)
    for left, top, columns, rows in lines:
        # Wide enough for commas, accents and a letter's dark outline.
        across, down = rows // 2 + 1, rows // 3 + 1
        cv2.rectangle(covered, (left - across, top - down), (left + columns + across, top + rows + down), 1, cv2.FILLED)
    return cv2.morphologyEx(covered, cv2.MORPH_CLOSE, np.ones((1, 15), np.uint8)) if lines else covered


class TextEraser:
    """Text keeps its place on the screen, so where sample frames show it plainly, faint strokes are text too."""

    def __init__(self, samples: Sequence[Ink]) -> None:
        self._has_evidence = len(samples) >= 4
        lasting: dict[tuple[int, ...], list[Box]] = defaultdict(list)
        for ink in samples:
            others = [other for other in samples if other is not ink and other.shape == ink.shape]
            lasting[ink.shape] += ink.lines(_POSSIBLE_FILL, also_in=others)
        self._zones = {shape: _covering(shape, lines) for shape, lines in lasting.items()}

    def erase(self, rgb: np.ndarray, lens: LensArea) -> np.ndarray:
        """Fill each line of text from the tissue round it. `rgb` is blank outside the lens."""
        ink = Ink(rgb)
        inside = resize(lens.mask, ink.shape[::-1])
        usual = inside.view(np.uint8) & self._zones.get(ink.shape, 0)
        lines = ink.lines(_LIKELY_FILL if usual.any() or not self._has_evidence else _SURE_FILL)
        for zone in _boxes(usual):
            # A clock or a counter changes, but stays beside the text that does not.
            lines += (word for word in ink.words if max(_gaps(word, zone)) <= 4 * word[3])
        covered = _covering(ink.shape, lines)
        for part in map(box_slices, _boxes(usual)):
            if np.mean(ink.rise[part] * usual[part] > 16) > 0.04:
                covered[part] |= usual[part]
        if not covered.any():
            return rgb
        rgb = rgb.copy()
        scale = np.tile(np.divide(rgb.shape[1::-1], ink.shape[::-1]), 2)
        for box in _boxes(cv2.dilate(covered, np.ones((15, 15), np.uint8))):
            patch = rgb[box_slices(tuple(np.ceil(box * scale).astype(int)))]
            text = covered[box_slices(box)].view(bool)
            fill = _fill_from(resize(patch, box[2:]), inside[box_slices(box)] & ~text)
            size = patch.shape[1], patch.shape[0]
            patch[:] = cv2.copyTo(resize(fill, size), resize(text, size).view(np.uint8), patch.copy())
        return lens.blank(rgb)


def _fill_from(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A smooth picture made from the known pixels alone, by averaging them over ever larger areas."""
    levels = [np.dstack([image * known[..., None], known]).astype(np.float32)]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    total = levels[-1]
    for level in levels[-2:0:-1]:
        total = level + 0.1 * cv2.resize(total, level.shape[1::-1])
    smooth = np.clip(total[..., :3] / np.maximum(total[..., 3:], 1e-20), 0, 255).astype(np.uint8)
    return resize(smooth, (image.shape[1], image.shape[0]))
