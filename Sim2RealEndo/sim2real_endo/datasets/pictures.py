"""Pictures for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.lens import LensArea, box_slices

MASK_COLOUR = (0, 255, 140)
DEPTH_COLOURS = cv2.applyColorMap(np.arange(255, -1, -1, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[
    :, 0, ::-1
].copy()
"""(256, 3) RGB, evenly spaced from near (red) to far (blue)."""


def usual_range(depth: np.ndarray) -> tuple[float, float]:
    """The nearest and farthest depth, leaving out 1 % at each end."""
    stride = max(1, len(depth) // 128)
    values = depth[::stride, ::stride]
    values = values[values > 0]
    near, far = np.percentile(values, [1, 99]) if len(values) else (0, 1)
    return float(near), float(far)


def _colours(depth: np.ndarray, depth_range: tuple[float, float] | None) -> np.ndarray:
    near, far = depth_range or usual_range(depth)
    gain = 255 / max(far - near, 1e-12)
    levels = cv2.addWeighted(depth, gain, depth, 0, -near * gain, dtype=cv2.CV_8U)
    return cv2.applyColorMap(levels, DEPTH_COLOURS[:, None])


def colour_depth(depth: np.ndarray, depth_range: tuple[float, float] | None = None) -> np.ndarray:
    """Black where there is no depth."""
    return cv2.copyTo(_colours(depth, depth_range), (depth > 0).view(np.uint8))


def overlay_depth(rgb: np.ndarray, depth: np.ndarray, depth_range: tuple[float, float] | None = None) -> np.ndarray:
    picture, inside, part = _marked_part(rgb, depth > 0)
    if inside.size:
        blend = cv2.addWeighted(rgb[part], 0.5, _colours(depth[part], depth_range), 0.5, 0)
        cv2.copyTo(blend, inside, picture[part])
    return picture


def overlay_mask(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    picture, inside, part = _marked_part(rgb, mask != 0)
    if inside.size:
        tinted = cv2.transform(rgb[part], np.column_stack([0.6 * np.eye(3), 0.4 * np.array(MASK_COLOUR)]))
        cv2.copyTo(tinted, inside, picture[part])
        outlines = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture[part], outlines, -1, MASK_COLOUR, max(1, len(rgb) // 400))
    return picture


def _marked_part(rgb: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[slice, slice]]:
    """A copy to draw on, and the smallest part of it that holds the marked pixels, with their mask."""
    part = box_slices(cv2.boundingRect(marked.view(np.uint8)))
    return rgb.copy(), marked[part].view(np.uint8), part


def fit_square(picture: np.ndarray, side: int, pixel_aspect: float = 1.0) -> np.ndarray:
    return LensArea.whole(picture.shape, pixel_aspect).to_square(picture, side)


def label_pictures(frame: Frame) -> list[np.ndarray]:
    """A picture of each label that the frame has."""
    pictures = [] if frame.depth is None else [colour_depth(frame.depth)]
    return pictures if frame.mask is None else [*pictures, overlay_mask(frame.rgb, frame.mask)]


def contact_sheet(
    pictures: Sequence[np.ndarray], columns: int = 6, cell: int = 192, captions: Sequence[str] | None = None
) -> np.ndarray:
    """RGB pictures of any sizes in a grid, undistorted."""
    columns, pitch = max(1, min(columns, len(pictures))), cell + 2
    sheet = np.full((-(-len(pictures) // columns) * pitch + 2, columns * pitch + 2, 3), 48, np.uint8)
    for number, picture in enumerate(pictures):
        tile = fit_square(picture, cell)
        if captions and captions[number]:
            tile[-16:] //= 3
            cv2.putText(
                tile, captions[number], (3, cell - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,) * 3, 1, cv2.LINE_AA
            )
        top, left = number // columns * pitch + 2, number % columns * pitch + 2
        sheet[top : top + cell, left : left + cell] = tile
    return sheet
