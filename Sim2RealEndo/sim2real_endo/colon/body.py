"""Which gas lies in the patient, and how noisy the scan is there."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.colon.chambers import cell_factors
from sim2real_endo.colon.filters import blur, sample
from sim2real_endo.colon.thresholds import WALL_HU
from sim2real_endo.colon.volume import Volume

_THICKEST_TABLE_MM = 12.0
_QUIET_HU = 28.0
"""Noise up to this leaves gas seven standard deviations under its threshold."""


@dataclass(frozen=True)
class Body:
    """Masks of the scan's cells."""

    inner_gas: np.ndarray
    outer_air: np.ndarray
    measured: np.ndarray
    """(rows, columns): false where the scanner pads the picture."""
    middle_mm: np.ndarray
    """The centre of its bulk, LPS."""


def _field_of_view(hu: np.ndarray) -> np.ndarray:
    """All but the padding: what lies toward the corners and has one and the same value in every slice."""
    some = hu[:: max(1, len(hu) // 16)]
    padding = ((some.max(axis=0) == some.min(axis=0)) & (some[0] < WALL_HU)).astype(np.uint8)
    rows, columns = np.ogrid[-1 : 1 : hu.shape[1] * 1j, -1 : 1 : hu.shape[2] * 1j]
    return (padding == 0) | (rows**2 + columns**2 < 0.97)


def find_body(ct: Volume) -> Body:
    """In each slice, a patch of gas is inner if most of it lies within the convex outline of the bulky tissue.

    Working by slices cuts the path through the catheter, and the outline holds where the field of view cuts the body.
    """
    factors = cell_factors(ct)
    hu = np.ascontiguousarray(sample(ct.values, factors))
    measured = _field_of_view(hu)
    dark = (hu < WALL_HU) & measured
    bulk = np.ones(np.ceil(_THICKEST_TABLE_MM / (ct.spacing_mm * factors)[1:]).astype(int) | 1, np.uint8)
    inner_gas, bulky = np.zeros_like(dark), np.zeros_like(dark)

    def judge_slice(level: int) -> None:
        bulky[level] = tissue = cv2.morphologyEx((hu[level] >= WALL_HU).view(np.uint8), cv2.MORPH_OPEN, bulk)
        outlines = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if outlines:
            hull = cv2.fillConvexPoly(np.zeros_like(tissue), cv2.convexHull(np.concatenate(outlines)), 1).view(bool)
            count, patch, stats, _ = cv2.connectedComponentsWithStats(dark[level].view(np.uint8), connectivity=4)
            within = np.bincount(patch[hull & dark[level]], minlength=count)
            inner_gas[level] = (within > 0.6 * stats[:, cv2.CC_STAT_AREA]).take(patch)

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(judge_slice, range(len(hu))))
    thickness = bulky[::4].sum(axis=0) + 1e-6
    middle = np.array([len(hu) / 2, *(np.average(place, weights=thickness) for place in np.indices(thickness.shape))])
    return Body(inner_gas, dark & ~inner_gas, measured, ct.to_mm((middle + 0.5) * factors))


def noise_hu(ct: Volume, body: Body) -> float:
    """The spread of the values deep in the body's gas, from differences between voxels a cell apart."""
    hu, gas = sample(ct.values, cell_factors(ct))[::4], body.inner_gas[::4]
    deep = cv2.erode(np.ascontiguousarray(gas).reshape(-1, gas.shape[2]).view(np.uint8), np.ones((5, 5), np.uint8))
    level, row, column = np.nonzero(deep.reshape(gas.shape)[:, :, :-1])
    if len(level) == 0:
        return 0.0
    steps = np.abs(hu[level, row, column].astype(float) - hu[level, row, column + 1])
    # The mean of the lower nine tenths holds for values stored in coarse steps, where the median does not.
    return float(np.sort(steps)[: int(0.9 * len(steps)) + 1].mean() / 0.93)


def quieten(ct: Volume, noise: float) -> Volume:
    """Blur a noisy scan just enough to threshold it, within slices only if they are thick."""
    if noise <= _QUIET_HU:
        return ct
    sigma = float(np.interp(noise / _QUIET_HU, [1, 2, 4, 8], [0.4, 0.55, 0.8, 1.2]))
    return ct.holding(blur(ct.values, sigma * ct.spacing_mm.min() / ct.spacing_mm))
