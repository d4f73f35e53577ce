"""Text that a processor writes over the picture itself."""

import cv2
import numpy as np

from sim2real_endo.datasets.lens import Box, LensArea, box_slices, resize

_WORKING_SIDE = 560
_STROKE = np.ones((7, 7), np.uint8)


def erase_text(rgb: np.ndarray, lens: LensArea) -> np.ndarray:
    """Fill each line of text from the tissue round it."""
    picture = rgb[box_slices(lens.box)]
    height, width = picture.shape[:2]
    scale = min(1.0, _WORKING_SIDE / max(height, width))
    small = resize(picture, (max(1, round(width * scale)), max(1, round(height * scale))))
    lines = find_text(small)
    if not lines:
        return rgb
    covered = np.zeros(small.shape[:2], np.uint8)
    for left, top, columns, rows in lines:
        margin = rows // 2 + 1
        cv2.rectangle(covered, (left - margin, top - 2), (left + columns + margin, top + rows + 1), 1, cv2.FILLED)
    known = (resize(lens.mask[box_slices(lens.box)], small.shape[1::-1]) & (covered == 0)).astype(np.float32)
    rgb = rgb.copy()
    fill = resize(_fill_from(small, known), (width, height))
    np.copyto(rgb[box_slices(lens.box)], fill, where=resize(covered.view(bool), (width, height))[..., None])
    return lens.blank(rgb)


def _fill_from(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A smooth picture made from the known pixels alone, by averaging them over ever larger areas."""
    levels = [cv2.merge([*cv2.split(image * known[..., None]), known])]
    while min(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    total = levels[-1]
    for level in levels[-2:0:-1]:
        total = level + 0.02 * cv2.resize(total, level.shape[1::-1])
    return resize(
        np.clip(total[..., :3] / np.maximum(total[..., 3:], 1e-20), 0, 255).astype(np.uint8), image.shape[1::-1]
    )


def find_text(rgb: np.ndarray) -> list[Box]:
    """Rows of thin, pale strokes with a level top and foot. Highlights are as pale, but lie in no such rows."""
    green = cv2.extractChannel(rgb, 1)
    rise = cv2.morphologyEx(green, cv2.MORPH_TOPHAT, _STROKE)
    ink = ((rise > 24) & (rise > cv2.dilate(rise, _STROKE) // 2) & (green > 130)).view(np.uint8)
    side = max(green.shape)
    joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, max(2, side // 110) * 2 + 1), np.uint8))
    joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    boxes = map(cv2.boundingRect, cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    words = [box for box in boxes if 4 <= box[3] <= 0.08 * side]
    sure = [box for box in words if _is_writing(ink[box_slices(box)], joined[box_slices(box)])]
    return [box for box in words if any(_beside(box, line) for line in sure)]


def _is_writing(ink: np.ndarray, joined: np.ndarray) -> bool:
    rows, columns = ink.shape
    if columns < 2.2 * rows or joined.mean() < 0.66:
        return False
    strokes_per_row = np.count_nonzero(ink[:, 1:] > ink[:, :-1]) / rows
    return strokes_per_row >= max(3.5, 0.8 * columns / rows)


def _beside(word: Box, line: Box) -> bool:
    """Whether a word that is too short or faint to judge belongs to the same block as a sure line."""
    gap_across = max(word[0] - line[0] - line[2], line[0] - word[0] - word[2])
    gap_down = max(word[1] - line[1] - line[3], line[1] - word[1] - word[3])
    return gap_across <= 3 * line[3] and gap_down <= 2 * line[3]
