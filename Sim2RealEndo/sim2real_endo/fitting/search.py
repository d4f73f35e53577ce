"""Finding the settings under which simulated frames have the appearance of real ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim2real_endo.endoscope.look_file import SETTINGS

_ROUNDS = 3
_LOWEST, _HIGHEST, _SPREAD = np.array([(one.lowest, one.highest, one.spread) for one in SETTINGS.values()]).T
# No number of frames makes the simulator exact, so no figure is trusted past this.
_MODEL_ERROR = 0.004
# In spreads: the step for slopes, how far from its start a setting is expected to be, and the longest move.
_STEP, _EXPECTED, _LONGEST = 2.0, 10.0, 12.0


@dataclass(frozen=True)
class Found:
    settings: dict[str, float]
    uncertainty: dict[str, float]
    """One standard error, from the choice of views alone."""
    mismatch: float


def mismatch(real: np.ndarray, simulated: np.ndarray) -> float:
    """The root mean square difference of the (frames, figures) appearances' means."""
    return float(np.sqrt(np.mean((real.mean(axis=0) - simulated.mean(axis=0)) ** 2)))


def search(real: np.ndarray, simulate: Callable[[dict[str, float]], np.ndarray], start: dict[str, float]) -> Found:
    """Gauss and Newton's method. `simulate` must show the same views each time."""

    def tried(values: np.ndarray) -> np.ndarray:
        return simulate(dict(zip(SETTINGS, values.tolist(), strict=True)))

    values = first = np.array([start[name] for name in SETTINGS])
    simulated = tried(values)
    # The figures rise and fall together from view to view, so they are weighed together.
    noise = np.cov(real.T) / len(real) + np.cov(simulated.T) / len(simulated)
    weights = np.linalg.inv(noise + _MODEL_ERROR**2 * np.eye(len(noise)))

    def cost(frames: np.ndarray) -> float:
        gap = real.mean(axis=0) - frames.mean(axis=0)
        return float(gap @ weights @ gap)

    for _ in range(_ROUNDS):
        steps = np.where(values < (_LOWEST + _HIGHEST) / 2, _STEP, -_STEP)
        moved = np.array([tried(values + step).mean(axis=0) for step in np.diag(steps * _SPREAD)])
        slopes = (moved - simulated.mean(axis=0)) / steps[:, None]
        covariance = np.linalg.inv(slopes @ weights @ slopes.T + np.eye(len(values)) / _EXPECTED**2)
        pull = slopes @ weights @ (real.mean(axis=0) - simulated.mean(axis=0))
        move = covariance @ (pull + (first - values) / _SPREAD / _EXPECTED**2)
        move *= min(1, _LONGEST / np.abs(move).max())
        for share in (1, 0.4, 0.15):
            candidate = np.clip(values + share * move * _SPREAD, _LOWEST, _HIGHEST)
            if cost(frames := tried(candidate)) < cost(simulated):
                values, simulated = candidate, frames
                break
        else:
            break
    errors = np.sqrt(np.diag(covariance)) * _SPREAD
    named = (dict(zip(SETTINGS, numbers.round(4).tolist(), strict=True)) for numbers in (values, errors))
    return Found(next(named), next(named), mismatch(real, simulated))
