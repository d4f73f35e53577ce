"""Overlap of instrument masks, for one frame, by the rules of Sahu, Mukhopadhyay and Zachow (2021)."""

import cv2
import numpy as np

_SMALLEST_INSTRUMENT_SHARE = 0.001


def score_mask(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Dice and IoU, which a frame lacks if both masks are empty; and for an empty truth, `false alarm` as 0 or 1."""
    both, either = int((predicted & true).sum()), int((predicted | true).sum())
    scores = {"dice": 2 * both / (both + either), "iou": both / either} if either else {}
    return scores if true.any() else {**scores, "false alarm": float(either > 0)}


def count_instruments(mask: np.ndarray) -> int:
    """Separate regions of a binary mask, specks aside. Instruments that cross count as one."""
    areas = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return max(int((areas >= _SMALLEST_INSTRUMENT_SHARE * mask.size).sum()), int(mask.any()))
