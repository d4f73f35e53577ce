import os
import subprocess
import sys
from pathlib import Path

from engine.learning.toy_data import write_real_frames
from sim2real_endo.storage import read_json

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "paper_tables.py"
TINY = ["--preset", "quick", "--encoder", "small", "--size", "48", "--frames", "20", "--device", "cpu"]


def tables(data, out, *words):
    command = [sys.executable, SCRIPT, data, "--out", out, *TINY, *words]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | {"OMP_NUM_THREADS": "1"})


def test_a_table_holds_the_reports_means_and_reuses_finished_runs(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for seed, split in enumerate(("train", "validation")):
        write_real_frames(data / "instruments" / "toy" / split, 8, seed=seed, labels="masks")
    words = ["--tables", "instruments", "--methods", "teacher-student", "real-labels", "--seeds", "0"]
    first = tables(data, out, "--steps", "2", *words)
    assert first.returncode == 0, first.stderr
    model = out / "runs" / "instruments-real-labels-0" / "model.safetensors"
    written = model.stat().st_mtime_ns

    assert tables(data, out, "--steps", "2", *words, "1").returncode == 0
    assert model.stat().st_mtime_ns == written
    reports = [read_json(path) for path in out.glob("reports/*/scores.json")]
    (dice,) = (one["methods"]["Real labels"]["scores"]["dice"] for one in reports if len(one["models"]) == 4)
    row = f"| Real labels | {dice['mean']:.3f} ± {dice['spread_of_runs']:.3f} |"
    assert row in (out / "tables.md").read_text(encoding="utf-8")

    assert "was made with another --steps" in tables(data, out, "--steps", "3", *words).stderr


def test_missing_data_is_named_before_any_work(tmp_path):
    assert "has no ct/supine.nrrd. Give --ct" in tables(tmp_path, tmp_path / "out").stderr
    assert not (tmp_path / "out").exists()
