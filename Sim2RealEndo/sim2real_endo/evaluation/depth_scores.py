"""The seven depth metrics of Eigen et al. 2014, for one frame."""

from collections.abc import Collection

import numpy as np

ALIGNMENTS = ("median-scaled", "scale-and-shift", "unscaled")
METRICS = ("abs_rel", "sq_rel", "rmse", "rmse_log", "a1", "a2", "a3")
HIGHER_IS_BETTER = frozenset({"a1", "a2", "a3", "correlation"})
_FEWEST_PIXELS = 16
# A fitted shift can make depth negative, which has no logarithm.
_NEAREST_SHARE_OF_MEDIAN = 1e-3


def align(predicted: np.ndarray, true: np.ndarray, alignment: str) -> np.ndarray:
    if alignment == "median-scaled":
        return predicted * (np.median(true) / max(np.median(predicted), 1e-12))
    if alignment == "scale-and-shift":
        centred = predicted - predicted.mean()
        return centred * (centred @ true / max(centred @ centred, 1e-12)) + true.mean()
    return predicted


def depth_errors(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    ratio, error = np.maximum(predicted / true, true / predicted), predicted - true
    return {
        "abs_rel": float(np.mean(np.abs(error) / true)),
        "sq_rel": float(np.mean(error**2 / true)),
        "rmse": float(np.sqrt(np.mean(error**2))),
        "rmse_log": float(np.sqrt(np.mean(np.log(ratio) ** 2))),
        **{f"a{power}": float(np.mean(ratio < 1.25**power)) for power in (1, 2, 3)},
    }


def score_depth(
    predicted: np.ndarray, true: np.ndarray, alignments: Collection[str], farthest: float = np.inf
) -> dict[str, float]:
    """Scores named "<metric> <alignment>", and the correlation, over pixels whose truth is in (0, farthest].

    A pixel with truth but no prediction counts as wrong. A frame with almost no truth has no scores.
    """
    known = (true > 0) & (true <= farthest)
    if known.sum() < _FEWEST_PIXELS:
        return {}
    predicted, true = predicted[known].astype(np.float64), true[known].astype(np.float64)
    nearest = _NEAREST_SHARE_OF_MEDIAN * np.median(true)
    scores: dict[str, float] = {}
    for alignment in alignments:
        errors = depth_errors(np.clip(align(predicted, true, alignment), nearest, farthest), true)
        scores |= {f"{metric} {alignment}": value for metric, value in errors.items()}
    varies = np.ptp(predicted) > 0 and np.ptp(true) > 0
    return {**scores, "correlation": float(np.corrcoef(predicted, true)[0, 1]) if varies else 0.0}
