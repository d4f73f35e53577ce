"""Which stretches of bowel follow one another from the rectum, and which way round."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np

from sim2real_endo.colon.branches import FLEXURE_HEIGHT_MM
from sim2real_endo.colon.chambers import Chambers
from sim2real_endo.colon.routes import find_route
from sim2real_endo.geometry import arc_of

_BEAM = 300
PELVIS_MM = 130.0
_SKIPPED_ZONE_MM = 120.0
_PAST_CECUM_MM = 3000.0
_GAP_COST_MM = 10.0
"""What a gap costs beyond its length, so that a stretch must really shorten the way to be taken in."""


class Zone(IntEnum):
    """The parts of the abdomen, in the order that the colon passes them."""

    PELVIS, LEFT, MIDDLE, RIGHT, CECUM = range(5)


@dataclass(frozen=True)
class Stretch:
    """A connected part of the bowel."""

    members: np.ndarray
    route: np.ndarray
    centre_mm: np.ndarray
    """(n, 3), along the route."""
    radius_mm: np.ndarray
    volume_ml: float

    @classmethod
    def of(cls, chambers: Chambers, members: np.ndarray, start: int | None = None, end: int | None = None) -> "Stretch":
        route = find_route(chambers, members, start, end)
        volume_ml = float(chambers.volume_ml[members].sum())
        return cls(members, route, chambers.centre_mm[route], chambers.radius_mm[route], volume_ml)

    @cached_property
    def length_mm(self) -> float:
        return float(arc_of(self.centre_mm)[-1] + self.radius_mm[0] + self.radius_mm[-1])

    @cached_property
    def calibre_mm(self) -> float:
        """The radius that the widest quarter of its length exceeds."""
        arc_mm = arc_of(self.centre_mm)
        return float(np.percentile(np.interp(np.linspace(0, arc_mm[-1], 100), arc_mm, self.radius_mm), 75))

    def right_colon_span_mm(self, anus_mm: np.ndarray) -> tuple[float, float] | None:
        """The heights between which it is wide and on the right, if that reaches up under the liver."""
        x_mm, _, z_mm = (self.centre_mm - anus_mm).T
        heights_mm = z_mm[(x_mm < -30) & (self.radius_mm > 10)]
        return (heights_mm.min(), heights_mm.max()) if heights_mm.max(initial=0) > FLEXURE_HEIGHT_MM else None

    def end_nearest(self, point_mm: np.ndarray) -> int:
        return int(np.linalg.norm(self.centre_mm[[0, -1]] - point_mm, axis=1).argmin())

    def zones(self, anus_mm: np.ndarray) -> list[Zone]:
        """Where its two ends lie."""
        span_mm, zones = self.right_colon_span_mm(anus_mm), []
        for x_mm, _, z_mm in self.centre_mm[[0, -1]] - anus_mm:
            if span_mm and x_mm < -20 and 30 < z_mm < min(span_mm[1] - 90, span_mm[0] + 20, FLEXURE_HEIGHT_MM):
                zones.append(Zone.CECUM)
            elif x_mm < -40 and (z_mm > PELVIS_MM or self.calibre_mm > 16):
                zones.append(Zone.RIGHT)
            else:
                zones.append(Zone.PELVIS if z_mm < PELVIS_MM else Zone.LEFT if x_mm > 40 else Zone.MIDDLE)
        return zones


@dataclass(frozen=True)
class Link:
    stretch: int
    entry: int
    """Which of its two ends is nearer the rectum."""
    gap_mm: float = 0.0


def _gaps(stretches: Sequence[Stretch], anus_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each end to each other, the distance between the walls, and what it costs to join them in that order."""
    ends_mm = np.concatenate([stretch.centre_mm[[0, -1]] for stretch in stretches])
    radius_mm = np.concatenate([stretch.radius_mm[[0, -1]] for stretch in stretches])
    gaps_mm = np.maximum(np.linalg.norm(ends_mm[:, None] - ends_mm, axis=2) - radius_mm - radius_mm[:, None], 0)
    zone = np.concatenate([stretch.zones(anus_mm) for stretch in stretches])
    # The sigmoid often lies next to the cecum, but the colon goes the long way round.
    skipped = np.maximum(np.abs(zone - zone[:, None]) - 1, 0) + 2 * (zone == Zone.CECUM)
    past_cecum = (zone == Zone.CECUM)[:, None] & ((zone < Zone.RIGHT) | (gaps_mm > 50))
    return gaps_mm, _GAP_COST_MM + gaps_mm + np.minimum(
        skipped * _SKIPPED_ZONE_MM, 5 * gaps_mm
    ) + past_cecum * np.minimum(_PAST_CECUM_MM, 30 * gaps_mm)


def best_chain(
    stretches: Sequence[Stretch], worth_mm: np.ndarray, anus_mm: np.ndarray, first: Link | None
) -> list[Link]:
    """The order that gains the most `worth_mm` for the least gap, by beam search. It may leave stretches out."""
    # Ends are numbered 2 * stretch + side, so a chain that enters by `end` leaves by `end ^ 1`.
    gaps_mm, cost_mm = _gaps(stretches, anus_mm)
    gain_mm = np.repeat(worth_mm, 2) - cost_mm
    ends_mm = np.concatenate([stretch.centre_mm[[0, -1]] for stretch in stretches])
    first_mm = np.repeat(worth_mm, 2) - 3 * np.linalg.norm(ends_mm - anus_mm, axis=1)
    first_mm -= _PAST_CECUM_MM * (np.concatenate([stretch.zones(anus_mm) for stretch in stretches]) == Zone.CECUM)
    starts = range(len(first_mm)) if first is None else [2 * first.stretch + first.entry]
    beam: list[tuple[float, tuple[int, ...]]] = [(first_mm[end], (end,)) for end in starts]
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
