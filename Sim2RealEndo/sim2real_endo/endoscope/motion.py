"""How the picture moves during an exposure."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_endo.endoscope.lens import Lens

# A flight with few frames takes long strides; its blur is that of a hand, which moves no faster than this in a frame.
_FASTEST_MM, _FASTEST_RADIANS = 1.0, 0.04
_GRID = 32


def shake(rng: np.random.Generator) -> np.ndarray:
    """A frame's worth of hand movement, for a view that has no frame before it."""
    haste, movement = rng.random() ** 2, np.eye(4)
    movement[:3, :3] = Rotation.from_rotvec(rng.normal(size=3) * haste * _FASTEST_RADIANS).as_matrix()
    movement[:3, 3] = rng.normal(size=3) * haste * _FASTEST_MM
    return movement


def picture_motion(
    lens: Lens, sight: np.ndarray, range_mm: np.ndarray, movement: np.ndarray, carried: np.ndarray, slip: np.ndarray
) -> np.ndarray:
    """(2, h, w) pixels a frame, from the camera's 4 x 4 `movement`.

    What the `carried` mask covers moves with the camera, but for a `slip` of so many picture widths.
    """
    turn, shift_mm = cv2.Rodrigues(movement[:3, :3])[0].ravel(), movement[:3, 3]
    share = 1 / max(1, np.linalg.norm(shift_mm) / _FASTEST_MM, np.linalg.norm(turn) / _FASTEST_RADIANS)
    *direction, nearness, held = (
        cv2.resize(plane, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        for plane in (*sight, 1 / np.maximum(range_mm, 3), carried.astype(np.float32))
    )
    here = np.stack(direction, -1)
    there = here + share * (np.cross(turn, here) + shift_mm * nearness[..., None])
    here_px, there_px = lens.project(np.stack([here, there]))
    held = cv2.dilate(held, np.ones((3, 3), np.uint8))[..., None]
    motion_px = (np.nan_to_num(there_px - here_px) * (1 - held) + slip * lens.width * held).astype(np.float32)
    return np.stack([cv2.resize(plane, range_mm.shape[::-1]) for plane in cv2.split(motion_px)])
