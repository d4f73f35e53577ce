"""The lumen as a field: how much of each voxel it fills, from 0 to 255. Its surface is where the field is halfway."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.colon.body import Body
from sim2real_endo.colon.chambers import Chambers, cell_factors, divide
from sim2real_endo.colon.filters import blur, dilate, dilate_ball, erode, islands, ramp, sample
from sim2real_endo.colon.fluid import Pool
from sim2real_endo.colon.thresholds import AIR_HU, WALL_HU
from sim2real_endo.colon.volume import Volume, box_between, cut_out, extent_of

HALF = 127.5
_MARGIN_VOXELS = 6
_SLAB_SLICES = 96
_SPECK_ML, _FLOATING_ML = 0.2, 3.0
# With these, a wall that peaks at -750 HU between gas and gas is just closed.
_NOISE_DIP, _DIP_GAIN = 20, 1.5


def without_specks(field: Volume) -> Volume:
    """Remove crumbs of lumen, and whatever floats in it without touching the wall."""
    flat = field.values.ravel()
    specks = islands(field.values > HALF, _SPECK_ML / field.voxel_ml, _FLOATING_ML / field.voxel_ml)
    flat[specks] = np.where(flat[specks] > HALF, 0, 255)
    return field


def _with_thin_walls(field: np.ndarray) -> np.ndarray:
    """A fold or wall thinner than the scan's blur never gets halfway to tissue. Deepen such dips so that it does."""
    picture, filled = (values.reshape(len(field), -1) for values in (field, erode(dilate(field))))
    dip = cv2.subtract(cv2.subtract(filled, picture), _NOISE_DIP)
    return cv2.addWeighted(picture, 1, dip, -_DIP_GAIN, 0).reshape(field.shape)


def _measured_field(hu: np.ndarray, low: np.ndarray, pools: list[Pool], wall_hu: float) -> np.ndarray:
    """The field of all gas and tagged fluid in a part of a scan that starts at voxel `low`."""
    field = _with_thin_walls(ramp(hu, 2 * wall_hu - AIR_HU, AIR_HU))
    for fluid in pools:
        fluid.add_to(field, low)
    return field


@dataclass(frozen=True)
class OpenSpace:
    """All that may become lumen: the gas of a scan and its tagged fluid."""

    ct: Volume
    threshold_hu: float
    pools: list[Pool]
    wall_hu: float | None
    """Where the surface lies between gas and tissue, or None for a surface that follows the voxels."""

    def _mask(self, hu: np.ndarray, low: np.ndarray) -> np.ndarray:
        mask = hu < int(np.ceil(self.threshold_hu))
        for fluid in self.pools:
            fluid.add_to(mask, low)
        return mask

    def chambers_in(self, body: Body) -> Chambers | None:
        """The chambers of what is open within the body."""
        if not body.inner_gas.any():
            return None
        factors = cell_factors(self.ct)
        corners = list(extent_of(body.inner_gas))
        corners += [(pool.low + side) // factors for pool in self.pools for side in (0, pool.share.shape)]
        first, last = np.clip([np.min(corners, axis=0), np.max(corners, axis=0)], 0, body.inner_gas.shape)
        box = box_between(first, last)
        fine = np.zeros((last - first + 2) * factors, bool)
        for level in range(first[0], last[0], _SLAB_SLICES // 8):
            low, high = np.array([level, *first[1:]]), np.array([min(level + _SLAB_SLICES // 8, last[0]), *last[1:]])
            hu = self.ct.values[box_between(low * factors, high * factors)]
            fine[box_between((low - first + 1) * factors, (high - first + 1) * factors)] = self._mask(hu, low * factors)
        present = sample(fine, factors) & np.pad(body.measured[box[1:]] > body.outer_air[box], 1)
        return divide(self.ct, first - 1, fine, present) if present.any() else None

    def _grow_part(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The field round some seeds, and the voxel at which it starts."""
        ct = self.ct
        blur_voxels = np.ceil(1.5 / ct.spacing_mm).astype(int).clip(max=3)
        low, high = seeds.min(axis=0) - self._margin, seeds.max(axis=0) + self._margin + 1
        hu = cut_out(ct.values, low, high)
        is_open = self._mask(hu, low)
        reached = np.zeros(is_open.shape, bool)
        reached[tuple((seeds - low).T)] = True
        # Growing by faces cannot cross a wall, and stops within a cell or two where a branch was cut off.
        for _ in range(self._steps):
            reached = dilate_ball(reached, 1)
            reached &= is_open
        if self.wall_hu is None:
            return reached * np.uint8(255), low
        field = _measured_field(hu, low, self.pools, self.wall_hu)
        # The blurred edge lies beyond the threshold; another pocket's gas just across a wall is not part of it.
        field *= dilate(reached, blur_voxels) > (is_open > reached)
        return field, low

    @property
    def _steps(self) -> int:
        return int(cell_factors(self.ct).sum()) - 1

    @property
    def _margin(self) -> int:
        return self._steps + 6

    def grow(self, seeds: np.ndarray) -> Volume:
        """The field of the open space that holds the `seeds`: voxels sampled from it, a cell apart.

        It is made in slabs, each only as wide as the bowel in it, which is far less work than the whole box.
        """
        low, high = seeds.min(axis=0) - self._margin, seeds.max(axis=0) + self._margin + 1
        field, reach = np.zeros(high - low, np.uint8), self._steps + 3

        def fill_slab(first: int) -> None:
            near = seeds[(seeds[:, 0] >= first - reach) & (seeds[:, 0] < first + _SLAB_SLICES + reach)]
            if len(near):
                part, start = self._grow_part(near)
                skip = max(0, first - start[0])
                part, start = part[skip : max(skip, first + _SLAB_SLICES - start[0])], np.add(start, (skip, 0, 0))
                field[box_between(start - low, start - low + part.shape)] = part

        with ThreadPoolExecutor(4) as workers:
            list(workers.map(fill_slab, range(low[0], high[0], _SLAB_SLICES)))
        return Volume(field, self.ct.to_mm(low), self.ct.steps_mm)


def field_of_mask(mask: Volume, *, exact: bool = True) -> Volume:
    """Round off a mask's steps. If `exact`, no voxel moves from one side of the surface to the other."""
    low, high = extent_of(mask.values)
    part = mask.crop(low - _MARGIN_VOXELS, high + _MARGIN_VOXELS)
    field = blur(part.values * np.uint8(255), 0.8)
    if not exact:
        return without_specks(part.holding(field))
    inside = part.values * np.uint8(140)
    return part.holding(np.clip(field, inside, inside + np.uint8(115), out=field))


def refine_mask(mask: Volume, ct: Volume, pools: list[Pool]) -> Volume:
    """The field of a mask on the CT's grid: from the CT where its wall is the mask's edge, otherwise from the mask."""
    drawn = field_of_mask(mask)
    low = np.round(ct.to_index(drawn.origin_mm)).astype(int)
    measured = _measured_field(cut_out(ct.values, low, low + drawn.values.shape), low, pools, WALL_HU)
    inside = drawn.values > HALF
    edited = dilate((measured > HALF) != inside)
    np.copyto(measured, drawn.values, where=edited)
    return drawn.holding(measured)
