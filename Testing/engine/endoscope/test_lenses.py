import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sim2real_endo.endoscope.border import picture_area
from sim2real_endo.endoscope.calibration import lens_for
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.endoscope.path_files import read_flight, write_flight
from sim2real_endo.endoscope.vectors import transform
from sim2real_endo.options.render import SimulationOptions

RANGES = {
    "pinhole": {"k1": 0.3, "k2": 0.05, "p1": 0.004, "p2": 0.004, "k3": 0.01, "k4": 0.05, "k5": 0.01, "k6": 0.002},
    "fisheye": {"k1": 0.1, "k2": 0.03, "k3": 0.005, "k4": 0.001},
    "scaramuzza": {"k2": 0.6, "k3": 0.2, "k4": 0.1, "skew_x": 0.01, "skew_y": 0.01},
}
STILL = np.zeros(3)


@st.composite
def lenses(draw, models=tuple(RANGES)):
    model, width = draw(st.sampled_from(models)), draw(st.integers(32, 2000))
    height, fx = round(width * draw(st.floats(0.5, 1.3))), width * draw(st.floats(0.5, 1.5))
    centre = [side * draw(st.floats(0.45, 0.55)) for side in (width, height)]
    terms = {name: draw(st.floats(-reach, reach)) for name, reach in RANGES[model].items()}
    return Lens(model, width, height, fx, fx * draw(st.floats(0.9, 1.1)), *centre, terms)


def some_pixels(lens):
    return np.random.default_rng(0).uniform(0, 1, (200, 2)) * [lens.width - 1, lens.height - 1]


@given(lenses())
def test_a_pixels_ray_projects_back_onto_it(lens):
    pixels = some_pixels(lens)
    rays = lens.rays(pixels)
    seen = np.isfinite(rays[:, 0])
    assert seen.mean() > 0.3
    assert np.abs(lens.project(rays[seen] * 37.5) - pixels[seen]).max() < 1e-3


@given(lenses(("pinhole", "fisheye")))
def test_rays_agree_with_opencvs_projection(lens):
    pixels = some_pixels(lens)
    rays = lens.rays(pixels)
    seen = np.isfinite(rays[:, 0])
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    project = cv2.projectPoints if lens.model == "pinhole" else cv2.fisheye.projectPoints
    theirs = project(rays[seen][:, None], STILL, STILL, matrix, np.array(list(lens.terms.values())))[0]
    assert np.abs(theirs[:, 0] - pixels[seen]).max() < 0.01


@given(lenses(), st.integers(16, 500), st.integers(16, 500))
def test_a_stored_and_resized_lens_sees_the_same_through_the_same_spot(lens, width, height):
    pixels = some_pixels(lens)
    moved = (pixels + 0.5) * [width / lens.width, height / lens.height] - 0.5
    other = lens_from_dict(lens.to_dict()).resized(width, height)
    np.testing.assert_allclose(other.rays(moved), lens.rays(pixels), atol=1e-5)


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3), st.lists(st.floats(-2000, 2000), min_size=3, max_size=3))
def test_a_pose_survives_its_file_and_carries_points_there_and_back(tmp_path_factory, turn, shift):
    pose, path = np.eye(4), tmp_path_factory.mktemp("flight") / "flight.json"
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    write_flight(path, pose[None])
    (read,), times = read_flight(path)
    points = np.random.default_rng(0).normal(0, 50, (5, 3))
    assert times is None
    np.testing.assert_allclose(transform(np.linalg.inv(pose), transform(read, points)), points, atol=1e-8)


def test_c3vd_follows_its_published_formula():
    lens = lens_for(SimulationOptions(lens="c3vd", size=1350))
    pixels = some_pixels(lens)
    u, v = np.linalg.solve([[0.99998688, 0.00288274], [-0.00296317, 1]], (pixels - [678.5448, 542.9759]).T)
    r = np.hypot(u, v)
    z = 769.2436 - 8.127706e-4 * r**2 + 6.256742e-7 * r**3 - 1.196622e-9 * r**4
    within = np.degrees(np.arctan2(r, z)) < 81.9
    assert (lens.width, lens.height) == (1350, 1080)
    np.testing.assert_allclose(lens.rays(pixels)[within], np.column_stack([u / z, v / z, z / z])[within], atol=1e-5)


def test_the_default_is_the_papers_pinhole():
    lens = lens_for(SimulationOptions())
    assert (lens.model, lens.cx, lens.fx) == ("pinhole", 127.5, pytest.approx(73.9, abs=0.01))


def test_what_lies_behind_the_camera_has_no_pixel():
    assert np.isnan(lens_for(SimulationOptions()).project(np.array([[1.0, 0, -5], [0, 0, -5]]))).all()


@pytest.mark.parametrize(("border", "share"), [("none", 1), ("round", np.pi / 4), ("octagon", 1 - 2 * 0.2**2)])
def test_borders_leave_their_share_of_a_square(border, share):
    assert picture_area(lens_for(SimulationOptions()), border).mean() == pytest.approx(share, abs=0.005)
