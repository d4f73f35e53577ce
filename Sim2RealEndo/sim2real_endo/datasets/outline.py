"""What one frame shows of the lens's rim.

A lens area is convex, so darkness inside the hull of the lit picture is lumen, not border. Darkness at the hull could
be either: only where brightness drops at once to the border's level is the hull known to be the rim, and "firm".
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.datasets.insets import find_insets
from sim2real_endo.datasets.lens import Box, box_slices

WORKING_SIDE = 352
_DARKEST_BORDER, _LIT_CONTRAST, _FIRM_CONTRAST = 40, 7, 22
_RIM_TOLERANCE = 3


@dataclass(frozen=True)
class Outline:
    """In the pixels of a copy of the frame that is at most `WORKING_SIDE` long."""

    shape: tuple[int, int]
    hull: np.ndarray
    """(n, 2) int32 corners, x and y."""
    firm: np.ndarray
    """(m, 2) pixels of the hull that are surely on the rim."""
    insets: tuple[Box, ...]

    def filled(self) -> np.ndarray:
        return cv2.fillConvexPoly(np.zeros(self.shape, np.uint8), self.hull, 1)

    def grown(self, pixels: int) -> np.ndarray:
        """The hull's area, wider by `pixels` all round, or narrower."""
        operation = cv2.dilate if pixels > 0 else cv2.erode
        return operation(self.filled(), np.ones((2 * abs(pixels) + 1,) * 2, np.uint8))

    def core(self) -> np.ndarray:
        return self.grown(-_RIM_TOLERANCE)

    def denies(self, core: np.ndarray) -> bool:
        """Whether this frame shows a rim well inside the area of which `core` is the core."""
        return int(core[self.firm[:, 1], self.firm[:, 0]].sum()) > 0.08 * max(self.shape)

    @property
    def area(self) -> float:
        return cv2.contourArea(self.hull)

    @property
    def has_rim(self) -> bool:
        return len(self.firm) > 0.08 * max(self.shape)

    def including(self, points: np.ndarray) -> "Outline":
        hull = cv2.convexHull(np.concatenate([self.hull, points]).astype(np.int32))[:, 0]
        return Outline(self.shape, hull, self.firm, self.insets)

    def completed(self) -> "Outline":
        """Win back a dark stretch of the rim, where symmetry says where it runs and no firm pixel says otherwise."""
        low, high = self.hull.min(axis=0), self.hull.max(axis=0)
        last = np.array(self.shape[::-1]) - 1
        if not self.has_rim and np.sum([low == 0, high == last]) >= 3:
            return self.including(np.array([[0, 0], [last[0], 0], [0, last[1]], last]))
        outline = self
        for axes in ([0], [1], [0, 1]):
            mirrored = self.hull.copy()
            mirrored[:, axes] = (low + high - mirrored)[:, axes]
            wider = outline.including(mirrored)
            if wider.area > 1.015 * outline.area and not self.denies(wider.core()):
                outline = wider
        return outline


def trace_outline(rgb: np.ndarray) -> Outline | None:
    """None if the frame holds no picture."""
    scale = min(1.0, WORKING_SIDE / max(rgb.shape[:2]))
    shape = max(1, round(rgb.shape[0] * scale)), max(1, round(rgb.shape[1] * scale))
    # Sampled, not averaged: text stays full of gaps, so that the opening below removes it.
    small = cv2.resize(rgb, shape[::-1], interpolation=cv2.INTER_LINEAR)
    band = _edge_band(small)
    if (colour := _painted_surround(band)) is not None:
        outline = _trace(small, _strongest_channel(cv2.absdiff(small, np.full_like(small, colour))))
        if outline and outline.has_rim and outline.area > 0.15 * shape[0] * shape[1]:
            return outline
    return _trace(small, cv2.subtract(_strongest_channel(small), _black_level(band)))


