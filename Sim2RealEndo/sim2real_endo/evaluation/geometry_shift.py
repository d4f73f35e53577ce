"""How far a translation moves what is in a picture, and so how wrong it makes the labels."""

import cv2
import numpy as np

_EDGE_SHARE = 0.1


def edge_shift_px(before: np.ndarray, after: np.ndarray) -> float:
    """The mean optical flow from `before` to `after` at the strongest edges, with colour and contrast taken out."""
    first, second = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) for rgb in (before, after))
    tracker = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    tracker.setFinestScale(0)
    flow = tracker.calc(_structure(first), _structure(second), None)
    strength = np.hypot(*np.gradient(cv2.GaussianBlur(first, (0, 0), 1.5)))
    return float(np.linalg.norm(flow[strength >= np.quantile(strength, 1 - _EDGE_SHARE)], axis=1).mean())


def _structure(grey: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 5)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 5)) + 2
    return np.clip(128 + 48 * detail / contrast, 0, 255).astype(np.uint8)
