"""Paths through label maps whose shape is known in closed form."""

import json
import shutil

import numpy as np
import pytest
from scipy import ndimage

from sim2real_endo.colon.store import load_geometry
from sim2real_endo.errors import UserError


def tubes(shape, *parts):
    """A mask of 1 mm voxels round straight lines, given as (start, end, radius) in x, y, z."""
    z, y, x = np.indices(shape, np.float32)
    points, mask = np.stack([x, y, z], axis=-1), np.zeros(shape, bool)
    for start, end, radius in parts:
        along = np.subtract(end, start, dtype=np.float32)
        share = np.clip((points - np.float32(start)) @ along / max(along @ along, 1e-6), 0, 1)
        mask |= np.linalg.norm(points - np.float32(start) - share[..., None] * along, axis=-1) <= radius
    return mask


@pytest.fixture(scope="module")
def straight():
    return tubes((170, 50, 60), ((20, 25, 20), (40, 25, 150), 12))


def test_a_straight_tube_has_its_length_radius_and_volume(run, save, straight):
    colon = run(save(straight), labelmap=True)
    (line,) = load_geometry(colon.folder).centerlines
    np.testing.assert_allclose(line.points_mm[[0, -1]], [(20, 25, 20), (40, 25, 150)], atol=2.5)
    np.testing.assert_allclose(line.radius_mm[5:-5], 12, atol=1)
    assert colon.report["volume_ml"] == pytest.approx(np.pi * 144 * (np.hypot(20, 130) + 16) / 1000, rel=0.02)
    np.testing.assert_allclose(np.linalg.norm(np.diff(colon.curves[0], axis=0), axis=1), 5, atol=0.3)


def test_given_ends_are_used_as_given(run, save, straight):
    path = save(straight)
    start, end = (36, 26, 120), (24, 25, 50)
    np.testing.assert_allclose(run(path, labelmap=True, start_mm=start, end_mm=end).curves[0][[0, -1]], [start, end])
    assert run(path, labelmap=True, end_mm=end).curves[0][0, 2] > 145
    with pytest.raises(UserError, match="LPS"):
        run(path, labelmap=True, start_mm=(-36, -26, 120))


@pytest.mark.parametrize(("hole_mm", "bend_mm"), [(3, 12), (5, 3.5)])
def test_a_hole_between_touching_loops_is_no_short_cut(run, save, hole_mm, bend_mm):
    """In the second case the true way round is narrower than the hole."""
    mask = tubes(
        (250, 40, 70),
        ((20, 20, 20), (20, 20, 200), 12),
        ((20, 20, 200), (33, 20, 230), bend_mm),
        ((33, 20, 230), (46, 20, 200), bend_mm),
        ((46, 20, 200), (46, 20, 40), 12),
        ((20, 20, 70), (46, 20, 70), hole_mm),
    )
    (line,) = load_geometry(run(save(mask), labelmap=True).folder).centerlines
    assert line.points_mm[:, 2].max() > 215 and line.length_mm > 370
    assert line.points_mm[0, 2] < 25 and line.points_mm[-1, 2] < 45
    clearance = ndimage.map_coordinates(ndimage.distance_transform_edt(mask), line.points_mm[:, ::-1].T, order=1)
    assert clearance.min() > 0.6 * bend_mm


def test_a_lumen_that_dips_in_the_middle_is_traced_from_end_to_end(run, save):
    mask = tubes((130, 40, 160), ((20, 20, 110), (80, 20, 20), 10), ((80, 20, 20), (140, 20, 110), 10))
    assert run(save(mask), labelmap=True).curves[0][[0, -1], 2].min() > 100


def test_a_crumb_is_refused(run, save):
    with pytest.raises(UserError, match="too small"):
        run(save(tubes((20, 20, 20), ((10, 10, 10), (10, 10, 10), 1))), labelmap=True)


def test_an_edited_curve_is_honoured_and_a_broken_one_named(colon, tmp_path):
    folder = shutil.copytree(colon.folder, tmp_path / "edited")
    part = colon.curves[0][20:60:2]
    points = [{"position": point} for point in (part * [-1, -1, 1]).tolist()]
    points += [points[-1], {"position": [0, 0, 0], "positionStatus": "undefined"}]
    curve = folder / "centerline.mrk.json"
    curve.write_text(json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]}), "utf-8-sig")
    (line,) = load_geometry(folder).centerlines
    np.testing.assert_allclose(line.points_mm[[0, -1]], part[[0, -1]], atol=1e-6)
    assert line.radius_mm.min() > 5
    for markups, message in (([{"controlPoints": []}], "two placed points"), ([3], "not a markups curve")):
        curve.write_text(json.dumps({"markups": markups}))
        with pytest.raises(UserError, match=message):
            load_geometry(folder)
