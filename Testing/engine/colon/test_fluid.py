"""A half-filled tube pressed against things as bright as its fluid."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage


def scene(fluid_hu, noise_hu):
    """The CT in 0.8 mm voxels with gravity along +y, the true lumen, and what must stay out of it."""
    z, y, x = np.indices((150, 140, 140), np.float32) * 0.8
    from_axis = np.hypot(x - 56, y - 50 - (z - 60) * 0.3)
    lumen = (from_axis < 18) & (np.abs(z - 60) < 50)
    hu = np.where(lumen, np.where(y > 64, fluid_hu, -1000), 30).astype(np.float32)
    # Behind 2 mm of wall: bone under the pool, and tagged bowel both beside the pool and under the dry end.
    bone = (from_axis > 20) & (from_axis < 30) & (y > 72) & (np.abs(x - 56) < 8)
    bowel = (from_axis > 20) & (from_axis < 34) & (((x > 68) & (y > 58) & (z > 60)) | ((z < 36) & (y > 52)))
    hu[bowel] = fluid_hu
    hu[bone] = np.where(ndimage.binary_erosion(bone, iterations=2), 300, 1100)[bone]
    hu = ndimage.gaussian_filter(hu, 0.7) + np.random.default_rng(0).normal(0, noise_hu, hu.shape)
    return hu.astype(np.int16), lumen, bone | bowel


@pytest.mark.parametrize(
    ("fluid_hu", "noise_hu", "turn"),
    [(700, 15, lambda a: a), (280, 40, lambda a: a[:, ::-1]), (1400, 30, lambda a: a.transpose(0, 2, 1))],
    ids=["supine", "faint, prone", "dense, on a side"],
)
def test_fluid_is_lumen_and_its_bright_neighbours_are_not(run, save, fluid_hu, noise_hu, turn):
    hu, lumen, neighbours = map(turn, scene(fluid_hu, noise_hu))
    path = save(hu, voxel_mm=0.8)
    found = run(path, insist=True).mask_on(sitk.ReadImage(path))
    # The level is over 2,000 voxels; a few may stay where the pool thins to a film.
    assert (ndimage.binary_erosion(lumen, iterations=2) & ~found).sum() < 10
    assert (found & neighbours).sum() * 0.8**3 < 50
    assert 2 * (found & lumen).sum() / (found.sum() + lumen.sum()) > 0.98


def test_fluid_can_be_left_out(run, save):
    hu, lumen, _ = scene(700, 15)
    path = save(hu, voxel_mm=0.8)
    found = run(path, insist=True, tagged_fluid=False).mask_on(sitk.ReadImage(path))
    assert found[lumen & (hu < -900)].all() and not found[hu > 300].any()
