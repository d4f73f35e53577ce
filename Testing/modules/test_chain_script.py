"""From a CT to predictions in the scene, with no main window."""

import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from sim2real_endo.datasets.sources import open_frames
from slicer_host.launch import slicer_command


def test_the_whole_job_runs_from_a_script(screen, chain_data, tmp_path):
    script = ["--no-main-window", "--python-script", Path(__file__).with_name("chain_script.py"), "--"]
    command = slicer_command(*script, *(chain_data[name] for name in ("ct", "colonoscopy", "video", "laparoscopy")))
    done = subprocess.run(command, env=screen, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr

    def stored(name):
        return cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)

    shown, video = np.load(tmp_path / "shown.npz"), open_frames(chain_data["video"])
    assert np.array_equal(shown["frame"], video.read(len(video) - 1).rgb)
    depth = stored(f"depth-predictions/depth/{len(video) - 1:06d}.png")
    assert np.ptp(depth[depth > 0]) > 0 and np.allclose(shown["depth"] / shown["depth"].max(), depth / depth.max())

    name = f"mask/{shown['index']:06d}.png"
    predicted, true = stored(f"mask-predictions/{name}") > 0, stored(f"tools/{name}") > 0
    dice = 2 * (predicted & true).sum() / (predicted.sum() + true.sum())
    assert np.array_equal(shown["mask"], predicted) and dice > 0
    assert json.loads((tmp_path / "errors.json").read_text())[str(shown["index"])] == pytest.approx(1 - dice)
