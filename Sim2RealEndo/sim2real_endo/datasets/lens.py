"""The part of a frame that the lens fills, and the way from there to a network's square and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

Box = tuple[int, int, int, int]
"""Left, top, width and height in pixels."""


def box_slices(box: Box) -> tuple[slice, slice]:
    left, top, width, height = box
    return slice(top, top + height), slice(left, left + width)


def resize(image: np.ndarray, size: tuple[int, int], nearest: bool = False) -> np.ndarray:
    """Scale to (width, height) with the outer edges of both grids aligned, and without aliasing."""
    if image.dtype == bool:
        return resize(image.view(np.uint8), size, nearest=True).view(bool)
    if nearest:
        return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
    # OpenCV's area averaging is quick only at a factor of two, and its bilinear scaling is sound below that factor.
    while image.shape[1] >= 2 * size[0] or image.shape[0] >= 2 * size[1]:
        half = max(size[0], (image.shape[1] + 1) // 2), max(size[1], (image.shape[0] + 1) // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


@dataclass(frozen=True, eq=False)
class LensArea:
    mask: np.ndarray
    """(h, w) bool, true where the frame shows the scene."""
    box: Box
    """The part of the frame that a network sees."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""

    @classmethod
    def whole(cls, shape: tuple[int, ...], pixel_aspect: float = 1.0) -> "LensArea":
        return cls(np.ones(shape[:2], bool), (0, 0, shape[1], shape[0]), pixel_aspect)

    @classmethod
    def around(cls, mask: np.ndarray, pixel_aspect: float = 1.0) -> "LensArea":
        return cls(mask, cv2.boundingRect(mask.view(np.uint8)), pixel_aspect)

    @cached_property
    def _is_whole(self) -> bool:
        return bool(self.mask.all())

    def blank(self, image: np.ndarray) -> np.ndarray:
        """The image with zeros outside the lens."""
        if image.dtype == bool:
            return image & self.mask
        return image if self._is_whole else cv2.copyTo(image, self.mask.view(np.uint8))

    def place_in_square(self, size: int) -> Box:
        """Where the box lies in a square of `size` pixels."""
        shown = np.array([self.box[2] * self.pixel_aspect, self.box[3]])
        width, height = (max(1, round(side)) for side in shown * size / shown.max())
        return (size - width) // 2, (size - height) // 2, width, height

    def to_square(self, image: np.ndarray, size: int, nearest: bool = False) -> np.ndarray:
        """Fit the box into a square, undistorted and padded with zeros. Depth needs `nearest`."""
        place = self.place_in_square(size)
        square = np.zeros((size, size, *image.shape[2:]), image.dtype)
        square[box_slices(place)] = resize(image[box_slices(self.box)], place[2:], nearest)
        return square

    def square_mask(self, size: int) -> np.ndarray:
        """Which pixels of the square show the scene."""
        return self.to_square(self.mask, size)

    def from_square(self, square: np.ndarray, nearest: bool = False) -> np.ndarray:
        """Carry a square of any size back to the frame's own pixels, with zeros outside the lens."""
        size = len(square)
        inside = box_slices(self.place_in_square(size))
        content = _spread(square[inside], self.square_mask(size)[inside])
        image = np.zeros((*self.mask.shape, *square.shape[2:]), square.dtype)
        image[box_slices(self.box)] = resize(content, self.box[2:], nearest)
        return self.blank(image)

    def mask_from_square(self, probability: np.ndarray) -> np.ndarray:
        """Where a square of probabilities passes a half, in the frame's own pixels."""
        return self.from_square(np.rint(probability * np.float32(255)).astype(np.uint8)) > 127

    def square_camera(self, camera: dict[str, Any], size: int) -> dict[str, Any]:
        """The camera that would have taken `to_square`'s picture."""
        left, top, width, height = self.place_in_square(size)
        across, down = width / self.box[2], height / self.box[3]
        return {
            **camera,
            "width": size,
            "height": size,
            "fx": camera["fx"] * across,
            "fy": camera["fy"] * down,
            "cx": (camera["cx"] - self.box[0] + 0.5) * across - 0.5 + left,
            "cy": (camera["cy"] - self.box[1] + 0.5) * down - 0.5 + top,
        }


def _spread(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Continue the image a little past the rim, so that interpolation never mixes in what a network said of black."""
    if valid.all():
        return image
    weight = valid.astype(np.float32)
    share = np.maximum(cv2.blur(weight, (5, 5)), 1e-6)
    if image.ndim == 3:
        valid, share = valid[..., None], share[..., None]
    nearby = cv2.blur(np.where(valid, image, 0).astype(np.float32), (5, 5)) / share
    return np.where(valid, image, nearby > 0.5 if image.dtype == bool else nearby.astype(image.dtype))
