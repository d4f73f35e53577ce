"""The part of the rectal catheter that stands in the lumen, where it would show as a rod in the surface.

It is told from folds and polyps by its cross-section: a small ring, or a small island, over many slices.
"""

import cv2
import numpy as np
from scipy import ndimage

from sim2real_endo.colon.filters import dilate
from sim2real_endo.colon.volume import Volume, box_between, extent_of

_RECTUM_MM = np.array([130.0, 110.0, 90.0])
_BORE_HU = -750
_LARGEST_SECTION_MM2 = 130.0
_SHORTEST_RING_MM, _SHORTEST_ROD_MM = 8.0, 20.0


def _disc(radius_mm: float, spacing_mm: np.ndarray) -> np.ndarray:
    return cv2.getStructuringElement(
        cv2.MORPH_ELLIPSE, (2 * np.ceil(radius_mm / spacing_mm[:0:-1]).astype(int) + 1).tolist()
    )


def _small_patches(picture: np.ndarray, largest_pixels: float) -> list[np.ndarray]:
    count, patch, stats, _ = cv2.connectedComponentsWithStats(picture.view(np.uint8), connectivity=4)
    left, top, width, height, area = stats.T
    clear = (left > 0) & (top > 0) & (left + width < picture.shape[1]) & (top + height < picture.shape[0])
    compact = (area <= largest_pixels) & (np.maximum(width, height) ** 2 <= 2 * largest_pixels)
    return [patch == number for number in range(1, count) if clear[number] and compact[number]]


def _keep_long_parts(mask: np.ndarray, shortest_slices: float) -> np.ndarray:
    if not mask.any():
        return mask
    box = box_between(*extent_of(mask))
    part = ndimage.label(dilate(mask)[box])[0] * mask[box]
    spans = [found[0].stop - found[0].start if found else 0 for found in ndimage.find_objects(part)]
    mask[box] = (np.array([0, *spans]) >= shortest_slices)[part]
    return mask


def erase_catheter(field: Volume, ct: Volume, rectum_mm: np.ndarray) -> bool:
    """Open the catheter's wall to the lumen, in a field on the CT's grid. Says whether there was one."""
    spacing_mm = field.spacing_mm
    size = _RECTUM_MM / spacing_mm
    low = field.to_index(rectum_mm) - size * (0.25, 0.5, 0.5)
    box = box_between(low.clip(0), (low + size).clip(0))
    part = field.values[box]
    if part.size == 0:
        return False
    first = np.round(ct.to_index(field.to_mm([side.start for side in box]))).astype(int)
    hu = ct.crop(first, first + part.shape).values
    lumen, largest_pixels = part > 127, _LARGEST_SECTION_MM2 / spacing_mm[1:].prod()
    wall, beyond, gap = (_disc(radius_mm, spacing_mm) for radius_mm in (2.5, 4.0, 6.0))
    rings, rods = np.zeros_like(lumen), np.zeros_like(lumen)
    for level in np.flatnonzero(lumen.any(axis=(1, 2))):
        for island in _small_patches(~lumen[level], largest_pixels):
            rods[level] |= island
        for bore in _small_patches(hu[level] < _BORE_HU, largest_pixels / 3):
            ring, around = (cv2.dilate(bore.view(np.uint8), disc).view(bool) for disc in (wall, beyond))
            if np.count_nonzero(lumen[level][around > ring]) > 0.4 * np.count_nonzero(around > ring):
                rings[level] |= ring
    catheter = _keep_long_parts(rings, _SHORTEST_RING_MM / spacing_mm[0]) | _keep_long_parts(
        rods, _SHORTEST_ROD_MM / spacing_mm[0]
    )
    near = dilate(catheter, np.ceil(np.array([3, 1, 1]) / spacing_mm).astype(int))
    for level in np.flatnonzero(near.any(axis=(1, 2))):
        # Where it lies against the wall, take no more than lumen would span.
        part[level][near[level] & cv2.morphologyEx(lumen[level].view(np.uint8), cv2.MORPH_CLOSE, gap).view(bool)] = 255
    return bool(catheter.any())
