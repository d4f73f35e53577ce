"""Uncertainty that counts patients or videos, since frames of one video are not independent.

Scores are arrays of (runs, frames), with NaN where a frame has no score.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    mean: float
    """Over frames, then over runs."""
    interval: tuple[float, float] | None
    """95 %, by resampling groups. One group gives none."""
    spread_of_runs: float | None
    frames: int
    groups: int


@dataclass(frozen=True)
class Comparison:
    difference: float
    p_by_group: float | None
    p_by_frame: float | None
    """As papers usually test. It overstates certainty."""


def estimate(scores: np.ndarray, groups: Sequence[str]) -> Estimate | None:
    scores = scores[np.isfinite(scores).any(axis=1)]
    if not len(scores):
        return None
    sums, counts = _by_group(scores, groups)
    scored = counts.any(axis=0)
    sums, counts = sums[:, scored], counts[:, scored]
    run_means, group_count = sums.sum(axis=1) / counts.sum(axis=1), int(scored.sum())
    interval = None
    if group_count > 1:
        draws = np.random.default_rng(0).multinomial(group_count, np.full(group_count, 1 / group_count), _RESAMPLES).T
        drawn_counts = counts @ draws
        means = _mean_of_runs(sums @ draws / np.where(drawn_counts > 0, drawn_counts, np.nan))
        low, high = np.nanpercentile(means, (2.5, 97.5))
        interval = (float(low), float(high))
    spread = float(run_means.std(ddof=1)) if len(run_means) > 1 else None
    return Estimate(float(run_means.mean()), interval, spread, int(np.isfinite(scores).any(axis=0).sum()), group_count)


def compare(first: np.ndarray, second: np.ndarray, groups: Sequence[str]) -> Comparison | None:
    """Paired t-tests of `first` minus `second`."""
    ours, theirs = estimate(first, groups), estimate(second, groups)
    if ours is None or theirs is None:
        return None

    def group_means(scores: np.ndarray) -> np.ndarray:
        sums, counts = _by_group(scores, groups)
        return _mean_of_runs(sums / np.where(counts > 0, counts, np.nan))

    return Comparison(
        ours.mean - theirs.mean,
        _p_value(group_means(first) - group_means(second)),
        _p_value(_mean_of_runs(first) - _mean_of_runs(second)),
    )


def _by_group(scores: np.ndarray, groups: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    members = np.unique(groups, return_inverse=True)[1]
    sums = np.array([np.bincount(members, np.nan_to_num(run)) for run in scores])
    return sums, np.array([np.bincount(members, np.isfinite(run)) for run in scores])


def _mean_of_runs(scores: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)


def _p_value(differences: np.ndarray) -> float | None:
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return None
    from scipy import stats  # Here, since it takes half a second and one model is compared with none.

    return float(stats.ttest_1samp(differences, 0).pvalue)
