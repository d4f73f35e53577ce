"""Which pockets are colon, judged by calibre, folds, place, and how they line up from the rectum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim2real_endo.colon.body import Body
from sim2real_endo.colon.branches import FLEXURE_HEIGHT_MM, lowest_chamber
from sim2real_endo.colon.chain import PELVIS_MM, Link, Stretch, Zone, best_chain
from sim2real_endo.colon.chambers import Chambers, cell_factors
from sim2real_endo.colon.filters import dilate, erode
from sim2real_endo.colon.lungs import judge_lungs
from sim2real_endo.colon.pockets import Pocket
from sim2real_endo.colon.volume import Volume

_SMALLEST_PIECE_ML = 8.0
_MOST_CANDIDATES = 30
_ADJOINING_MM = 40.0
"""A gap of less than this is evidence that two stretches are one bowel."""
_SMOOTH_SHARE, _BEADED_SHARE = 0.02, 0.15


class Judgement(NamedTuple):
    colon: list[Stretch]
    """Rectum first."""
    anus_mm: np.ndarray | None
    """The lower rectum, or where it would be if it held gas."""


@dataclass
class _Candidate:
    pocket: Pocket
    stretch: Stretch
    centre_mm: np.ndarray
    """From the midline and the lower rectum."""
    is_rectum: bool
    where_stomach_lies: bool
    """It is stubby, and in the upper left abdomen."""
    fold_share: float

    @property
    def like_stomach(self) -> bool:
        return self.where_stomach_lies and self.fold_share < _SMOOTH_SHARE

    @property
    def beaded(self) -> bool:
        """Whether it is long and deeply folded, as a narrow colon is."""
        return self.fold_share > _BEADED_SHARE and self.stretch.length_mm > 150 and self.stretch.volume_ml > 25

    @property
    def shape_worth_mm(self) -> float:
        """The detour that it is worth whatever its width. A coil in the middle of the abdomen is small bowel."""
        length_mm = self.stretch.length_mm
        if self.beaded:
            return 0.4 * min(length_mm, 400)
        coiled = length_mm > 2.5 * np.linalg.norm(self.stretch.centre_mm[-1] - self.stretch.centre_mm[0])
        central = abs(self.centre_mm[0]) < 60 and self.centre_mm[2] > PELVIS_MM
        return -200.0 if coiled and central else 0.15 * min(length_mm, 300)


def _fold_share(stretch: Stretch, chambers: Chambers, ct: Volume) -> float:
    """The volume of the thin folds that reach into a stretch, as a share of its own."""
    open_cells = np.isin(chambers.chamber, stretch.members) & (chambers.clearance_mm > 1.2)
    cells = chambers.voxels[open_cells] // cell_factors(ct)
    if len(cells) == 0:
        return 0.0
    reach = np.ceil(3.5 / chambers.clearance_map.spacing_mm).astype(int)
    mask = np.zeros(np.ptp(cells, axis=0) + 4 * reach + 1, bool)
    mask[tuple((cells - cells.min(axis=0) + 2 * reach).T)] = True
    return np.count_nonzero(erode(dilate(mask, reach), reach)) / len(cells) - 1


def _find_rectum(pockets: list[Pocket], chambers: Chambers, body: Body) -> tuple[Pocket | None, np.ndarray]:
    """The pocket that holds the rectum, if one does, and the rectum's lower end or where it would be."""
    members = np.concatenate([pocket.members for pocket in pockets])
    x_mm, y_mm, _ = (chambers.centre_mm[members] - body.middle_mm).T
    # Small bowel dips into the pelvis too, but further forward, and is neither wide nor the largest pocket.
    bulky = (chambers.radius_mm[members] > 11) | np.isin(members, pockets[0].members)
    before_sacrum = members[(np.abs(x_mm) < 50) & (y_mm > np.where(bulky, -25, 15))]
    rectum = lowest_chamber(chambers, before_sacrum if len(before_sacrum) else members)
    anus_mm = np.array([body.middle_mm[0], *chambers.centre_mm[rectum, 1:]])
    lowest_mm = chambers.centre_mm[lowest_chamber(chambers, members), 2]
    own = next(pocket for pocket in pockets if rectum in pocket.members)
    is_own_bottom = anus_mm[2] < chambers.centre_mm[lowest_chamber(chambers, own.members), 2] + 10
    if len(before_sacrum) and is_own_bottom and anus_mm[2] < lowest_mm + 60:
        return own, anus_mm
    return None, np.array([body.middle_mm[0], body.middle_mm[1] + 40, lowest_mm - 80])


def _candidates(
    pockets: list[Pocket], chambers: Chambers, ct: Volume, rectum: Pocket | None, anus_mm: np.ndarray
) -> list[_Candidate]:
    places_mm = chambers.centre_mm - anus_mm
    top_mm = max(places_mm[pocket.members, 2].max() for pocket in pockets)
    candidates = []
    for pocket in pockets:
        stretch = Stretch.of(chambers, pocket.members)
        centre_mm = np.average(places_mm[pocket.members], axis=0, weights=chambers.volume_ml[pocket.members])
        girth_mm = np.sqrt(1000 * stretch.volume_ml / (np.pi * stretch.length_mm))
        there = bool(
            -30 < centre_mm[0] < 95
            and centre_mm[2] > max(FLEXURE_HEIGHT_MM, top_mm - 110)
            and stretch.length_mm < 14 * girth_mm
        )
        folds = _fold_share(stretch, chambers, ct)
        candidates.append(_Candidate(pocket, stretch, centre_mm, pocket is rectum, there, folds))
    # There is one stomach, and it is the smoothest.
    sacs = sorted((one for one in candidates if one.where_stomach_lies), key=lambda one: one.fold_share)
    for one in sacs[1:]:
        one.where_stomach_lies = one.fold_share < _SMOOTH_SHARE and one.centre_mm[2] > sacs[0].centre_mm[2] - 50
    return candidates


