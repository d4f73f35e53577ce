"""The lumen as a field: how much of each voxel it fills, from 0 to 255. Its surface is where the field is halfway."""

import cv2
import numpy as np

from sim2real_endo.colon.chambers import cell_factors
from sim2real_endo.colon.filters import blur, dilate, dilate_ball, erode, islands, ramp
from sim2real_endo.colon.fluid import Pool
from sim2real_endo.colon.thresholds import AIR_HU, WALL_HU
from sim2real_endo.colon.volume import Volume, extent_of

HALF = 127.5
_MARGIN_VOXELS = 12
_SPECK_ML = 0.1
# With these, a wall that peaks at -750 HU between gas and gas is just closed.
_NOISE_DIP, _DIP_GAIN = 20, 1.5


def without_specks(field: Volume) -> Volume:
    flat = field.values.ravel()
    specks = islands(field.values > HALF, _SPECK_ML / field.voxel_ml)
    flat[specks] = np.where(flat[specks] > HALF, 0, 255)
    return field


def _with_thin_walls(field: np.ndarray) -> np.ndarray:
    """A fold or wall thinner than the scan's blur never gets halfway to tissue. Deepen such dips so that it does."""
    picture, filled = (values.reshape(len(field), -1) for values in (field, erode(dilate(field))))
    dip = cv2.subtract(cv2.subtract(filled, picture), _NOISE_DIP)
    return cv2.addWeighted(picture, 1, dip, -_DIP_GAIN, 0).reshape(field.shape)


def grow_lumen(
    ct: Volume, is_open: np.ndarray, seeds: np.ndarray, pools: list[Pool], threshold_hu: float, *, sub_voxel: bool
) -> Volume:
    """The field of the open space that holds the `seeds`: voxels sampled from it, a cell apart."""
    low, high = seeds.min(axis=0) - _MARGIN_VOXELS, seeds.max(axis=0) + _MARGIN_VOXELS + 1
    is_open = ct.holding(is_open).crop(low, high).values
    reached = np.zeros(is_open.shape, bool)
    reached[tuple((seeds - low).T)] = True
    # Growing by faces cannot cross a wall, and stops within a cell or two where a branch was cut off.
    for _ in range(cell_factors(ct).sum() - 1):
        reached = dilate_ball(reached, 1)
        reached &= is_open
    part = ct.crop(low, high)
    if not sub_voxel:
        return part.holding(reached * np.uint8(255))
    wall_hu = max(WALL_HU, threshold_hu)
    field = ramp(part.values, 2 * wall_hu - AIR_HU, AIR_HU)
    field = _with_thin_walls(field)
    for fluid in pools:
        fluid.add_to(field, low)
    # The blurred edge lies beyond the threshold; another pocket's gas just across a wall is not part of it.
    field *= dilate(reached, np.ceil(1.5 / ct.spacing_mm).astype(int).clip(max=3)) > (is_open > reached)
    return part.holding(field)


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
    measured = ramp(ct.crop(low, low + drawn.values.shape).values, 2 * WALL_HU - AIR_HU, AIR_HU)
    for fluid in pools:
        fluid.add_to(measured, low)
    inside = drawn.values > HALF
    edited = dilate((measured > HALF) != inside)
    np.copyto(measured, drawn.values, where=edited)
    return drawn.holding(measured)
