"""Which pockets are colon, judged by texture, calibre, folds, place, and how they line up from the rectum."""

import numpy as np
from scipy import ndimage

from sim2real_endo.colon.body import Body
from sim2real_endo.colon.branches import lowest_chamber
from sim2real_endo.colon.chain import Link, Stretch, best_chain
from sim2real_endo.colon.chambers import Chambers, cell_factors
from sim2real_endo.colon.filters import dilate, erode
from sim2real_endo.colon.pockets import Pocket
from sim2real_endo.colon.thresholds import WALL_HU
from sim2real_endo.colon.volume import Volume

_SMALLEST_PIECE_ML = 8.0
_MOST_CANDIDATES = 30
_NEAR_MM = 40.0
_SPHERE = np.random.default_rng(0).normal(size=(200, 3))
_SPHERE /= np.linalg.norm(_SPHERE, axis=1, keepdims=True)


def _values_round(ct: Volume, centre_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    index = ct.to_index(centre_mm + _SPHERE * radius_mm).T
    return ndimage.map_coordinates(ct.values, index, order=0, mode="nearest")


def _lung_reason(pocket: Pocket, chambers: Chambers, ct: Volume, air_hu: float) -> str:
    """Why the pocket is lung, or nothing if it is not."""
    radius_mm = float(chambers.radius_mm[pocket.members].max())
    if np.percentile(_values_round(ct, pocket.point_mm, radius_mm + 5), 80) < WALL_HU and radius_mm < 12:
        return "It is spongy: more gas surrounds it, and no wall."
    if pocket.volume_ml < _SMALLEST_PIECE_ML:
        return ""
    levels = chambers.voxels[np.isin(chambers.chamber, pocket.members), 0] // cell_factors(ct)[0]
    cell_mm = chambers.clearance_map.spacing_mm
    if (len(ct.values) // cell_factors(ct)[0] - 1 - levels.max()) * cell_mm[0] > 15:
        return ""
    density_hu = np.median(_values_round(ct, pocket.point_mm, radius_mm / 2))
    if air_hu + 60 < density_hu < WALL_HU:
        return f"It reaches the top of the scan and, at {density_hu:.0f} HU, is denser than gas."
    area_mm2 = np.bincount(levels - levels.min()) * cell_mm[1:].prod()
    if area_mm2[-3:].max() > max(3000, 0.6 * area_mm2.max()) and len(area_mm2) * cell_mm[0] < 180:
        return "It widens toward the top of the scan, which cuts it."
    return ""


def fold_share(stretch: Stretch, chambers: Chambers, ct: Volume) -> float:
    """The volume of the thin folds that reach into a stretch, as a share of its own."""
    cells = chambers.voxels[np.isin(chambers.chamber, stretch.members) & (chambers.clearance_mm > 1.2)] // cell_factors(
        ct
    )
    if len(cells) == 0:
        return 0.0
    reach = np.ceil(3.5 / chambers.clearance_map.spacing_mm).astype(int)
    mask = np.zeros(np.ptp(cells, axis=0) + 4 * reach + 1, bool)
    mask[tuple((cells - cells.min(axis=0) + 2 * reach).T)] = True
    return np.count_nonzero(erode(dilate(mask, reach), reach)) / len(cells) - 1


def _is_stomach(stretch: Stretch, chambers: Chambers, ct: Volume, midline_mm: float, floor_mm: float) -> bool:
    weights = chambers.volume_ml[stretch.members]
    x_mm, _, z_mm = np.average(chambers.centre_mm[stretch.members], axis=0, weights=weights)
    in_place = -30 < x_mm - midline_mm < 95 and z_mm > floor_mm + 190
    stubby = stretch.volume_ml > 10 and stretch.length_mm < 12 * stretch.calibre_mm
    return bool(in_place and stubby and fold_share(stretch, chambers, ct) < 0.03)


def _cecal_ends(stretch: Stretch, chambers: Chambers, midline_mm: float, floor_mm: float, wide_mm: float) -> np.ndarray:
    """For each end, whether it is the bottom of a wide right colon that comes down from under the liver."""
    x_mm, _, z_mm = chambers.centre_mm[stretch.members].T
    right = (x_mm < midline_mm - 30) & (chambers.radius_mm[stretch.members] > wide_mm)
    if not right.any() or z_mm[right].max() < floor_mm + 190:
        return np.zeros(2, bool)
    low_end = stretch.ends_mm[:, 2] < min(z_mm[right].max() - 90, z_mm[right].min() + 20, floor_mm + 190)
    return low_end & (stretch.ends_mm[:, 0] < midline_mm - 20) & (stretch.ends_mm[:, 2] > floor_mm + 30)


def _judge_bowel(pockets: list[Pocket], chambers: Chambers, ct: Volume, midline_mm: float) -> list[Stretch]:
    members = np.concatenate([pocket.members for pocket in pockets])
    central = members[np.abs(chambers.centre_mm[members, 0] - midline_mm) < 50]
    _, back_mm, floor_mm = chambers.centre_mm[lowest_chamber(chambers, central if len(central) else members)]
    anus_mm = np.array([midline_mm, back_mm, floor_mm])
    bowel = [(pocket, Stretch.of(chambers, pocket.members)) for pocket in pockets]
    for pocket, stretch in bowel:
        if len(bowel) > 1 and _is_stomach(stretch, chambers, ct, midline_mm, floor_mm):
            pocket.judge("stomach", "It is a short, smooth sac without haustra in the upper left abdomen.")
    bowel = [(pocket, stretch) for pocket, stretch in bowel if not pocket.kind]
    if not bowel:
        return []
    stretches = [stretch for _, stretch in bowel]
    calibre_mm, length_mm = np.array([(stretch.calibre_mm, stretch.length_mm) for stretch in stretches]).T
    # Small bowel is seldom over 30 mm across, and is narrower than the colon that it fills from.
    wide_mm = float(np.clip(0.6 * calibre_mm.max(), min(11, 0.8 * calibre_mm.max()), 15))
    is_rectum = np.array([np.linalg.norm(stretch.ends_mm - anus_mm, axis=1).min() < _NEAR_MM for stretch in stretches])
    width = np.clip((calibre_mm - wide_mm) / 3, 0, 1)
    worth_mm = np.where(is_rectum, 300 + length_mm, 0) + 3 * length_mm * width
    is_cecum = np.array([_cecal_ends(stretch, chambers, midline_mm, floor_mm, wide_mm) for stretch in stretches])
    chain = best_chain(stretches, worth_mm, anus_mm, is_cecum)
    chain = _without_strays(chain, is_rectum | (width > 0))
    for link in chain:
        pocket, stretch = bowel[link.stretch]
        size = f"{stretch.length_mm:.0f} mm long and {2 * stretch.calibre_mm:.0f} mm wide"
        place = "starts the way from the rectum" if link is chain[0] else "carries on from the piece before it"
        pocket.judge("colon", f"It is {size}, and {place}.")
        pocket.doubtful = not is_rectum[link.stretch] and width[link.stretch] < 0.5 and stretch.volume_ml > 15
    for (pocket, stretch), wide in zip(bowel, width > 0, strict=True):
        if not pocket.kind:
            across = f"It is {2 * stretch.calibre_mm:.0f} mm wide and does not lie on the way from rectum to cecum."
            pocket.judge("other" if stretch.calibre_mm > 17 else "small bowel", across)
            pocket.doubtful = bool(wide) and stretch.volume_ml > 40
    return [stretches[link.stretch] for link in chain]


def _without_strays(chain: list[Link], is_sure: np.ndarray) -> list[Link]:
    """Drop narrow stretches that merely happen to lie in a long gap: those not near a neighbour in the chain."""
    gaps_mm = [np.inf, *(link.gap_mm for link in chain[1:]), np.inf]
    return [
        link
        for place, link in enumerate(chain)
        if len(chain) == 1 or is_sure[link.stretch] or min(gaps_mm[place : place + 2]) < _NEAR_MM / 2
    ]


def judge_pockets(pockets: list[Pocket], chambers: Chambers, ct: Volume, body: Body) -> list[Stretch]:
    """Give every pocket its verdict, and return the stretches of colon."""
    gas_hu = ct.values[tuple(chambers.voxels[chambers.clearance_mm > 3][::20].T)]
    air_hu = max(-1000.0, float(np.percentile(gas_hu, 25))) if len(gas_hu) else -1000.0
    for pocket in pockets:
        if not pocket.kind and (reason := _lung_reason(pocket, chambers, ct, min(air_hu, -950))):
            pocket.judge("lung", reason)
    open_cases = [pocket for pocket in pockets if not pocket.kind]
    candidates = [pocket for pocket in open_cases if pocket.volume_ml >= _SMALLEST_PIECE_ML][:_MOST_CANDIDATES]
    colon = _judge_bowel(candidates, chambers, ct, body.midline_mm) if candidates else []
    for pocket in open_cases:
        if not pocket.kind:
            pocket.judge("other", "It is a bubble, too small to be a piece of distended colon.")
    return colon
