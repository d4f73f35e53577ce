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
    def pixel_rays(self) -> np.ndarray:
        """(h, w, 3) with z = 1."""
        x, y = np.meshgrid(np.arange(self.width) - self.cx, np.arange(self.height) - self.cy)
        return np.dstack([x / self.focal, y / self.focal, np.ones_like(x)]).astype(np.float32)

    def points(self, depth: np.ndarray) -> np.ndarray:
        return self.pixel_rays * cv2.merge([depth] * 3)

    def project(self, points: np.ndarray, to_camera: np.ndarray) -> np.ndarray:
        """The pixel of each point of an (a, b, 3) array. One behind the camera lands outside the picture."""
        x, y, z = cv2.split(cv2.transform(points, self.matrix @ to_camera[:3]))
        ahead = z > 1e-9
        scale = 1 / np.where(ahead, z, np.float32(1))
        return cv2.merge([np.where(ahead, x * scale, np.float32(-9)), y * scale])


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
        values = self.depth[::4, ::4] * np.linalg.norm(self.camera.pixel_rays[::4, ::4], axis=-1)
        return float(np.median(values[values > 0])) if values.any() else 0.0


def sample(image: np.ndarray, pixels: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """The image at an (a, b, 2) array of pixels; 0 outside it."""
    return cv2.remap(image, pixels.astype(np.float32, copy=False), None, interpolation)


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
        rays = self.camera.pixel_rays
        self._pixels = np.nan_to_num(lens.project(rays), nan=-9).astype(np.float32)
        self._small_pixels = np.nan_to_num(lens.resized(*self._small).project(rays), nan=-9).astype(np.float32)
        self._inside = sample(np.ones(self.shape, np.uint8), self._pixels, cv2.INTER_NEAREST) > 0

    def view(self, index: int, rgb: np.ndarray, depth: np.ndarray) -> View:
        # Inverse depth is linear across a flat wall. Where there is none, the mark outweighs any neighbour.
        inverse = np.divide(1, depth, out=np.full(depth.shape, -1e9, np.float32), where=depth > 0)
        inverse = cv2.remap(inverse, self._pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # The surround does not move with the wall, so none of its black may be mixed into a pixel that counts.
        clear = resize(cv2.compare(depth, 0, cv2.CMP_GT), self._small)
        clear = cv2.remap(clear, self._small_pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        known = (inverse > 0) & (clear == 255) & self._inside
        small = resize(rgb, self._small)
        rgb = cv2.remap(small, self._small_pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return View(index, self.camera, rgb, np.divide(1, inverse, out=np.zeros_like(inverse), where=known))
