"""Holding frames out for validation: by patient or video, never by frame."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.errors import UserError
from sim2real_endo.learning.data.sources import Portion

_HELD_OUT_SHARE = 0.1
_GAP_MM = 50.0
_LARGEST_GAP_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    training: list[Portion]
    validation: list[Portion]
    description: str


def split_for_validation(portions: Sequence[Portion]) -> Split:
    """Colons and other scenes are split apart, so that neither kind is held out whole."""
    colons = [portion for portion in portions if portion.frames.distances_mm is not None]
    others = [portion for portion in portions if portion.frames.distances_mm is None]
    splits = [_split_kind(kind) for kind in (colons, others) if kind]
    return Split(
        [portion for split in splits for portion in split.training],
        [portion for split in splits for portion in split.validation],
        " ".join(split.description for split in splits),
    )


def _split_kind(portions: Sequence[Portion]) -> Split:
    groups = np.array([group for portion in portions for group in portion.groups])
    if len(groups) < 2:
        raise UserError(f"{portions[0].frames.path} has one frame, too few to train and validate on. Give it more.")
    sizes = Counter(groups.tolist())
    if len(sizes) > 1:
        smallest_first = sorted(sizes, key=lambda group: (sizes[group], group))
        before = np.cumsum([0, *(sizes[group] for group in smallest_first[:-2])])
        chosen = smallest_first[: int((before < _HELD_OUT_SHARE * len(groups)).sum())]
        held_out = np.isin(groups, chosen)
        kept, what = ~held_out, f"Validation holds out {len(chosen):,} of {len(sizes):,} cases"
    else:
        kept, held_out, what = _stretch(portions)
    description = f"{what} ({held_out.sum():,} of {len(groups):,} frames)."
    return Split(_chosen(portions, kept), _chosen(portions, held_out), description)


def _stretch(portions: Sequence[Portion]) -> tuple[np.ndarray, np.ndarray, str]:
    """A flight passes each place twice, so a stretch is cut by place where that is known, and otherwise by time."""
    distances = [p.frames.distances_mm[list(p.indices)] for p in portions if p.frames.distances_mm is not None]
    by_place = bool(distances) and np.ptp(np.concatenate(distances)) > 0
    along = np.concatenate(distances if by_place else [np.linspace(0, 1, len(p.indices)) for p in portions])
    start = max(np.quantile(along, 1 - _HELD_OUT_SHARE), np.nextafter(along.min(), np.inf))
    gap = min(_GAP_MM, _LARGEST_GAP_SHARE * np.ptp(along)) if by_place else 0.02
    kept = along <= max(start - gap, along.min())
    what = (
        f"There is only one colon, so validation holds out its stretch past {start:.0f} mm, after a {gap:.0f} mm gap"
        if by_place
        else "There is only one case or video, so validation holds out its last stretch"
    )
    return kept, along >= start, what


def _chosen(portions: Sequence[Portion], chosen: np.ndarray) -> list[Portion]:
    parts = np.split(chosen, np.cumsum([len(portion.indices) for portion in portions])[:-1])
    return [
        Portion(portion.frames, np.asarray(portion.indices)[part].tolist())
        for portion, part in zip(portions, parts, strict=True)
        if part.any()
    ]


def thinned(portions: Sequence[Portion], limit: int) -> list[Portion]:
    """At most `limit` frames, spread evenly over all."""
    chosen = np.zeros(sum(len(portion.indices) for portion in portions), bool)
    chosen[spread_evenly(range(len(chosen)), limit)] = True
    return _chosen(portions, chosen)
