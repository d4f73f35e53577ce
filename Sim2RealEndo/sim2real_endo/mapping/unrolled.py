"""The colon cut open along its length and laid flat, with the missed wall painted on."""

import cv2
import numpy as np

from sim2real_endo.mapping.coverage import Coverage
from sim2real_endo.mapping.drawing import INK, write_text
from sim2real_endo.mapping.results import COLLAPSED_COLOUR, MISSED_COLOUR, SEEN_COLOUR, SIMULATED
from sim2real_endo.mapping.views import blur_where

PX_PER_MM = 2
ROUND_PX = 220
_STRIP_PX = 600 * PX_PER_MM
_MARGIN_PX, _HEADING_PX, _RULER_PX = 24, 84, 44
_NUMBERED = 30
_WRAP_PX = 32


def _fill(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Triangles land unevenly on the map, so take each pixel's mean from as wide a neighbourhood as it needs."""
    values, weights = (np.pad(part, ((_WRAP_PX,) * 2, (0, 0)), mode="wrap") for part in (values, weights))
    filled = np.zeros_like(values)
    for sigma in (12.0, 3.0, 1.0):
        filled += blur_where(values - filled, weights, sigma, floor=0.02 / sigma**2)
    return filled[_WRAP_PX:-_WRAP_PX]


def unroll(coverage: Coverage) -> np.ndarray:
    """RGB: the rectum on the left, once round the wall from top to bottom, folds in relief."""
    places, areas_mm2 = coverage.places, coverage.wall.areas_mm2
    shape = ROUND_PX, int(coverage.route.distances_mm[-1] * PX_PER_MM) + 1
    rows = (places.angles * (ROUND_PX / (2 * np.pi))).astype(int) % ROUND_PX
    pixels = rows * shape[1] + np.minimum((places.distances_mm * PX_PER_MM).astype(int), shape[1] - 1)
    total, missed, radius = (
        np.bincount(pixels, areas_mm2 * values, shape[0] * shape[1]).reshape(shape).astype(np.float32)
        for values in (1, ~coverage.seen, places.radii_mm)
    )
    missed, radius = (_fill(part / np.maximum(total, 1e-9), total) for part in (missed, radius))
    slope = cv2.Sobel(cv2.GaussianBlur(radius, (0, 0), 1.2), -1, 1, 0, ksize=1) * PX_PER_MM / 2
    hollow = radius - cv2.GaussianBlur(radius, (0, 0), 10)
    light = 0.86 + 0.12 * np.tanh(slope) - 0.12 * np.tanh(hollow / 2)
    # Wall behind a fold shares its pixels with wall in front, and must still show.
    share = np.clip(2 * missed - 0.2, 0, 1)[..., None]
    picture = ((1 - share) * SEEN_COLOUR + share * MISSED_COLOUR) * light[..., None]
    for gap in coverage.route.gaps:
        columns = np.arange(int(gap.start_mm * PX_PER_MM), min(int(gap.end_mm * PX_PER_MM) + 1, shape[1]))
        stripes = (np.arange(ROUND_PX)[:, None] + columns) // 6 % 2
        picture[:, columns] = np.array(COLLAPSED_COLOUR) + 40 * stripes[..., None]
    return np.clip(picture, 0, 255).astype(np.uint8)


def _place(distance_mm: float, degrees: float) -> tuple[int, int]:
    strip, x = divmod(int(distance_mm * PX_PER_MM), _STRIP_PX)
    return _MARGIN_PX + x, _HEADING_PX + strip * (ROUND_PX + _RULER_PX) + round(degrees / 360 * ROUND_PX)


def unrolled_picture(coverage: Coverage) -> np.ndarray:
    """The map in strips of 60 cm, with a ruler, a key and the numbers of the largest patches."""
    flat = unroll(coverage)
    starts = range(0, flat.shape[1], _STRIP_PX)
    shape = _HEADING_PX + len(starts) * (ROUND_PX + _RULER_PX), _STRIP_PX + 2 * _MARGIN_PX, 3
    picture = np.full(shape, 255, np.uint8)
    for start in starts:
        (left, top), strip = _place(start / PX_PER_MM, 0), flat[:, start : start + _STRIP_PX]
        picture[top : top + ROUND_PX, left : left + strip.shape[1]] = strip
    for centimetres in range(0, int(coverage.route.distances_mm[-1] / 10) + 1, 5):
        x, y = _place(centimetres * 10, 360)
        cv2.line(picture, (x, y), (x, y + 6), INK)
        write_text(picture, f"{centimetres} cm", x, y + 16, scale=0.42, centred=True)
    for patch in reversed(coverage.patches[:_NUMBERED]):
        x, y = _place(patch.distance_mm, float(np.clip(patch.angle_degrees, 16, 344)))
        cv2.circle(picture, (x, y), 9, (255, 255, 255), -1, cv2.LINE_AA)
        write_text(picture, str(patch.number), x, y, scale=0.4, centred=True)
    write_text(picture, f"{SIMULATED} {coverage.seen_percent:.1f} % seen.", _MARGIN_PX, 32, scale=0.7)
    key = {"Seen": SEEN_COLOUR, "Missed": MISSED_COLOUR, "Collapsed: no wall to judge": COLLAPSED_COLOUR}
    for place, (name, colour) in enumerate(key.items()):
        left = _MARGIN_PX + 110 * place
        picture[52:68, left : left + 20] = colour
        write_text(picture, name, left + 26, 66)
    write_text(picture, "Along: distance from the rectal end. Down: once round the wall.", _MARGIN_PX + 520, 66)
    return picture
