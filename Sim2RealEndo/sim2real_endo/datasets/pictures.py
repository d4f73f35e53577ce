"""Pictures for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.lens import LensArea

MASK_COLOUR = (0, 255, 140)
# Turbo, without its two ends, which are both nearly black.
_TURBO_LEVELS = np.linspace(240, 20, 256).astype(np.uint8)[:, None]
DEPTH_COLOURS = cv2.applyColorMap(_TURBO_LEVELS, cv2.COLORMAP_TURBO)[:, 0, ::-1].copy()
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
    # Over grey, because red tissue under far blue would look like near red.
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    colours = _colours(depth, depth_range)
    blend = cv2.addWeighted(grey, 0.5, colours, 0.5, 0, dst=colours)
    return cv2.copyTo(rgb, (depth <= 0).view(np.uint8), blend)


def overlay_mask(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    inside = (mask != 0).view(np.uint8)
    tinted = cv2.transform(rgb, np.column_stack([0.6 * np.eye(3), 0.4 * np.array(MASK_COLOUR)]))
    picture = cv2.copyTo(rgb, 1 - inside, tinted)
    outlines = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(picture, outlines, -1, MASK_COLOUR, max(1, len(rgb) // 400))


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
