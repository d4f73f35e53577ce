"""Depth, poses, masks, normals and flow, read back from the files and checked without our ray caster."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from engine.endoscope.bowels import bent_tube, crossings, distance_mm
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.export import export_dataset
from sim2real_endo.endoscope.handling import Hands
from sim2real_endo.endoscope.lens import lens_from_dict
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.options.render import SCENE_INSTRUMENTS, RenderOptions, SimulationOptions

PLACED = {"width": 640, "height": 480, "fx": 300, "fy": 305, "cx": 315, "cy": 244}
LENSES = {
    "default": {},
    "widest pinhole": {"field_of_view": 160, "border": "none"},
    "fisheye": {"lens": "fisheye", "field_of_view": 160, "border": "round"},
    "c3vd": {"lens": "c3vd", "border": "none"},
    "distorted pinhole": {"calibration": {**PLACED, "k1": -0.2, "k2": 0.04, "p1": 0.002, "p2": -0.003}},
    "distorted fisheye": {"calibration": {**PLACED, "model": "fisheye", "k1": -0.05, "k2": 0.01}},
}


def in_world(pose, points):
    return points @ pose[:3, :3].T + pose[:3, 3]


def moved_back(picture, flow):
    y, x = np.indices(picture.shape[:2], np.float32)
    x, y = np.nan_to_num([x + flow[..., 0], y + flow[..., 1]], nan=-9)
    return cv2.remap(picture.astype(np.float32), x, y, cv2.INTER_LINEAR, borderValue=(np.nan,) * 4)


@pytest.mark.parametrize("name", LENSES)
def test_stored_depth_lies_on_the_first_wall_and_flow_leads_to_the_same_spot(tube, tmp_path, name):
    lens_options = dict(LENSES[name])
    if "calibration" in lens_options:
        (tmp_path / "lens.json").write_text(json.dumps(lens_options["calibration"]))
        lens_options["calibration"] = tmp_path / "lens.json"
    options = RenderOptions(
        colon=".", out=tmp_path / "d", size=96, frames=5, stretch_mm=(50, 54), flow=True, **lens_options
    )
    export_dataset(tube, options)
    frames = open_frames(options.out)
    rays = lens_from_dict(frames.camera).pixel_rays
    first, second = frames.read(0), frames.read(1)
    here, there = (in_world(frame.pose, rays * frame.depth[..., None]) for frame in (first, second))
    points = here[first.depth > 0][::3]
    assert len(points) > 1500
    assert distance_mm(tube.vertices_mm, tube.triangles, points).max() < 0.02
    eye = np.broadcast_to(first.pose[:3, 3], points.shape)
    just_short = points + (eye - points) * 0.05 / np.linalg.norm(eye - points, axis=1, keepdims=True)
    assert crossings(tube.vertices_mm, tube.triangles, eye, just_short).mean() < 0.002

    there[second.depth == 0] = np.nan
    carried = np.linalg.norm(moved_back(there, frames.read_channel(0, "flow")) - here, axis=-1)
    assert np.nanmedian(carried) < 0.03 < 1 < np.nanmedian(np.linalg.norm(there - here, axis=-1))


def test_the_loader_in_the_docs_puts_points_on_the_wall(tube, tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "dataset-format.md").read_text(encoding="utf-8")
    code, names = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
    exec(code, names)
    export_dataset(tube, RenderOptions(colon=".", out=tmp_path, size=48, frames=3))
    points = names["load_points"](tmp_path, 1)
    assert len([line for line in code.splitlines() if line]) <= 10
    assert len(points) > 2000
    assert distance_mm(tube.vertices_mm, tube.triangles, points).max() < 0.02


def test_normals_point_from_the_wall_to_the_tubes_axis():
    simulator = Simulator(bent_tube((0, 0, 0), fold_mm=0), SimulationOptions(size=48, frames=9, border="none"))
    view, pose = simulator.frame(1, normals=True), simulator.flight.poses[1]
    points = in_world(pose, simulator.lens.pixel_rays * view.depth_mm[..., None])
    axis = 60 * points * [1, 1, 0] / np.hypot(points[..., :1], points[..., 1:2])
    agreement = ((view.normals @ pose[:3, :3].T) * (axis - points) / 14).sum(axis=-1)
    assert np.percentile(agreement, 2) > 0.99


def test_looks_and_effects_touch_colour_only(colonoscope):
    settings = {"scene": "colon-tools", "path": "flight", "border": "none"}
    usual = colonoscope(**settings).frame(5, normals=True, flow=True)
    for change in ("wetness", "vessels", "relief", "residue", "noise", "motion_blur", "depth_of_field", "exposure"):
        other = colonoscope(**settings, **{change: 4}).frame(5, normals=True, flow=True)
        assert not np.array_equal(other.rgb, usual.rgb), change
        for label in ("depth_mm", "mask", "normals", "flow_px"):
            np.testing.assert_array_equal(getattr(other, label), getattr(usual, label))


def test_the_mucosa_stays_on_the_wall(colonoscope):
    still = {"wetness": 0, "noise": 0, "motion_blur": 0, "depth_of_field": 0, "border": "none"}
    simulator = colonoscope(size=192, frames=9, stretch_mm=(60, 63), vessels=3, **still)
    first, second = simulator.frame(1, flow=True), simulator.frame(2)
    detail = [
        (grey := np.log1p(view.rgb[..., 1].astype(np.float32))) - cv2.blur(grey, (9, 9)) for view in (first, second)
    ]
    carried = moved_back(detail[1], first.flow_px)
    seen = np.isfinite(carried)
    assert np.corrcoef(detail[0][seen], carried[seen])[0, 1] > 0.85
    assert np.corrcoef(detail[0][seen], detail[1][seen])[0, 1] < 0.6


def test_polyp_masks_are_exactly_what_stands_off_the_wall(tube, colonoscope):
    simulator = colonoscope(polyps=25)
    view, pose = simulator.frame(4), simulator.flight.poses[4]
    points = in_world(pose, simulator.lens.pixel_rays * view.depth_mm[..., None])
    on_polyp, beside = (
        distance_mm(tube.vertices_mm, tube.triangles, points[where])
        for where in (view.polyp_mask, ~view.polyp_mask & (view.depth_mm > 0))
    )
    assert len(on_polyp) > 30
    assert beside.max() < 0.002 < np.percentile(on_polyp, 3)


@pytest.mark.parametrize(
    ("scene", "kind"), [(scene, kind) for scene, kinds in SCENE_INSTRUMENTS.items() for kind in kinds]
)
def test_an_instruments_mask_and_depth_are_exact(colonoscope, laparoscope, scene, kind):
    make = laparoscope if scene == "laparoscopy" else colonoscope
    simulator, without = (make(scene=scene, instrument=kind, empty_share=share) for share in (0, 1))
    for index in range(3):
        view, bare = simulator.frame(index), without.frame(index)
        assert view.mask.any()
        assert not bare.mask.any()
        np.testing.assert_array_equal(view.mask, view.depth_mm < bare.depth_mm)
        hands = Hands(simulator.options, simulator.lens, simulator.wall.caster, index)
        mesh = hands.instruments(simulator.flight.poses[index], index)
        points = (simulator.lens.pixel_rays * view.depth_mm[..., None])[view.mask][::7]
        assert distance_mm(mesh.vertices_mm, mesh.triangles, points).max() < 0.002


def test_flow_follows_moving_instruments(laparoscope):
    simulator = laparoscope(path="flight", size=160, empty_share=0, frames=200)
    lost = lost_without_flow = 0
    for index in range(0, 180, 19):
        first, second = simulator.frame(index, flow=True), simulator.frame(index + 1)
        lost += (moved_back(second.mask, first.flow_px)[first.mask] == 0).sum()
        lost_without_flow += (first.mask & ~second.mask).sum()
    assert lost < 0.2 * lost_without_flow


def test_a_third_of_laparoscopy_is_empty_and_props_are_background(laparoscope):
    simulator, props_seen = laparoscope(), 0
    views = [simulator.frame(index) for index in range(60)]
    for view, pose in zip(views, simulator.flight.poses, strict=True):
        assert (view.depth_mm > 0).mean() > 0.99
        if not view.mask.any():
            props_seen += (
                simulator.wall.caster.look(pose, simulator.lens.pixel_rays).triangle >= simulator.wall.first_added
            ).any()
    assert 19 <= sum(not view.mask.any() for view in views) <= 22
    assert props_seen > 3


def test_seeds_give_widely_different_looks_and_the_paper_preset_one(colonoscope):
    pose = colonoscope().flight.poses[5]
    varied, plain = (
        np.array([colonoscope(seed=seed, preset=preset).render(pose).rgb.mean(axis=(0, 1)) for seed in range(10)])
        for preset in ("realistic", "paper")
    )
    assert np.ptp(varied[:, 2] / varied[:, 0]) > 0.15
    assert np.ptp(varied[:, 0]) > 30
    assert not np.ptp(plain, axis=0).any()
