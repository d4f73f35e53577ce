"""Seamless square patterns of which tissue is made. All are float32 and wrap at their edges."""

import cv2
import numpy as np
from scipy import fft


def clouds(rng: np.random.Generator, side: int, largest_px: float, smallest_px: float, fall: float = 1.0) -> np.ndarray:
    """Noise of mean 0 and deviation 1 between two wavelengths. Its detail weakens as frequency ** -fall."""
    rows, columns = fft.fftfreq(side).astype(np.float32), fft.rfftfreq(side).astype(np.float32)
    squared = rows[:, None] ** 2 + columns**2
    strength = (squared + largest_px**-2) ** (-(fall + 1) / 2) * np.exp(-np.minimum(squared * smallest_px**2, 30))
    strength[0, 0] = 0
    spectrum = rng.standard_normal((*squared.shape, 2), np.float32).view(np.complex64)[..., 0]
    noise = fft.irfft2(spectrum * strength, (side, side))
    return noise / noise.std()


def soften(pattern: np.ndarray, sigma_px: float) -> np.ndarray:
    margin = int(4 * sigma_px) + 1
    blurred = cv2.GaussianBlur(np.pad(pattern, margin, mode="wrap"), (0, 0), sigma_px)
    return blurred[margin:-margin, margin:-margin]


def warp(rng: np.random.Generator, pattern: np.ndarray, wavelength_px: float, reach_px: float) -> np.ndarray:
    side = len(pattern)
    grid = np.mgrid[:side, :side].astype(np.float32)
    y, x = (axis + reach_px * clouds(rng, side, wavelength_px, wavelength_px / 2) for axis in grid)
    return cv2.remap(pattern, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def slopes(height: np.ndarray) -> list[np.ndarray]:
    """The gradient along x and y, scaled to a deviation of 1."""
    along = [np.roll(height, -1, axis) - np.roll(height, 1, axis) for axis in (1, 0)]
    scale = np.sqrt((along[0].var() + along[1].var()) / 2)
    return [slope / scale for slope in along]


def strands(rng: np.random.Generator, side: int, width_px: float, length_px: float) -> np.ndarray:
    """Noise drawn out into curving fibres."""
    rows, columns = fft.fftfreq(side).astype(np.float32), fft.rfftfreq(side).astype(np.float32)
    strength = 1 / (1 + (rows[:, None] * width_px * 2) ** 2 + (columns * length_px) ** 2) ** 1.5
    noise = fft.irfft2(fft.rfft2(rng.standard_normal((side, side), np.float32)) * strength, (side, side))
    return warp(rng, noise / noise.std(), side / 1.5, side / 22)


def lobules(rng: np.random.Generator, side: int, diameter_px: float) -> np.ndarray:
    """Packed domes between 0 and 1, parted by narrow grooves."""
    margin = int(2 * diameter_px)
    away = np.pad(rng.random((side, side), np.float32) > diameter_px**-2, margin, mode="wrap").astype(np.uint8)
    distance = cv2.distanceTransform(away, cv2.DIST_L2, 5)[margin:-margin, margin:-margin]
    return np.exp(-((distance / (0.75 * diameter_px)) ** 2))


def vessel_trees(rng: np.random.Generator, side: int, trees: int, length_px: float, width_px: float) -> np.ndarray:
    """Winding vessels that branch, thin and fade: between 0 and 1."""
    steps, total = 20, np.zeros((side, side), np.float32)
    starts, headings = rng.uniform(0, side, (trees, 2)), rng.uniform(0, 2 * np.pi, trees)
    for generation in range(4):
        count, step_px = len(starts), length_px * 0.55**generation / steps
        bends = headings[:, None] + rng.normal(0, 0.17, (count, steps)).cumsum(1) + rng.normal(0, 0.3, (count, steps))
        strides = np.stack([np.cos(bends), np.sin(bends)], -1) * step_px * rng.uniform(0.5, 1.4, (count, 1, 1))
        lines = (starts % side)[:, None] + strides.cumsum(1) - strides[:, :1]
        canvas, width = np.zeros((side, side), np.uint8), width_px * 0.62**generation
        for shift in np.mgrid[-1:2, -1:2].reshape(2, -1).T * side:
            near = lines[(np.abs(lines + shift - side / 2) < side / 2 + width).all(-1).any(-1)]
            cv2.polylines(
                canvas, list(((near + shift) * 8).astype(np.int32)), False, 255, max(round(width), 1), shift=3
            )
        total = np.maximum(total, soften(canvas.astype(np.float32) / 255, 0.5 + width / 4) * 0.8**generation)
        parent, place = np.repeat(np.arange(count), 3), rng.integers(3, steps, 3 * count)
        place[::3] = steps - 1
        starts = lines[parent, place]
        headings = bends[parent, place] + rng.choice([-1, 1], 3 * count) * rng.uniform(0.3, 1.2, 3 * count)
    # Vessels dive and surface.
    return total * np.clip(0.62 + 0.3 * clouds(rng, side, length_px, length_px / 6), 0.05, 1)
