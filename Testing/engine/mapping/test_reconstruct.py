import json
import shutil

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOPLY import vtkPLYReader

from engine.mapping.clips import distances_mm, drift_mm, write_flawed_depth
from sim2real_endo import ReconstructOptions, run
from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.images import read_rgb, write_image
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.lens import lens_from_dict
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.results import read_reconstruction

OUT = (20, 39)


@pytest.fixture(scope="module")
def colon(colon_folder):
    return load_geometry(colon_folder)


@pytest.fixture(scope="module")
def truth(dataset):
    return np.loadtxt(dataset / "poses.txt").reshape(-1, 4, 4)


@pytest.fixture(scope="module")
def flawed(dataset):
    return write_flawed_depth(dataset, dataset.with_name("flawed"))


@pytest.fixture
def reconstruct(tmp_path):
    def call(input, **options):
        run(ReconstructOptions(input=input, out=tmp_path / "out", **options))
        report = read_reconstruction(tmp_path / "out")
        for piece in report["pieces"]:
            mesh = vtkPLYReader(file_name=str(tmp_path / "out" / piece["surface"]))()
            piece["points"] = vtk_to_numpy(mesh.GetPoints().GetData())
            piece["colours"] = vtk_to_numpy(mesh.GetPointData().GetArray("RGB"))
            piece["poses"] = np.loadtxt(tmp_path / "out" / piece["track"]).reshape(-1, 4, 4)
        return report

    return call


def as_a_users_frames(dataset, folder, order):
    """Plain pictures with no lens or poses, and their depth. None in `order` is a frame that shows nothing."""
    (folder / "frames").mkdir()
    with open_frames(dataset) as source:
        frames = [source.read(index or 0) for index in order]
    for place, (index, frame) in enumerate(zip(order, frames, strict=True)):
        rgb = frame.lens.blank(np.full_like(frame.rgb, (190, 90, 70))) if index is None else frame.rgb
        write_image(folder / "frames" / f"{place}.png", rgb)
    return write_flawed_depth(folder / "frames", folder / "depth", lambda frame: frames[frame.index].depth)


def calibration_of(dataset, path, **changes):
    path.write_text(json.dumps(json.loads((dataset / "manifest.json").read_text())["camera"] | changes))
    return path


def test_true_depth_and_poses_fuse_onto_the_ct_surface(reconstruct, dataset, colon, truth):
    report = reconstruct(dataset)
    (piece,) = report["pieces"]
    assert (report["unit"], report["poses"], report["notes"]) == ("mm", "given", [])
    assert piece["poses"] == pytest.approx(truth)
    assert np.percentile(distances_mm(piece["points"], colon), 95) < 0.3
    with open_frames(dataset) as frames:
        frame, rays = frames.read(10), lens_from_dict(frames.camera).pixel_rays
    shown = (rays * frame.depth[..., None])[frame.depth > 0] @ frame.pose[:3, :3].T + frame.pose[:3, 3]
    assert np.percentile(KDTree(piece["points"]).query(shown[::20])[0], 85) < piece["voxel"]


def test_one_frame_lies_on_the_wall_in_its_own_colours(reconstruct, dataset, colon, truth):
    (piece,) = reconstruct(dataset, frame=5)["pieces"]
    assert np.percentile(distances_mm(piece["points"], colon), 95) < 0.05
    lens = lens_from_dict(json.loads((dataset / "manifest.json").read_text())["camera"])
    x, y = lens.project((piece["points"] - truth[5, :3, 3]) @ truth[5, :3, :3]).round().astype(int).T
    assert np.abs(read_rgb(dataset / "rgb" / "000005.png")[y, x] - piece["colours"].astype(int)).mean() < 3


def test_true_depth_gives_the_track_in_millimetres(reconstruct, dataset, truth):
    report = reconstruct(dataset, estimate_poses=True, frame_range=OUT)
    (piece,) = report["pieces"]
    assert (report["unit"], report["poses"], piece["frames"]) == ("mm", "estimated", list(range(20, 40)))
    assert drift_mm(piece["poses"], truth[20:], fit_scale=False).max() < 0.6


