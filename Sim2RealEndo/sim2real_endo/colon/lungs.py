"""Lung, told from gas in the bowel by its texture and by how the top of the scan cuts it."""

import numpy as np
from scipy import ndimage

from sim2real_endo.colon.chambers import Chambers, cell_factors
from sim2real_endo.colon.pockets import Pocket
from sim2real_endo.colon.thresholds import AIR_HU, WALL_HU
from sim2real_endo.colon.volume import Volume

_SPHERE = np.random.default_rng(0).normal(size=(200, 3))
_SPHERE /= np.linalg.norm(_SPHERE, axis=1, keepdims=True)


def _values_round(ct: Volume, centre_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    index = ct.to_index(centre_mm + _SPHERE * radius_mm).T
    return ndimage.map_coordinates(ct.values, index, order=0, mode="nearest")


def _lung_reason(pocket: Pocket, chambers: Chambers, ct: Volume, air_hu: float) -> str:
    """Why the pocket is lung, or nothing if it is not."""
    radius_mm = float(chambers.radius_mm[pocket.members].max())
    # Noise makes gas in the pelvis look spongy too, so the place counts.
    high = ct.to_index(pocket.point_mm)[0] > 0.6 * len(ct.values)
    if high and np.percentile(_values_round(ct, pocket.point_mm, radius_mm + 5), 80) < WALL_HU and radius_mm < 12:
        return "It is spongy: more gas surrounds it, and no wall."
    if pocket.volume_ml < 5:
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


def judge_lungs(pockets: list[Pocket], chambers: Chambers, ct: Volume) -> None:
    gas_hu = ct.values[tuple(chambers.voxels[chambers.clearance_mm > 3][::20].T)]
    air_hu = float(np.clip(np.percentile(gas_hu, 25), AIR_HU, AIR_HU + 50)) if len(gas_hu) else AIR_HU
    for pocket in pockets:
        if not pocket.kind and (reason := _lung_reason(pocket, chambers, ct, air_hu)):
            pocket.judge("lung", reason)
