"""The package as users get it: built, installed somewhere else, and run through its command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from sim2real_endo import DemoOptions, UserError, own_files, run
from sim2real_endo.demo.run import plan_steps

PROJECT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", target, PROJECT], check=True)
    return target


def test_the_wheel_holds_every_file_of_the_engine(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(installed / "sim2real_endo") == files(PROJECT / "Sim2RealEndo" / "sim2real_endo")


def test_the_installed_command_runs_the_demo_with_no_download(installed, tmp_path):
    offline = {"PYTHONPATH": str(installed), "HF_HOME": str(tmp_path / "cache"), "SIM2REAL_ENDO_YES": ""}
    command = [installed / "bin" / "sim2real-endo", "demo", "--out", "my démo", "--effort", "0.01"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | offline, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    out = tmp_path / "my démo"
    page = (out / "index.html").read_text()
    assert page.count("<img") == 5 and "second simulated look" in page and str(tmp_path) not in page
    for task in ("translation", "depth", "instruments"):
        assert json.loads((out / f"{task}-run/status.json").read_text())["state"] == "finished"
    depth = cv2.imread(str(out / "depth-predictions/depth/000000.png"), cv2.IMREAD_UNCHANGED)
    assert depth.dtype == "uint16" and depth.shape == (192, 192) and depth[96, 96] > 0
    with pytest.raises(UserError, match="--overwrite"):
        run(DemoOptions(out=out, effort=0.01))
    kinds = {"colon": own_files.COLON, "translated": own_files.DATASET, "depth-predictions": own_files.PREDICTIONS}
    for name, pattern in (kinds | dict.fromkeys(("translation-run", "instruments-run"), own_files.JOB)).items():
        assert set(own_files.files_in(out / name)) == own_files.own_files(out / name, pattern), "it would be left stale"


def test_a_users_scan_and_frames_replace_the_phantom_and_the_stand_in(tmp_path):
    steps = {step.out.name: step for step in plan_steps(DemoOptions(out=tmp_path, ct="/ct", real="/video")).values()}
    assert not {"phantom", "stand-in"} & set(steps)
    assert (steps["colon"].input, steps["depth-predictions"].input) == (Path("/ct"), Path("/video"))
