"""Large frames come from a lattice of rays and a coarser canvas. They must be what a ray for every pixel gives."""

import cv2
import numpy as np
import pytest

from engine.endoscope.bowels import distance_mm
from sim2real_endo.endoscope import lattice


@pytest.fixture
def pixel_by_pixel(monkeypatch):
    def remake(simulator):
        with monkeypatch.context() as patch:
            patch.setattr(lattice, "USUAL_PX", 10_000)
            return simulator.with_options(simulator.options)

    return remake


@pytest.mark.parametrize(
    "lens",
    [
        {"size": 770, "height": 701},
        {"size": 250, "height": 560},
        {"size": 400, "field_of_view": 145, "border": "none"},
        {"size": 451, "lens": "fisheye", "field_of_view": 160, "border": "none"},
    ],
)
def test_labels_are_those_of_a_ray_for_every_pixel(colonoscope, pixel_by_pixel, lens):
    simulator = colonoscope(scene="colon-tools", instrument="snare", empty_share=0, polyps=25, **lens)
    view, exact = (one.frame(4, normals=True) for one in (simulator, pixel_by_pixel(simulator)))
    assert view.mask.any()
    assert view.polyp_mask.any()
    for label in ("mask", "polyp_mask", "normals"):
        np.testing.assert_array_equal(getattr(view, label), getattr(exact, label))
    errors_mm = np.abs(view.depth_mm - exact.depth_mm).ravel()
    assert 0 < errors_mm.max() < 0.02
    worst, pose, wall = np.argsort(errors_mm)[-2000:], simulator.flight.poses[4], simulator.wall.caster
    stored = (simulator.lens.pixel_rays * view.depth_mm.round(2)[..., None]).reshape(-1, 3)[worst]
    assert distance_mm(wall.vertices_mm, wall.triangles, stored @ pose[:3, :3].T + pose[:3, 3]).max() < 0.02


def test_colour_is_that_of_shading_every_pixel(colonoscope, pixel_by_pixel):
    simulator = colonoscope(size=640, height=480, scene="colon-tools", empty_share=0)
    rgb, exact = (one.frame(4).rgb for one in (simulator, pixel_by_pixel(simulator)))
    shifted = [cv2.PSNR(np.roll(rgb, step, axis), exact) for step in (-1, 1) for axis in (0, 1)]
    assert cv2.PSNR(rgb, exact) > max(35, *shifted)
    assert not rgb[~simulator.area].any()


def test_an_abdomens_thin_things_get_a_ray_for_every_pixel(laparoscope, pixel_by_pixel):
    simulator = laparoscope(size=400, empty_share=0)
    view, exact = (one.frame(1) for one in (simulator, pixel_by_pixel(simulator)))
    np.testing.assert_array_equal(view.depth_mm, exact.depth_mm)
    assert cv2.PSNR(view.rgb, exact.rgb) > 28
