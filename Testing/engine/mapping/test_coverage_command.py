import csv
import json
import shutil

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from sim2real_endo import CoverageOptions, run
from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.lens import lens_from_dict
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.results import SIMULATED, read_coverage


@pytest.fixture(scope="module")
def folder(colon_folder, dataset):
    out = dataset.with_name("coverage")
    run(CoverageOptions(colon=colon_folder, flight=dataset, out=out, max_distance=60))
    return out


def painted(folder):
    wall = vtkCellSizeFilter()(vtkXMLPolyDataReader(file_name=str(folder / "wall.vtp"))())
    return wall, *(vtk_to_numpy(wall.GetCellData().GetArray(name)) for name in ("Area", "seen", "patch"))


def test_the_mesh_the_table_and_the_report_agree(folder):
    report, (_, areas, seen, numbers) = read_coverage(folder), painted(folder)
    assert report["seen_percent"] == pytest.approx(100 * areas @ seen / areas.sum(), abs=0.01)
    assert [patch["area_mm2"] for patch in report["patches"]] == pytest.approx(np.bincount(numbers, areas)[1:], 1e-3)
    rows = list(csv.reader((folder / "patches.csv").read_text("utf-8-sig").splitlines()))[1:]
    assert [int(row[1]) for row in rows] == [round(patch["area_mm2"]) for patch in report["patches"]]
    assert report["notice"] == SIMULATED
    assert "not a patient" in (folder / "report.html").read_text()


def test_what_the_rendered_frames_show_is_painted_as_seen(folder, dataset):
    wall, _, seen, _ = painted(folder)
    triangles = vtk_to_numpy(wall.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    caster, shown = RayCaster(vtk_to_numpy(wall.GetPoints().GetData()), triangles), np.zeros(len(seen), bool)
    with open_frames(dataset) as frames:
        rays = lens_from_dict(frames.camera).pixel_rays
        for frame in frames.stream(range(0, 40, 4)):
            near = (frame.depth > 0) & (frame.depth * np.linalg.norm(rays, axis=-1) < 58)
            shown[caster.look(frame.pose, rays).triangle[near]] = True
    # A pixel may catch the corner of a triangle whose centre is hidden.
    assert seen[shown].mean() > 0.9
    assert shown[seen > 0].mean() > 0.85


def test_every_patch_can_be_seen_from_its_viewpoint(folder, colon_folder):
    colon, patches = load_geometry(colon_folder), read_coverage(folder)["patches"]
    eyes, points = (np.array([patch[name] for patch in patches]) for name in ("viewpoint_mm", "point_mm"))
    caster = RayCaster(colon.vertices_mm, colon.triangles)
    assert caster.in_lumen(eyes).all()
    assert caster.cast(eyes, points - eyes).distance == pytest.approx(1, abs=0.01)


def test_a_dataset_and_the_options_that_rendered_it_give_the_same_share(folder, colon_folder, tmp_path):
    flight = {"frames": 40, "stretch_mm": (200, 230), "seed": 7, "lens": "fisheye", "border": "octagon"}
    result = run(CoverageOptions(colon=colon_folder, out=tmp_path / "out", max_distance=60, **flight))
    assert result["seen_percent"] == pytest.approx(read_coverage(folder)["seen_percent"], abs=0.005)


def test_a_flight_through_another_colon_is_refused(colon_folder, dataset, tmp_path):
    moved = shutil.copytree(dataset, tmp_path / "moved")
    np.savetxt(moved / "poses.txt", np.loadtxt(dataset / "poses.txt") + 500 * (np.arange(16) == 3))
    with pytest.raises(UserError, match="outside this colon"):
        run(CoverageOptions(colon=colon_folder, flight=moved, out=tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_a_lens_that_a_dataset_would_override_is_refused(colon_folder, dataset, tmp_path):
    with pytest.raises(UserError, match="--field-of-view"):
        run(CoverageOptions(colon=colon_folder, flight=dataset, field_of_view=90, out=tmp_path / "out"))


def test_an_earlier_result_is_kept(folder, colon_folder):
    before = json.loads((folder / "coverage.json").read_text())
    with pytest.raises(UserError, match="--overwrite"):
        run(CoverageOptions(colon=colon_folder, out=folder))
    assert read_coverage(folder) == before
