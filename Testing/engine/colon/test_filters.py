"""Our fast filters against SciPy's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sim2real_endo.colon.chambers import distance_inside
from sim2real_endo.colon.filters import dilate, erode, islands
from sim2real_endo.colon.volume import UPRIGHT, Volume


@st.composite
def masks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    return np.pad(ndimage.uniform_filter(rng.random(rng.integers(2, 14, 3)), 2) > draw(st.floats(0.3, 0.6)), 2)


@given(masks())
def test_box_filters(mask):
    np.testing.assert_array_equal(dilate(mask, (2, 1, 2)), ndimage.maximum_filter(mask, (5, 3, 5)))
    np.testing.assert_array_equal(erode(mask), ndimage.minimum_filter(mask, 3))


@given(masks(), st.integers(1, 30), st.integers(1, 30))
def test_islands(mask, true_below, false_below):
    expected = np.zeros_like(mask)
    for part, limit in ((mask, true_below), (ndimage.binary_fill_holes(mask) & ~mask, false_below)):
        label = ndimage.label(part)[0]
        expected |= part & (np.bincount(label.ravel()) < limit)[label]
    np.testing.assert_array_equal(islands(mask, true_below, false_below), np.flatnonzero(expected))


@given(masks(), st.tuples(*[st.floats(0.5, 3)] * 3))
def test_distance_transform(mask, spacing):
    expected = ndimage.distance_transform_edt(mask, spacing)
    np.testing.assert_allclose(distance_inside(mask, np.array(spacing)), expected, rtol=1e-5)


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_standing_a_volume_upright_moves_no_voxel(order, signs):
    steps = np.diag(np.multiply(signs, [0.7, 1.1, 2.5]))[list(order)]
    volume = Volume(np.arange(60).reshape(3, 4, 5), np.array([5.0, -7, 11]), steps)
    upright = volume.aligned_to(UPRIGHT)
    np.testing.assert_allclose(upright.steps_mm / upright.spacing_mm[:, None], UPRIGHT)
    index = np.argwhere(volume.values >= 0)
    moved = np.round(upright.to_index(volume.to_mm(index))).astype(int)
    np.testing.assert_array_equal(upright.values[tuple(moved.T)], np.arange(60))
