"""Results as the plain numbers of `scores.json`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sim2real_endo.evaluation.results import Results
from sim2real_endo.evaluation.statistics import compare, estimate

_MOST_INSTRUMENTS = 3


def summarise(results: Results) -> dict[str, Any]:
    methods = {name: _method(results, positions) for name, positions in results.methods.items()}
    scored = np.any([np.isfinite(scores).any(axis=0) for scores in results.scores.values()], axis=0)
    groups = [results.groups[index] for index in np.flatnonzero(scored).tolist()]
    return {
        "task": results.task,
        "headline": results.headline,
        "frames": len(groups),
        "groups": len(set(groups)),
        "warnings": results.warnings,
        "methods": methods,
        **({"distances": results.distances} if results.distances else {}),
    }


def _method(results: Results, positions: list[int]) -> dict[str, Any]:
    groups, first = results.groups, next(iter(results.methods.values()))
    estimates = {metric: estimate(scores[positions], groups) for metric, scores in results.scores.items()}
    summary: dict[str, Any] = {"models": [position + 1 for position in positions], "scores": _present(estimates)}
    if positions != first:
        tests = {metric: compare(own[positions], own[first], groups) for metric, own in results.scores.items()}
        summary["against_first"] = _present(tests)
    if results.instruments is not None and "dice" in results.scores:
        counts, dice = np.minimum(results.instruments, _MOST_INSTRUMENTS), results.scores["dice"][positions]
        summary["dice_by_instruments"] = _present(
            {
                f"{count}{'+' * (count == _MOST_INSTRUMENTS)}": estimate(
                    np.where(counts == count, dice, np.nan), groups
                )
                for count in range(1, _MOST_INSTRUMENTS + 1)
            }
        )
    return summary


def _present(values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: asdict(value) for name, value in values.items() if value is not None}
