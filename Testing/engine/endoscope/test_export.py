import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.export import estimate_bytes, export_dataset
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.options.render import RenderOptions
from sim2real_endo.progress import Progress
from sim2real_endo.render import render


def options(out, **changes):
    return RenderOptions(**{"colon": out.parent / "colon", "out": out, "size": 48, "frames": 20, **changes})


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class StopsIn(Progress):
    def __init__(self, stage):
        self.stopping_stage, self.left = stage, -1

    def stage(self, name, total=None, done=0):
        self.left = 3 if self.stopping_stage in name else -1

    def count(self, count=1):
        self.left -= count

    @property
    def stop_requested(self):
        return self.left == 0


@pytest.mark.parametrize("path", ["flight", "scattered"])
def test_the_same_seed_gives_the_same_files_for_any_number_of_workers(tube, tmp_path, path):
    settings = {"scene": "colon-tools", "path": path, "polyps": 5, "normals": True, "size": 96, "frames": 12}
    for name, changes in {"one": {"workers": 1}, "five": {"workers": 5}, "other": {"seed": 1}}.items():
        export_dataset(tube, options(tmp_path / name, **settings, **changes))
    assert files(tmp_path / "one") == files(tmp_path / "five") != files(tmp_path / "other")


@pytest.mark.parametrize("stage", ["Rendering", "brightness", "simcol3d"])
def test_an_interrupted_export_resumes_to_the_same_files(tube, tmp_path, stage):
    settings = {"flow": True, "brightness_filter": True, "layouts": ("c3vd", "simcol3d"), "workers": 1}
    export_dataset(tube, options(tmp_path / "whole", **settings))
    with pytest.raises(Stopped):
        export_dataset(tube, options(tmp_path / "cut", **settings), StopsIn(stage))
    first = tmp_path / "cut/rgb/000000.png"
    written = first.stat().st_mtime_ns
    export_dataset(tube, options(tmp_path / "cut", **settings))
    assert first.stat().st_mtime_ns == written
    assert files(tmp_path / "cut") == files(tmp_path / "whole")


def test_another_colons_unfinished_folder_and_a_finished_one_are_left_alone(tube, tmp_path):
    with pytest.raises(Stopped):
        export_dataset(tube, options(tmp_path / "d"), StopsIn("Rendering"))
    with pytest.raises(UserError, match="--overwrite"):
        export_dataset(replace(tube, vertices_mm=tube.vertices_mm + np.float32(0.1)), options(tmp_path / "d"))
    export_dataset(tube, options(tmp_path / "d"))
    with pytest.raises(UserError, match="--overwrite"):
        export_dataset(tube, options(tmp_path / "d"))


def test_the_paper_preset_marks_the_darkest_and_brightest_tenths(tube, tmp_path):
    export_dataset(tube, options(tmp_path / "d", preset="paper"))
    frames = open_frames(tmp_path / "d")
    order = np.argsort(
        [cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2HSV)[..., 2].mean() for frame in frames.stream(range(20))]
    )
    assert frames.dropped == dict.fromkeys(order[:2], "too dark") | dict.fromkeys(order[-2:], "too bright")


def test_copies_in_other_layouts_and_the_video_hold_the_same_frames(tube, tmp_path):
    chosen = options(tmp_path / "d", frames=6, size=128, layouts=("c3vd", "simcol3d", "paper"), video=True)
    export_dataset(tube, chosen)
    ours = open_frames(chosen.out).read(2)
    for layout in ("c3vd", "simcol3d"):
        theirs = open_frames(chosen.out / layout).read(2)
        near = ours.depth < 99
        np.testing.assert_allclose(theirs.depth[near], ours.depth[near], atol=0.005)
        np.testing.assert_allclose(theirs.pose, ours.pose, atol=1e-4)
    assert len(open_frames(chosen.out / "video.webm")) == 6
    assert 0.4 < sum(map(len, files(chosen.out).values())) / estimate_bytes(chosen) < 1.5


def test_the_manifest_allows_splitting_and_names_no_path(tube, tmp_path):
    export_dataset(tube, options(tmp_path / "Jane Doe" / "d", frames=5))
    text = (tmp_path / "Jane Doe/d/manifest.json").read_text()
    length_mm = tube.centerlines[0].length_mm
    assert "Jane" not in text
    assert json.loads(text)["case_id"] == "tube"
    assert json.loads(text)["distances_mm"] == pytest.approx(np.array([0, 0.5, 1, 0.5, 0]) * length_mm, abs=0.01)


def test_bad_input_is_refused_before_anything_is_written(tube, tmp_path, monkeypatch):
    chosen = options(tmp_path / "d")
    for geometry, cause in [
        (replace(tube, triangles=tube.triangles[:0]), "surface is empty"),
        (replace(tube, triangles=tube.triangles + 9), "surface is damaged"),
        (replace(tube, centerlines=()), "no centerline"),
    ]:
        with pytest.raises(UserError, match=cause):
            export_dataset(geometry, chosen)
    with pytest.raises(UserError, match="colon"):
        render(chosen)
    with pytest.raises(UserError, match="misses the centerline"):
        export_dataset(tube, replace(chosen, stretch_mm=(900, 950)))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50_000))
    with pytest.raises(UserError, match="Make room"):
        export_dataset(tube, chosen)
    assert not chosen.out.exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"colon": None}, "Name the COLON"),
        ({"instrument": "hook"}, "belongs to --scene laparoscopy"),
        ({"path": "scattered", "flow": True}, "no flow"),
        ({"field_of_view": 200}, "at most 160"),
        ({"lens": "c3vd", "field_of_view": 90}, "its own field of view"),
        ({"scene": "laparoscopy", "polyps": 3}, "need a colon"),
    ],
)
def test_options_that_contradict_each_other_are_refused(tmp_path, changes, cause):
    with pytest.raises(UserError, match=cause):
        options(tmp_path, **changes)


def test_laparoscopy_renders_from_the_command_line_without_vtk_or_simpleitk(tmp_path):
    script = (
        "import sys; from sim2real_endo.cli.main import main;"
        "sys.exit(main(sys.argv[1:]) or len({'vtkmodules', 'SimpleITK', 'torch'} & set(sys.modules)))"
    )
    arguments = ["render", "--scene", "laparoscopy", "--frames", "3", "--size", "48", "--out", tmp_path / "d"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert open_frames(tmp_path / "d").read(0).mask.any()
