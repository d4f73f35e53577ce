"""Text that a processor writes over the picture itself."""

import cv2
import numpy as np

from sim2real_endo.datasets.lens import Box, LensArea, box_slices, resize

_WORKING_SIDE = 640
_STROKE = np.ones((7, 7), np.uint8)
# How much of its box a line of text fills, once the gaps between its letters are closed.
_SURE_FILL, _LIKELY_FILL = 0.8, 0.66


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

    def lines(self, least_fill: float) -> list[Box]:
        """Rows of strokes with a level top and foot, in which highlights seldom lie."""
        words = [box for box in _boxes(self._joined) if 4 <= box[3] <= 0.08 * max(self.shape)]
        sure = [box for box in words if self._is_writing(box, least_fill)]
        return [box for box in words if any(_beside(box, line) for line in sure)]

    def _is_writing(self, box: Box, least_fill: float) -> bool:
        _, _, columns, rows = box
        if columns < 2.2 * rows or self._joined[box_slices(box)].mean() < least_fill:
            return False
        ink = self._ink[box_slices(box)]
        return int(np.count_nonzero(ink[:, 1:] > ink[:, :-1])) / rows >= max(3.5, 0.8 * columns / rows)


def _boxes(mask: np.ndarray) -> list[Box]:
    return list(map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))


def _beside(word: Box, line: Box) -> bool:
    """Whether a word that is too short or faint to judge belongs to the same block as a sure line."""
    gap_across = max(word[0] - line[0] - line[2], line[0] - word[0] - word[2])
    gap_down = max(word[1] - line[1] - line[3], line[1] - word[1] - word[3])
    return gap_across <= 3 * line[3] and gap_down <= 2 * line[3]


def _covering(shape: tuple[int, ...], lines: list[Box]) -> np.ndarray:
    covered = np.zeros(shape, np.uint8)
    for left, top, columns, rows in lines:
        # Wide enough for commas, accents and a letter's dark outline.
        across, down = rows // 2 + 1, rows // 3 + 1
        cv2.rectangle(covered, (left - across, top - down), (left + columns + across, top + rows + down), 1, cv2.FILLED)
    return cv2.morphologyEx(covered, cv2.MORPH_CLOSE, np.ones((1, 15), np.uint8)) if lines else covered


class TextEraser:
    """Text keeps its place on the screen, so where sample frames show it plainly, faint strokes are text too."""

    def __init__(self) -> None:
        self._votes: dict[tuple[int, ...], np.ndarray] = {}
        self._sample_count = 0

    def learn(self, rgb: np.ndarray) -> None:
        ink = Ink(rgb)
        self._votes[ink.shape] = self._votes.get(ink.shape, 0) + _covering(ink.shape, ink.lines(_LIKELY_FILL))
        self._sample_count += 1

    def erase(self, rgb: np.ndarray, lens: LensArea) -> np.ndarray:
        """Fill each line of text from the tissue round it. `rgb` is blank outside the lens."""
        ink = Ink(rgb)
        inside = resize(lens.mask, ink.shape[::-1])
        usual = (inside & (self._votes.get(ink.shape, 0) >= 2)).view(np.uint8)
        expected = usual.any() or self._sample_count < 4
        covered = _covering(ink.shape, ink.lines(_LIKELY_FILL if expected else _SURE_FILL))
        for zone in map(box_slices, _boxes(usual)):
            if np.mean(ink.rise[zone] * usual[zone] > 16) > 0.04:
                covered[zone] |= usual[zone]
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
