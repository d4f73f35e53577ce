"""Contrast-tagged fluid, found from the level surface that it shares with the gas above it.

Bone and tagged small bowel are as bright, but a wall lies between them and the colon's gas. So a pool starts only
where gas turns into fluid in one clean, level step, and spreads only through cells of its own density.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from sim2real_endo.colon.body import Body
from sim2real_endo.colon.chambers import cell_factors
from sim2real_endo.colon.filters import dilate, dilate_ball, pool, ramp
from sim2real_endo.colon.thresholds import AIR_HU, WALL_HU
from sim2real_endo.colon.volume import Volume, box_between, cut_out, extent_of

_FAINTEST_HU = 150.0
_TISSUE_HU = 30.0
_SMALLEST_LEVEL_MM2 = 30.0
_BROAD_LEVEL_MM2 = 100.0
_PROFILE_MM = 5.0
_STEEPEST_LEVEL = 0.15


@dataclass(frozen=True)
class Pool:
    low: np.ndarray
    """The voxel of the scan at which `share` starts."""
    share: np.ndarray
    """How much of each voxel is fluid, or the blurred boundary between it and the gas, from 0 to 255."""

    def add_to(self, field: np.ndarray, low: np.ndarray) -> None:
        """Raise a field, which starts at voxel `low` of the scan, to this pool's share. A mask takes over half."""
        first = np.maximum(self.low, low)
        last = np.maximum(first, np.minimum(self.low + self.share.shape, low + field.shape))
        part, share = (
            field[box_between(first - low, last - low)],
            self.share[box_between(first - self.low, last - self.low)],
        )
        np.maximum(part, share > 127 if field.dtype == bool else share, out=part)


@dataclass(frozen=True)
class _Level:
    voxels: np.ndarray
    """(n, 3), where gas turns into fluid."""
    density_hu: float
    area_mm2: float


