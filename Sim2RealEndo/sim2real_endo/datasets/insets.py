"""Boxes that a processor draws over or beside the picture. Anatomy has no long, exactly upright or level edges."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from sim2real_endo.datasets.lens import Box

_STEP = 10
_CORNER_TOLERANCE = 4
# Of a box's side. An upright instrument and a level fold can meet in a corner, but do not run on to the rim.
_LEAST_EDGE_SHARE = 0.4


def find_insets(rgb: np.ndarray, lit: np.ndarray) -> tuple[Box, ...]:
    """Rectangles that reach from a box's inner edges to the frame's edge. `lit` is 1 where there is no border."""
    height, width = lit.shape
    shortest = max(12, round(0.1 * min(height, width)))
    moments = cv2.moments(lit, binaryImage=True)
    if not moments["m00"] or min(height, width) < 2 * shortest:
        return ()
    middle_x, middle_y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    level = _level_edges(rgb, shortest)
    upright = _level_edges(cv2.transpose(rgb), shortest)
    boxes = [(0, top, width, rows) for top, rows in _strips(level, lit, middle_y)]
    boxes += [(left, 0, columns, height) for left, columns in _strips(upright, lit.T, middle_x)]
    for y, x_from, x_to in level:
        for x, y_from, y_to in upright:
            leftward, upward = x < middle_x, y < middle_y
            miss = max(abs((x_to if leftward else x_from) - x), abs((y_to if upward else y_from) - y))
            left, columns = _outward(x, leftward, width)
            top, rows = _outward(y, upward, height)
            across, down = slice(left, left + columns), slice(top, top + rows)
            if miss > _CORNER_TOLERANCE or lit[down, across].sum() >= 0.35 * moments["m00"]:
                continue
            sides = _beside(level, lit, y, upward)[across], _beside(upright, lit.T, x, leftward)[down]
            if all(np.sum(side == 2) >= _LEAST_EDGE_SHARE * np.count_nonzero(side) for side in sides):
                boxes.append((left, top, columns, rows))
    return (*boxes, *(box for box in _black_corners(lit, shortest) if not any(alike(box, one) for one in boxes)))


def alike(one: Box, other: Box) -> bool:
    return max(abs(a - b) for a, b in zip(one, other, strict=True)) <= 2


def _black_corners(lit: np.ndarray, shortest: int) -> Iterator[Box]:
    """Black rectangles in the frame's corners with the picture along both inner sides, however dim it is."""
    height, width = lit.shape
    for down, across in product((1, -1), repeat=2):
        turned = lit[::down, ::across][: height * 2 // 3, : width * 2 // 3]
        if turned[:shortest, :shortest].any():
            continue
        widths = np.minimum.accumulate(np.where(turned.any(axis=1), turned.argmax(axis=1), turned.shape[1]))
        rows = int(np.argmax(widths * np.arange(1, len(widths) + 1))) + 1
        columns = int(widths[rows - 1])
        below, beside = turned[rows + 3 : rows + 4, :columns], turned[:rows, columns + 3 : columns + 4]
        if below.sum() > 0.5 * columns and beside.sum() > 0.5 * rows:
            yield 0 if across > 0 else width - columns, 0 if down > 0 else height - rows, columns, rows


def _level_edges(rgb: np.ndarray, shortest: int) -> list[tuple[int, int, int]]:
    """Row, first and last column of each run of pixels where colour steps sharply from above to below."""
    step = np.zeros(rgb.shape[:2], np.uint8)
    step[1:-1] = cv2.cvtColor(cv2.absdiff(rgb[2:], rgb[:-2]), cv2.COLOR_RGB2GRAY)
    beside = cv2.erode(step, np.array([[1], [0], [0], [0], [0], [0], [1]], np.uint8))
    peak = cv2.dilate(step, np.ones((5, 1), np.uint8))
    edge = ((step > _STEP) & (step // 3 > beside) & (step >= peak - peak // 4)).view(np.uint8)
    edge = cv2.morphologyEx(edge, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    edge = cv2.morphologyEx(edge, cv2.MORPH_OPEN, np.ones((1, shortest | 1), np.uint8), borderValue=0)
    runs = map(cv2.boundingRect, cv2.findContours(edge, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return [(top + rows // 2, left, left + columns - 1) for left, top, columns, rows in runs if rows <= 3]


def _beside(edges: list[tuple[int, int, int]], lit: np.ndarray, row: int, below: bool) -> np.ndarray:
    """For each column, 1 if the picture lies just below or above the row, and 2 if it also has an edge there."""
    kinds = np.ones(lit.shape[1], int)
    for other, first, last in edges:
        if abs(other - row) <= 1:
            kinds[first : last + 1] = 2
    return kinds * lit[np.clip(row + (3 if below else -3), 0, len(lit) - 1)]


def _outward(position: int, toward_zero: bool, length: int) -> tuple[int, int]:
    """Start and length of the span from an edge, itself included, to the frame's side."""
    return (0, position + 2) if toward_zero else (max(0, position - 2), length - max(0, position - 2))


def _strips(edges: list[tuple[int, int, int]], lit: np.ndarray, middle: float) -> list[tuple[int, int]]:
    """Bands of rows that hold something lit beyond an edge along which the whole picture ends."""
    strips = []
    for row, _, _ in edges:
        top, rows = _outward(row, row < middle, len(lit))
        inner, outer = (row + 3, row - 3) if row < middle else (row - 3, row + 3)
        if min(inner, outer) < 0 or max(inner, outer) >= len(lit) or lit[outer].sum() < 0.08 * min(lit.shape):
            continue
        covered = np.sum(_beside(edges, lit, row, row < middle) == 2)
        if covered > 0.85 * lit[inner].sum() > 0 and lit[top : top + rows].sum() < 0.4 * lit.sum():
            strips.append((top, rows))
    return strips