def _stray(chain: list[Link], candidates: list[_Candidate], width: np.ndarray, anus_mm: np.ndarray) -> int | None:
    """A stretch of the chain that only happens to lie in a gap, or past the cecum."""
    gaps_mm = [np.inf, *(link.gap_mm for link in chain[1:]), np.inf]
    for place, link in enumerate(chain if len(chain) > 1 else []):
        candidate, beside_mm = candidates[link.stretch], gaps_mm[place : place + 2]
        needed_mm = 1.5 * max(beside_mm) if candidate.like_stomach else min(beside_mm)
        if not candidate.is_rectum and width[link.stretch] == 0 and needed_mm > _ADJOINING_MM * (1 + candidate.beaded):
            return link.stretch
    *before, last = (candidates[link.stretch] for link in chain)
    if any(one.stretch.right_colon_span_mm(anus_mm) for one in before):
        # Past the hepatic flexure the colon is at its widest, and stays on the right.
        widest_mm = max(one.stretch.calibre_mm for one in before)
        left_by = before[-1].stretch.zones(anus_mm)[1 - chain[-2].entry]
        carries_on = left_by != Zone.CECUM and chain[-1].gap_mm < _ADJOINING_MM and width[chain[-1].stretch] > 0
        if (last.stretch.calibre_mm < 0.8 * widest_mm and not carries_on) or last.centre_mm[0] > 20:
            return chain[-1].stretch
    return None


def _line_up(candidates: list[_Candidate], anus_mm: np.ndarray) -> tuple[list[Link], np.ndarray]:
    """The chain of colon, and for each candidate how surely its width alone makes it colon, from 0 to 1."""
    stretches = [one.stretch for one in candidates]
    calibre_mm, length_mm = np.array([(stretch.calibre_mm, stretch.length_mm) for stretch in stretches]).T
    like_stomach = np.array([one.like_stomach for one in candidates])
    # Small bowel is seldom over 30 mm across, and is narrower than the colon that it fills from.
    widest_mm = calibre_mm[~like_stomach].max(initial=1)
    wide_mm = float(np.clip(0.68 * widest_mm, min(11, 0.8 * widest_mm), 15))
    width = np.clip((calibre_mm - wide_mm) / 4, 0, 1) * ~like_stomach
    width[[one.where_stomach_lies for one in candidates]] *= 0.15
    worth_mm = np.array([one.shape_worth_mm for one in candidates]) + np.minimum(3 * length_mm, 2000) * width
    rectal = (number for number, one in enumerate(candidates) if one.is_rectum)
    first = next((Link(number, stretches[number].end_nearest(anus_mm)) for number in rectal), None)
    while True:
        chain = best_chain(stretches, worth_mm, anus_mm, first)
        if (stray := _stray(chain, candidates, width, anus_mm)) is None:
            return chain, width
        worth_mm[stray] = -np.inf


def _judge_bowel(pockets: list[Pocket], chambers: Chambers, ct: Volume, body: Body) -> Judgement:
    rectum, anus_mm = _find_rectum(pockets, chambers, body)
    candidates = _candidates(pockets, chambers, ct, rectum, anus_mm)
    chain, width = _line_up(candidates, anus_mm)
    kept = [link.stretch for link in chain]
    for number, one in enumerate(candidates):
        size = f"It is {one.stretch.length_mm:.0f} mm long and {2 * one.stretch.calibre_mm:.0f} mm wide"
        if number in kept:
            place = "starts at the rectum" if one.is_rectum else "lies on the way from rectum to cecum"
            one.pocket.judge("colon", f"{size}, and {place}.")
            one.pocket.doubtful = not one.is_rectum and width[number] < 0.2 and len(kept) > 1
        elif one.where_stomach_lies and (one.like_stomach or width[number] > 0):
            one.pocket.judge("stomach", f"{size}, and lies alone in the upper left abdomen.")
            one.pocket.doubtful = not one.like_stomach
        else:
            kind = "other" if one.stretch.calibre_mm > 17 else "small bowel"
            one.pocket.judge(kind, f"{size}, and does not lie on the way from rectum to cecum.")
            one.pocket.doubtful = bool(width[number] > 0 or one.beaded) and one.stretch.volume_ml > 40
    return Judgement([candidates[number].stretch for number in kept], anus_mm)


def judge_pockets(pockets: list[Pocket], chambers: Chambers, ct: Volume, body: Body) -> Judgement:
    """Give every pocket its verdict. Pockets come largest first."""
    judge_lungs(pockets, chambers, ct)
    open_cases = [pocket for pocket in pockets if not pocket.kind]
    candidates = [pocket for pocket in open_cases if pocket.volume_ml >= _SMALLEST_PIECE_ML][:_MOST_CANDIDATES]
    judgement = _judge_bowel(candidates, chambers, ct, body) if candidates else Judgement([], None)
    for pocket in open_cases:
        if not pocket.kind:
            pocket.judge("other", "It is too small to be a piece of distended colon.")
    return judgement
