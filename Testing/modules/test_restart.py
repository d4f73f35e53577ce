"""Training outlives Slicer, and the next Slicer finds it."""

from contextlib import closing
from pathlib import Path

import pytest

from sim2real_endo.jobs.job import Job
from slicer_host.launch import REAL_SLICER, RunningSlicer

INSIDE = Path(__file__).with_name("window_training.py")


@pytest.mark.skipif(bool(REAL_SLICER), reason="under --testing, Slicer keeps no settings between sessions")
def test_a_run_is_found_stopped_and_resumed_after_a_restart(screen, tmp_path):
    try:
        with closing(RunningSlicer(tmp_path, screen, window=True)) as first:
            run = first.call(INSIDE, "start_a_long_run", folder=tmp_path)
        (tmp_path / "quit").unlink()
        assert Job(run).status().state == "running"
        with closing(RunningSlicer(tmp_path, screen, window=True)) as second:
            second.call(INSIDE, "stop_and_resume_the_run", run=run)
    finally:
        for status in tmp_path.glob("results/Runs/*/status.json"):
            Job(status.parent).kill()
