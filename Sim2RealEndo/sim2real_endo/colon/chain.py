"""Which stretches of bowel follow one another from the rectum, and which way round."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sim2real_endo.colon.chambers import Chambers
from sim2real_endo.colon.curves import arc_of
from sim2real_endo.colon.routes import find_route

_BEAM = 300
_GAP_COST_MM = 10.0
"""What a gap costs beyond its length, so that a stretch must really shorten the way to be taken in."""


@dataclass(frozen=True)
class Stretch:
    """A connected part of the bowel."""

    members: np.ndarray
    route: np.ndarray
    ends_mm: np.ndarray
    """(2, 3)."""
    end_radius_mm: np.ndarray
    length_mm: float
    calibre_mm: float
    """The radius that the widest quarter of its length exceeds."""
    volume_ml: float

    @classmethod
    def of(cls, chambers: Chambers, members: np.ndarray, start: int | None = None, end: int | None = None) -> "Stretch":
        route = find_route(chambers, members, start, end)
        radius_mm, centre_mm = chambers.radius_mm[route], chambers.centre_mm[route]
        arc_mm = arc_of(centre_mm)
        calibre_mm = np.percentile(np.interp(np.linspace(0, arc_mm[-1], 100), arc_mm, radius_mm), 75)
        length_mm = arc_mm[-1] + radius_mm[0] + radius_mm[-1]
        volume_ml = chambers.volume_ml[members].sum()
        return cls(
            members,
            route,
            centre_mm[[0, -1]],
            radius_mm[[0, -1]],
            float(length_mm),
            float(calibre_mm),
            float(volume_ml),
        )


@dataclass(frozen=True)
class Link:
    stretch: int
    entry: int
    """Which of its two ends is nearer the rectum."""
    gap_mm: float


def best_chain(
    stretches: Sequence[Stretch],
    worth_mm: np.ndarray,
    anus_mm: np.ndarray,
    is_cecum: np.ndarray | None = None,
) -> list[Link]:
    """The order that gains the most `worth_mm` for the least gap, by beam search. It may leave stretches out.

    A chain stops on leaving by an end that `is_cecum`.
    """
    ends_mm = np.concatenate([stretch.ends_mm for stretch in stretches])
    radius_mm = np.concatenate([stretch.end_radius_mm for stretch in stretches])
    gaps_mm = np.maximum(np.linalg.norm(ends_mm[:, None] - ends_mm, axis=2) - radius_mm - radius_mm[:, None], 0)
    gain_mm = np.repeat(worth_mm, 2) - gaps_mm - _GAP_COST_MM
    if is_cecum is not None:
        gain_mm[is_cecum.ravel()] = -np.inf
    # Ends are numbered 2 * stretch + side, so a chain that enters by `end` leaves by `end ^ 1`.
    # The start weighs double: a cecum may hang as near the end of another piece as the true joint is.
    first_mm = np.repeat(worth_mm, 2) - 2 * np.linalg.norm(ends_mm - anus_mm, axis=1)
    beam: list[tuple[float, tuple[int, ...]]] = [(score, (end,)) for end, score in enumerate(first_mm)]
    best = max(beam)
    while beam:
        longer: dict[tuple[frozenset[int], int], tuple[float, tuple[int, ...]]] = {}
        for score, entries in beam:
            used, gains = frozenset(end // 2 for end in entries), gain_mm[entries[-1] ^ 1]
            for end in np.flatnonzero(np.isfinite(gains)).tolist():
                if end // 2 not in used:
                    candidate = (score + gains[end], (*entries, end))
                    longer[used, end] = max(candidate, longer.get((used, end), candidate))
        beam = sorted(longer.values(), reverse=True)[:_BEAM]
        best = max([best, *beam[:1]])
    entries = best[1]
    gaps = [0.0, *(float(gaps_mm[before ^ 1, end]) for before, end in pairwise(entries))]
    return [Link(end // 2, end % 2, gap) for end, gap in zip(entries, gaps, strict=True)]
