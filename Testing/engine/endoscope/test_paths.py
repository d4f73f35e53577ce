import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from engine.endoscope.bowels import bent_tube, crossings, distance_mm, two_pieces
from sim2real_endo.endoscope.path_files import write_flight
from sim2real_endo.endoscope.paths import plan_flight
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import Centerline
from sim2real_endo.options.render import SimulationOptions


def plan(geometry, **options):
    return plan_flight(geometry, RayCaster(geometry.vertices_mm, geometry.triangles), SimulationOptions(**options))


def write_curve(path, points, system="LPS"):
    markup = {"type": "Curve", "coordinateSystem": system, "controlPoints": [{"position": p} for p in points.tolist()]}
    path.write_text(json.dumps({"markups": [markup]}))
    return path


@pytest.mark.parametrize(("seed", "radius_mm", "polyps"), [(0, 14, 0), (1, 5.5, 0), (2, 14, 40)])
def test_a_flight_goes_there_and_back_smoothly_and_never_through_the_wall(seed, radius_mm, polyps):
    tube = bent_tube(radius_mm=radius_mm)
    simulator = Simulator(tube, SimulationOptions(frames=601, seed=seed, wobble=3, polyps=polyps, size=16))
    flight, wall = simulator.flight, simulator.wall.caster
    positions = flight.poses[:, :3, 3]
    path = np.concatenate([tube.centerlines[0].points_mm[:1], positions])
    assert not crossings(wall.vertices_mm, wall.triangles, path[:-1], path[1:]).any()
    assert flight.distances_mm[[0, 300, 600]] == pytest.approx([0, tube.centerlines[0].length_mm, 0])
    turns = Rotation.from_matrix(flight.poses[:, :3, :3])
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).max() < 1.5
    assert np.degrees((turns[:-1].inv() * turns[1:]).magnitude()).max() < 10
    assert distance_mm(wall.vertices_mm, wall.triangles, positions).min() > 0.3


def test_without_wobble_the_tip_keeps_to_the_centerline_and_faces_the_cecum(tube):
    flight = plan(tube, frames=50, wobble=0, stretch_mm=(30, 120))
    offset = flight.poses[:, :3, 3] - [300, -200, -1400]
    assert np.abs(np.linalg.norm(offset, axis=1) - 60).max() < 0.2
    assert ((np.cross([0, 0, 1], offset / 60) * flight.poses[:, :3, 2]).sum(axis=1) > 0.98).all()
    assert 30 <= flight.distances_mm.min() < 31 < 115 < flight.distances_mm.max() <= 120


@pytest.mark.parametrize("path", ["flight", "scattered"])
def test_every_pose_is_inside_its_own_piece_and_none_in_the_gap(path):
    colon = two_pieces()
    flight = plan(colon, frames=777, path=path)
    centres = [colon.centerlines[piece].points_mm for piece in flight.pieces]
    positions = flight.poses[:, :3, 3]
    nearest = [line[np.linalg.norm(line - at, axis=1).argmin()] for line, at in zip(centres, positions, strict=True)]
    assert set(flight.pieces) == {0, 1}
    assert not crossings(colon.vertices_mm, colon.triangles, nearest, positions).any()
    np.testing.assert_allclose(np.linalg.det(flight.poses), 1)


@given(st.lists(st.tuples(*[st.floats(-40, 40)] * 3), min_size=1, max_size=25))
def test_steering_never_leaves_the_lumen(tube, pushes):
    caster, tip = RayCaster(tube.vertices_mm, tube.triangles), tube.centerlines[0].points_mm[10]
    for push in pushes:
        tip = caster.move_tip(tip, tip + push)
        x, y, z = tip - [300, -200, -1400]
        assert y > 0
        assert np.hypot(np.hypot(x, y) - 60, z) < 14 - 4 * np.cos(8 * np.arctan2(y, x)) ** 8 + 0.1


def test_steering_is_free_in_the_open_and_slides_along_a_wall():
    tube = bent_tube((0, 0, 0), fold_mm=0)
    caster = RayCaster(tube.vertices_mm, tube.triangles)
    np.testing.assert_allclose(caster.move_tip(np.array([0, 60, 0]), np.array([2, 61, 3])), [2, 61, 3])
    x, _, z = caster.move_tip(np.array([0, 60, 0]), np.array([6, 60, 30]))
    assert (x, z) == pytest.approx((6, 12.5), abs=0.5)


def test_a_recorded_flight_and_a_poses_file_are_flown_as_they_are(tube, tmp_path):
    poses = plan(tube, frames=9).poses
    write_flight(tmp_path / "flight.json", poses)
    np.savetxt(tmp_path / "poses.txt", poses.reshape(-1, 16))
    for name in ("flight.json", "poses.txt"):
        np.testing.assert_allclose(plan(tube, path_file=tmp_path / name).poses, poses, atol=1e-9)


def test_keyframes_are_met_at_their_times(tube, tmp_path):
    keys = plan(tube, frames=30).poses[:3]
    write_flight(tmp_path / "keys.json", keys, [2, 2.5, 4])
    poses = plan(tube, path_file=tmp_path / "keys.json").poses
    assert len(poses) == 61
    np.testing.assert_allclose(poses[[0, 15, 60]], keys, atol=1e-9)


def test_a_curve_is_followed_in_either_coordinate_system(tube, tmp_path):
    points = tube.centerlines[0].points_mm[::3] + np.array([0, 0, 3])
    lps = plan(tube, frames=20, path_file=write_curve(tmp_path / "a.mrk.json", points)).poses
    ras = plan(tube, frames=20, path_file=write_curve(tmp_path / "b.mrk.json", points * [-1, -1, 1], "RAS")).poses
    np.testing.assert_allclose(lps, ras)
    np.testing.assert_allclose(lps[[0, -1], :3, 3], points[[0, -1]])
    assert np.abs(np.hypot(*(lps[:, :2, 3] - [300, -200]).T) - 60).max() < 0.3


def test_paths_outside_the_lumen_are_refused(tube, tmp_path):
    ends, poses = tube.centerlines[0].points_mm[[0, -1]], plan(tube, frames=3).poses
    with pytest.raises(UserError, match=r"curve .* leaves the lumen"):
        plan(tube, path_file=write_curve(tmp_path / "chord.mrk.json", ends))
    with pytest.raises(UserError, match="centerline leaves the lumen"):
        plan(replace(tube, centerlines=(Centerline(ends, np.full(2, 10.0)),)))
    for wrong, times, cause in [
        (poses, [0, 1, 2], "between the keyframes"),
        (poses, [0, 1, 1], "do not rise"),
        (np.linalg.inv(poses), None, "outside the lumen"),
        (poses.swapaxes(1, 2), None, "row by row"),
        (poses * [1, -1, 1, 1], None, "no scale or mirror"),
        (poses[:0], None, "0 poses"),
    ]:
        write_flight(tmp_path / "wrong.json", wrong, times)
        with pytest.raises(UserError, match=cause):
            plan(tube, path_file=tmp_path / "wrong.json")