def test_depth_whose_scale_wanders_gives_a_true_track_without_a_unit(reconstruct, flawed, truth):
    report = reconstruct(flawed, estimate_poses=True, frame_range=OUT)
    (piece,) = report["pieces"]
    assert drift_mm(piece["poses"], truth[20:]).max() < 0.03 * 30
    assert report["unit"] is None
    assert "without a unit" in report["summary"] and "no-unit" in piece["surface"]
    assert piece["median_distance"] == pytest.approx(1)


def test_given_poses_put_relative_depth_into_millimetres(reconstruct, dataset, flawed, colon):
    report = reconstruct(dataset, depth=flawed, frame_range=OUT)
    assert (report["unit"], report["poses"], report["depth"]) == ("mm", "given", "predicted")
    assert np.median(distances_mm(report["pieces"][0]["points"], colon)) < 0.7


def test_a_blind_frame_is_passed_over_and_a_blind_stretch_starts_a_new_piece(reconstruct, dataset, truth, tmp_path):
    order = [*range(20, 24), None, *range(25, 28), *[None] * 8, *range(5, 12)]
    depth = as_a_users_frames(dataset, tmp_path, order)
    report = reconstruct(depth, calibration=calibration_of(dataset, tmp_path / "lens.json"))
    first, second = report["pieces"]
    assert (first["frames"], second["frames"]) == ([0, 1, 2, 3, 5, 6, 7], list(range(16, 23)))
    assert (first["tracking_lost"], second["tracking_lost"]) == (True, False)
    assert "lost after frame 7." in " ".join(report["notes"]) and "9 of 23 frames" in " ".join(report["notes"])
    assert drift_mm(second["poses"], truth[5:12]).max() < 0.5


def test_a_cut_to_another_place_is_not_bridged(reconstruct, dataset, tmp_path):
    depth = as_a_users_frames(dataset, tmp_path, [0, 1, 2, 3, 20, 21, 22, 23])
    report = reconstruct(depth)
    assert [piece["frames"] for piece in report["pieces"]] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_still_camera_stays_still_and_a_missing_calibration_is_said(reconstruct, dataset, tmp_path):
    report = reconstruct(as_a_users_frames(dataset, tmp_path, [3] * 5))
    assert report["pieces"][0]["track_length"] < 0.01
    assert report["assumed_lens"] == "120-degree fisheye"
    assert any("no calibration" in note for note in report["notes"])


def test_a_damaged_depth_map_is_skipped(reconstruct, flawed, tmp_path):
    damaged = shutil.copytree(flawed, tmp_path / "damaged")
    (damaged / "depth" / "000022.png").write_bytes(b"\x89PNG")
    cv2.imwrite(str(damaged / "depth" / "000024.png"), np.zeros((256, 256), np.uint16))
    (piece,) = reconstruct(damaged, estimate_poses=True, frame_range=(20, 26))["pieces"]
    assert piece["frames"] == [20, 21, 23, 25, 26]


def test_bad_input_is_refused_by_name_and_leaves_nothing(reconstruct, dataset, tmp_path):
    blind = as_a_users_frames(dataset, tmp_path, [None] * 4)
    np.savetxt(tmp_path / "poses.txt", np.loadtxt(dataset / "poses.txt")[:7])
    wide = calibration_of(dataset, tmp_path / "wide.json", width=400)
    for input, options, message in (
        (tmp_path / "frames", {}, "has no depth. Run `predict`"),
        (blind, {}, "could not be followed"),
        (dataset, {"frame": 40}, "frames 0 to 39"),
        (dataset, {"depth": blind}, "made from"),
        (dataset, {"poses": tmp_path / "poses.txt"}, "7 poses for 40 frames"),
        (dataset, {"calibration": wide}, "another shape"),
        (blind, {"crop": (0, 0, 99, 99)}, "--crop"),
    ):
        with pytest.raises(UserError, match=message):
            reconstruct(input, **options)
        assert not (tmp_path / "out").exists()