def _crossing(profiles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each row first rises past its value, in voxels."""
    after = np.maximum((profiles > values[:, None]).argmax(axis=1), 1)
    rows = np.arange(len(profiles))
    lower, upper = profiles[rows, after - 1], profiles[rows, after]
    return after - 1 + np.clip((values - lower) / np.maximum(upper - lower, 1), 0, 1)


def _find_levels(ct: Volume, floors: np.ndarray, axis: int, down: int) -> list[_Level]:
    """The fluid levels if gravity points `down` this axis, given the gas cells that have none beneath them."""
    factors, step_mm = cell_factors(ct), ct.spacing_mm[axis]
    reach = int(np.ceil(_PROFILE_MM / step_mm))
    offsets = np.arange(-factors[axis] - 1, reach + factors[axis]) * down
    voxels = floors * factors + factors // 2
    voxels = voxels[(voxels[:, axis] + offsets.min() >= 0) & (voxels[:, axis] + offsets.max() < ct.values.shape[axis])]
    strides = np.array(ct.values.strides) // ct.values.itemsize
    profiles = ct.values.ravel()[(voxels @ strides)[:, None] + offsets * strides[axis]].astype(np.float32)
    from_gas = profiles[:, 0] < AIR_HU + 150
    voxels, profiles = voxels[from_gas], profiles[from_gas]
    edge = _crossing(profiles, np.full(len(profiles), WALL_HU))
    beneath = np.minimum(np.round(edge[:, None] + np.array([2.0, 3.0]) / min(step_mm, 1.5)), len(offsets) - 1).astype(
        int
    )
    density = np.take_along_axis(profiles, beneath, axis=1).max(axis=1)
    rise = density - AIR_HU
    blur_mm = (_crossing(profiles, AIR_HU + 0.9 * rise) - _crossing(profiles, AIR_HU + 0.2 * rise)) * step_mm
    plain_wall = np.abs(density) < 100
    bright = density > _FAINTEST_HU
    if not bright.any() or not plain_wall.any():
        return []
    # A wall between the gas and something bright widens the step beyond that of the scan's own sharp edges.
    sharp_mm = np.percentile(blur_mm[plain_wall], 30) + 0.5
    height = (voxels[:, axis] + offsets[0] + down * _crossing(profiles, AIR_HU + rise / 2))[bright]
    voxels, density, blur_mm = voxels[bright], density[bright], blur_mm[bright]

    flat = np.delete(voxels // factors, axis, axis=1)
    cell_mm = np.delete(ct.spacing_mm * factors, axis)
    patch = _level_patches(flat, height * step_mm, _STEEPEST_LEVEL * cell_mm)
    voxels[:, axis] = np.round(height)
    levels = []
    for number in np.flatnonzero(np.bincount(patch) * cell_mm.prod() >= _SMALLEST_LEVEL_MM2):
        members = patch == number
        uneven_mm = np.median(np.abs(height[members] - np.median(height[members]))) * step_mm
        if uneven_mm < 0.3 and np.median(blur_mm[members]) < sharp_mm:
            levels.append(_Level(voxels[members], float(np.median(density[members])), members.sum() * cell_mm.prod()))
    return levels


def _level_patches(cells: np.ndarray, height_mm: np.ndarray, tolerance_mm: np.ndarray) -> np.ndarray:
    """Number the groups of neighbouring cells that lie at nearly one height."""
    key = (cells[:, 0] * 10_000.0 + cells[:, 1]) * 10_000 + height_mm
    order = np.argsort(key)
    pairs = []
    for shift, tolerance in zip((1e8, 1e4), tolerance_mm, strict=True):
        beside = order[np.minimum(np.searchsorted(key[order], key + shift - tolerance), len(key) - 1)]
        level = np.flatnonzero(np.abs(key[beside] - key - shift) <= tolerance)
        pairs.append(np.stack([level, beside[level]]))
    first, second = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(len(key),) * 2)
    return connected_components(graph, directed=False)[1]


def _deep_cells(
    level: _Level, darkest: np.ndarray, brightest: np.ndarray, factors: np.ndarray, axis: int, down: int
) -> np.ndarray:
    """(n, 3), the cells wholly of this level's fluid that are connected to it."""
    seeds = level.voxels // factors
    seeds[:, axis] += 2 * down
    for margin in (8, 32, 128):
        low, high = seeds.min(axis=0) - margin, seeds.max(axis=0) + margin + 1
        if down > 0:  # Fluid does not stand above its level.
            low[axis] = seeds[:, axis].min() - 6
        else:
            high[axis] = seeds[:, axis].max() + 7
        low, high = np.maximum(low, 0), np.minimum(high, darkest.shape)
        box = box_between(low, high)
        alike = (darkest[box] > 0.65 * level.density_hu) & (brightest[box] < 1.5 * level.density_hu + 120)
        region, count = ndimage.label(alike)
        reached = np.zeros(count + 1, bool)
        reached[region[tuple(np.clip(seeds - low, 0, high - low - 1).T)]] = True
        reached[0] = False
        cells = np.argwhere(reached[region]) + low
        beyond = (cells <= seeds.min(axis=0) - margin) | (cells >= seeds.max(axis=0) + margin)
        if not beyond.any():
            break
    return cells


def _measure_pool(ct: Volume, level: _Level, cells: np.ndarray, axis: int, down: int) -> Pool:
    """The share of fluid in each voxel of one body of fluid, and of lumen where it meets the gas."""
    factors = cell_factors(ct)
    surface = level.voxels
    known = np.concatenate([surface, cells * factors + factors // 2])
    margin = np.ceil(8 / ct.spacing_mm).astype(int)
    low, high = known.min(axis=0) - margin, known.max(axis=0) + margin + 1
    hu = cut_out(ct.values, low, high)
    fluid = ramp(hu, _TISSUE_HU, max(level.density_hu, _FAINTEST_HU))

    reached = np.zeros(hu.shape, bool)
    reached[tuple((known - low).T)] = True
    reached, bright = dilate(reached, factors // 2), fluid > 185
    for _ in range(int(np.ceil(4 / ct.spacing_mm.min()))):
        reached = dilate_ball(reached, 1) & bright
    fluid *= dilate(reached)

    # Across the boundary a voxel is as open as the gas above and the fluid below both are, so that the wall runs on.
    gas = ramp(hu, 0, AIR_HU)
    above, below = gas.copy(), fluid.copy()
    span = int(np.ceil(2.5 / ct.spacing_mm[axis]))
    for shift in range(1, span + 1):
        np.maximum(above, np.roll(gas, down * shift, axis), out=above)
        np.maximum(below, np.roll(fluid, -down * shift, axis), out=below)
    from_level = np.abs(np.indices(hu.shape, sparse=True)[axis] + low[axis] - np.median(surface[:, axis]))
    return Pool(low, np.maximum(fluid, np.minimum(above, below) * (from_level * ct.spacing_mm[axis] <= 3.5)))


def find_pools(ct: Volume, body: Body) -> list[Pool]:
    if not body.inner_gas.any():
        return []
    low, high = extent_of(body.inner_gas)
    gas = cut_out(body.inner_gas, low - 1, high + 1)
    cells = np.flatnonzero(gas)
    # The patient lies on the back, the front or a side; the direction with the most level fluid is down.
    found = {}
    for axis, down in ((1, 1), (1, -1), (2, 1), (2, -1)):
        floors = cells[~gas.ravel()[cells + down * gas.strides[axis]]]
        found[axis, down] = _find_levels(
            ct, np.stack(np.unravel_index(floors, gas.shape), axis=1) + low - 1, axis, down
        )
    (axis, down), levels = max(found.items(), key=lambda item: sum(level.area_mm2 for level in item[1]))
    # A flat bit of wall on a rib can pass for a level. Real fluid shows a broad one somewhere, and few lie on a side.
    if max((level.area_mm2 for level in levels), default=0) < _BROAD_LEVEL_MM2 * (1 if axis == 1 else 4):
        return []
    # Tagging varies along a colon, but a small level far fainter than the rest is small bowel behind a thin wall.
    usual_hu = np.average([level.density_hu for level in levels], weights=[level.area_mm2 for level in levels])
    factors = cell_factors(ct)
    darkest, brightest = pool(ct.values, factors, np.minimum), pool(ct.values, factors, np.maximum)
    pools, flooded = [], np.zeros(darkest.shape, bool)
    for level in sorted(levels, key=lambda level: -level.area_mm2):
        if level.density_hu < 0.5 * usual_hu and level.area_mm2 < 4 * _BROAD_LEVEL_MM2:
            continue
        cells = _deep_cells(level, darkest, brightest, factors, axis, down)
        fresh = cells[~flooded[tuple(cells.T)]]
        if level.area_mm2 < _BROAD_LEVEL_MM2 and len(fresh) > 20 * len(level.voxels):
            continue
        flooded[tuple(fresh.T)] = True
        density_hu = np.median(ct.values[tuple((cells * factors + factors // 2).T)]) if len(cells) else level.density_hu
        pools.append(_measure_pool(ct, replace(level, density_hu=float(density_hu)), fresh, axis, down))
    return pools
