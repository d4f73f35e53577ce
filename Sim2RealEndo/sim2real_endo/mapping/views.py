"""Frames of any lens and size, redrawn for one small pinhole camera, which is all that tracking and fusion know."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sim2real_endo.datasets.lens import Box, resize
from sim2real_endo.endoscope.lens import Lens

_WIDEST_TANGENT = float(np.tan(np.radians(65)))


@dataclass(frozen=True)
class Pinhole:
    width: int
    height: int
    focal: float
    cx: float
    cy: float

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.array([[self.focal, 0, self.cx], [0, self.focal, self.cy], [0, 0, 1]])

    @cached_property
    def rays(self) -> np.ndarray:
        """(3, h, w) with z = 1."""
        x, y = np.meshgrid(np.arange(self.width) - self.cx, np.arange(self.height) - self.cy)
        return np.array([x / self.focal, y / self.focal, np.ones_like(x)], np.float32)

    @cached_property
    def ray_lengths(self) -> np.ndarray:
        return np.linalg.norm(self.rays, axis=0)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(3, ...) float32 points to (2, ...) pixels. One behind the camera lands outside the picture."""
        ahead = points[2] > 1e-9
        pixels = points[:2] * (np.float32(self.focal) / np.clip(points[2], 1e-9, np.inf) * ahead)
        pixels[0] += np.float32(self.cx + 9) * ahead - 9
        pixels[1] += np.float32(self.cy)
        return pixels


@dataclass(frozen=True)
class View:
    index: int
    camera: Pinhole
    rgb: np.ndarray
    depth: np.ndarray
    """0 where there is no wall to use."""

    @cached_property
    def median_distance(self) -> float:
        """To the wall, along each pixel's ray."""
        values = self.depth[::4, ::4] * self.camera.ray_lengths[::4, ::4]
        return float(np.median(values[values > 0])) if values.any() else 0.0


def sample(image: np.ndarray, pixels: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A plane at (2, n) or (2, a, b) float32 pixels; 0 outside it."""
    return cv2.remap(image, *map(np.atleast_2d, pixels), interpolation).reshape(pixels.shape[1:])


def blur_where(values: np.ndarray, weights: np.ndarray, sigma: float, floor: float = 1e-6) -> np.ndarray:
    """A weighted local mean, which falls to 0 where the weights are small beside `floor`."""
    return cv2.GaussianBlur(values * weights, (0, 0), sigma) / (cv2.GaussianBlur(weights, (0, 0), sigma) + floor)


class Rectifier:
    def __init__(self, lens: Lens, box: Box, longest_side: int) -> None:
        """For the part of the lens's picture within `box`."""
        self.shape = lens.height, lens.width
        left, top, across, down = box
        grid = np.meshgrid(np.linspace(left, left + across - 1, 65), np.linspace(top, top + down - 1, 65))
        tangents = lens.rays(np.dstack(grid))[..., :2].reshape(-1, 2)
        low, high = np.clip([np.nanmin(tangents, 0), np.nanmax(tangents, 0)], -_WIDEST_TANGENT, _WIDEST_TANGENT)
        focal = min(lens.fx, lens.fy, (longest_side - 1) / max(high - low))
        width, height = np.round((high - low) * focal).astype(int) + 1
        self.camera = Pinhole(int(width), int(height), float(focal), *(-low * focal).tolist())
        self._small = round(lens.width * focal / lens.fx), round(lens.height * focal / lens.fy)
        self._pixels, self._small_pixels = self._sources(lens), self._sources(lens.resized(*self._small))
        self._inside = (
            self._pixels is None or sample(np.ones(self.shape, np.uint8), self._pixels, cv2.INTER_NEAREST) > 0
        )

    def _sources(self, lens: Lens) -> np.ndarray | None:
        """Where each of the camera's pixels is in the lens's picture. None if the two are the same."""
        pixels = np.moveaxis(np.nan_to_num(lens.project(np.moveaxis(self.camera.rays, 0, -1)), nan=-9), -1, 0)
        shape = lens.height, lens.width
        same = pixels.shape[1:] == shape and np.abs(pixels - np.indices(shape)[::-1]).max() < 1e-3
        return None if same else np.ascontiguousarray(pixels, np.float32)

    def view(self, index: int, rgb: np.ndarray, depth: np.ndarray) -> View:
        # Inverse depth is linear across a flat wall. Where there is none, the mark outweighs any neighbour.
        inverse = _redrawn(1 / np.where(depth > 0, depth, -1e-9).astype(np.float32, copy=False), self._pixels)
        # The surround does not move with the wall, so none of its black may be mixed into a pixel that counts.
        clear = _redrawn(resize(cv2.compare(depth, 0, cv2.CMP_GT), self._small), self._small_pixels)
        known = (inverse > 0) & (clear == 255) & self._inside
        rgb = _redrawn(resize(rgb, self._small), self._small_pixels)
        return View(index, self.camera, rgb, known / np.clip(inverse, 1e-20, np.inf))


def _redrawn(image: np.ndarray, pixels: np.ndarray | None) -> np.ndarray:
    return image if pixels is None else cv2.remap(image, *pixels, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
