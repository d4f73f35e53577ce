import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real_endo.errors import UserError
from sim2real_endo.mapping import fusion
from sim2real_endo.mapping.surface import frame_surface
from sim2real_endo.mapping.views import Pinhole, View

CAMERA = Pinhole(96, 96, 40.0, 47.5, 47.5)
CENTRE, RADIUS = np.array([-1500.0, 20, 900]), 15.0


def inside_a_ball(index, pose):
    """Its upper half is red and its lower half blue."""
    rays, eye = np.moveaxis(CAMERA.rays, 0, -1) @ pose[:3, :3].T, pose[:3, 3] - CENTRE
    a, b = (rays**2).sum(axis=-1), rays @ eye
    depth = (np.sqrt(b**2 - a * (eye @ eye - RADIUS**2)) - b) / a
    rgb = np.where((eye[2] + rays[..., 2] * depth > 0)[..., None], (200, 0, 0), (0, 0, 200))
    return View(index, CAMERA, rgb.astype(np.uint8), depth.astype(np.float32))


def fused_ball():
    rng, volume = np.random.default_rng(0), fusion.Volume(0.7, 1.25, 100, CENTRE + 3)
    for index in range(40):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(rng.normal(size=4)).as_matrix(), CENTRE + rng.uniform(-5, 5, 3)
        volume.add(volume.measure(inside_a_ball(index, pose), pose))
    return volume.surface()


def test_views_inside_a_ball_fuse_into_that_ball_closed_coloured_and_facing_in():
    surface = fused_ball()
    points = surface.vertices - CENTRE
    assert np.abs(np.linalg.norm(points, axis=1) - RADIUS).max() < 0.05
    assert np.linalg.det(points[surface.triangles]).sum() / 6 == pytest.approx(-4 / 3 * np.pi * RADIUS**3, rel=0.005)
    assert len(points) - len(surface.triangles) / 2 == 2  # Euler's formula for a sphere.
    assert (surface.colours[points[:, 2] > 2] == (200, 0, 0)).all()
    assert (surface.colours[points[:, 2] < -2] == (0, 0, 200)).all()


def test_too_many_voxels_are_refused(monkeypatch):
    monkeypatch.setattr(fusion, "MAX_VOXELS", 10_000)
    with pytest.raises(UserError, match="--detail"):
        fused_ball()


def test_a_frames_surface_is_torn_at_a_jump_and_where_there_is_no_depth():
    depth = np.full((96, 96), 30, np.float32)
    depth[:, 40:], depth[:10] = 10, 0
    surface = frame_surface(View(0, CAMERA, np.zeros((96, 96, 3), np.uint8), depth), np.eye(4))
    assert not np.ptp(surface.vertices[surface.triangles, 2], axis=1).any()
    assert len(surface.triangles) == 2 * 85 * 94
