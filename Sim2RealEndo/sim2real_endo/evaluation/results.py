"""What an evaluation found, before it is summarised and drawn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

FrameScores = Mapping[int, Mapping[str, float]]


@dataclass
class Results:
    task: str
    methods: dict[str, list[int]]
    """The models of each method, by position."""
    groups: Sequence[str]
    """Of every frame in the data, scored or not."""
    scores: dict[str, np.ndarray]
    """(models, frames) for each metric; NaN where there is none."""
    headline: str
    instruments: np.ndarray | None = None
    """How many the truth of each frame shows."""
    distances: dict[str, Any] = field(default_factory=dict)
    """FID and KID, which belong to whole sets."""
    warnings: list[str] = field(default_factory=list)
    pictures: list[tuple[str, np.ndarray]] = field(default_factory=list)


def as_arrays(by_model: Sequence[FrameScores], frame_count: int) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = defaultdict(lambda: np.full((len(by_model), frame_count), np.nan))
    for position, by_frame in enumerate(by_model):
        for index, scores in by_frame.items():
            for metric, value in scores.items():
                arrays[metric][position, index] = value
    return dict(arrays)