def _trace(small: np.ndarray, contrast: np.ndarray) -> Outline | None:
    """`contrast` is how far each pixel is from the screen's background."""
    shape = contrast.shape
    thinnest = np.ones((max(shape) // 80 * 2 + 1,) * 2, np.uint8)
    lit = cv2.morphologyEx((contrast > _LIT_CONTRAST).view(np.uint8), cv2.MORPH_OPEN, thinnest)
    insets = find_insets(small, lit)
    for inset in insets:
        lit[box_slices(inset)] = 0
    if insets:
        lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, thinnest)
    pieces = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    pieces = sorted(pieces, key=cv2.contourArea, reverse=True)
    if not pieces or cv2.contourArea(pieces[0]) < 0.03 * lit.size:
        return None
    outline = _outline_of(pieces[0], contrast, insets)
    # A black instrument or a dark fold can cut the picture in two; a second picture lies beyond a firm rim.
    for piece in pieces[1:4]:
        if cv2.contourArea(piece) > 0.01 * lit.size and _is_same_picture(outline, piece):
            outline = _outline_of(np.concatenate([outline.hull[:, None], piece]), contrast, insets)
    return outline


def _is_same_picture(outline: Outline, piece: np.ndarray) -> bool:
    """Whether `piece` is no upright rectangle, and either no firm rim or only a narrow band parts it from the rest."""
    _, _, width, height = cv2.boundingRect(piece)
    area = cv2.contourArea(cv2.convexHull(piece))
    if area > 0.9 * (width - 1) * (height - 1):
        return False
    both = outline.including(piece[:, 0])
    gap = both.area - outline.area - area
    return gap < min(0.25 * max(cv2.minAreaRect(piece)[1]) ** 2, 0.3 * both.area) or not outline.denies(both.core())


def _outline_of(points: np.ndarray, contrast: np.ndarray, insets: tuple[Box, ...]) -> Outline:
    hull = cv2.convexHull(points)[:, 0]
    shape = contrast.shape[0], contrast.shape[1]
    area = cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 1)
    rim = cv2.findContours(area, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
    rim = rim[((rim > 0) & (rim < np.array(shape[::-1]) - 1)).all(axis=1)]
    brightest_near = cv2.dilate(contrast * area, np.ones((5, 5), np.uint8))
    for inset in insets:
        brightest_near[box_slices(inset)] = 0
    return Outline(shape, hull, rim[brightest_near[rim[:, 1], rim[:, 0]] > _FIRM_CONTRAST], insets)


def _strongest_channel(image: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def _edge_band(rgb: np.ndarray) -> np.ndarray:
    """(n, 1, 3) pixels from along the frame's edges, where the screen's background shows if there is any."""
    reach = max(1, min(rgb.shape[:2]) // 25)
    edges = (rgb[:reach, ::4], rgb[-reach:, ::4], rgb[::4, :reach], rgb[::4, -reach:])
    return np.concatenate([edge.reshape(-1, 1, 3) for edge in edges])


def _painted_surround(band: np.ndarray) -> np.ndarray | None:
    """The colour of a background that is not black."""
    some = band[::7]
    colour = np.sort(some[:, 0], axis=0)[len(some) // 2]
    if colour.max() <= _DARKEST_BORDER or reddish_share(colour[None]):
        return None
    return colour if np.mean(_strongest_channel(cv2.absdiff(some, np.full_like(some, colour))) <= 2) > 0.6 else None


def _black_level(band: np.ndarray) -> int:
    counts = np.bincount(_strongest_channel(band).ravel(), minlength=256)[: _DARKEST_BORDER + 1]
    # Black bars may lie round a grey surround, so take the lightest level that is common.
    common = np.flatnonzero(counts > max(0.1 * counts.sum(), 0.02 * len(band)))
    return int(common[-1]) if len(common) else 0


def reddish_share(pixels: np.ndarray) -> float:
    """Of (n, 3) pixels. Blood makes all tissue redder than green, even through smoke; rooms and menus are not."""
    return float(np.mean(pixels[:, 0] > 1.06 * pixels[:, 1] + 2))
