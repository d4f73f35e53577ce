import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from sim2real_endo import Job, RenderOptions, SegmentOptions, TrainOptions, UserError, resume, run
from sim2real_endo.cli.main import main
from sim2real_endo.jobs.claim import create_job
from sim2real_endo.jobs.recorder import Recorder
from sim2real_endo.jobs.status import Status
from sim2real_endo.progress import SILENT, Progress


def long_render(out, frames=20_000):
    return RenderOptions(scene="laparoscopy", size=32, frames=frames, out=out, workers=1)


def under_way(job):
    deadline = time.monotonic() + 120
    while not ((status := job.status()).total and status.total > 100 and status.done):
        assert status.active and time.monotonic() < deadline, job.log_tail()
        time.sleep(0.02)
    return status


@pytest.fixture
def job(tmp_path):
    started = Job.start(long_render(tmp_path / "frames"))
    yield started
    started.kill()
    started.wait(30)


def test_a_job_reports_excludes_a_second_and_stops_when_asked(job, tmp_path, capsys):
    status = under_way(job)
    assert status.state == "running" and status.seconds_left > 0 and status.pid != os.getpid()
    with pytest.raises(UserError, match="Another job is running"):
        Job.start(long_render(tmp_path / "frames"))
    with pytest.raises(UserError, match="Another job is running"):
        resume(tmp_path / "frames")
    assert main(["runs", "stop", str(tmp_path / "frames")]) == 0
    assert capsys.readouterr().out.startswith("render: stopped")


def test_two_commands_never_write_one_folder(job, tmp_path):
    under_way(job)
    with pytest.raises(UserError, match="Another job is running"):
        run(long_render(tmp_path / "frames"))  # The same options, which would otherwise carry the folder on.

    class Intruder(Progress):
        def count(self, count=1):
            with pytest.raises(UserError, match="Another job is running"):
                run(long_render(tmp_path / "other", 1))
            refusals.append(count)

    refusals = []
    assert run(long_render(tmp_path / "other", 1), Intruder())["summary"] and refusals
    assert not list((tmp_path / "other").glob(".*"))


def test_a_refused_command_leaves_no_folder(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        run(SegmentOptions(input=tmp_path / "absent.nrrd", out=tmp_path / "new" / "colon"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("number", "state", "cause"),
    [(signal.SIGTERM, "stopped", ""), (signal.SIGKILL, "dead", "was killed"), (signal.SIGSEGV, "dead", "Segmentation")],
)
def test_a_signal_is_reported_for_what_it_was(job, number, state, cause):
    os.kill(under_way(job).pid, number)
    status = Job(job.folder).wait(30)
    assert status.state == state and cause in status.error


def test_a_job_outlives_its_command_and_resumes_after_a_kill(tmp_path):
    out = tmp_path / "frames"
    flags = ["--scene", "laparoscopy", "--size", "32", "--frames", "400", "--workers", "1", "--out", out, "--detach"]
    subprocess.run([sys.executable, "-m", "sim2real_endo", "render", *flags], check=True)
    job = Job(out)
    os.kill(under_way(job).pid, signal.SIGKILL)
    assert job.wait(30).state == "dead"
    assert main(["runs", "resume", str(out)]) == 0
    assert job.status().state == "finished" and len(list(out.glob("rgb/*.png"))) == 400


def test_a_failure_reaches_the_status_as_one_sentence(tmp_path):
    job = Job.start(SegmentOptions(input=tmp_path / "absent.nrrd", out=tmp_path / "colon"))
    status = job.wait(60)
    assert status.state == "failed" and "absent.nrrd does not exist" in status.error
    assert "Traceback" not in job.log_tail() and not (tmp_path / "colon").exists()


def test_an_interpreter_that_cannot_run_the_worker_is_named(tmp_path):
    with pytest.raises(UserError, match="Could not start"):
        Job.start(long_render(tmp_path / "a"), interpreter=str(tmp_path / "python"))
    assert "did not start" in Job.start(long_render(tmp_path / "a"), interpreter="false").wait(30).error


def training(out, **changes):
    return TrainOptions(task="depth", sim=["frames"], out=out, **changes)


def test_a_job_on_another_host_holds_its_folder_until_it_falls_silent(tmp_path):
    create_job(tmp_path, training(tmp_path))
    Status("train", "running", host="node7").write(tmp_path)
    with pytest.raises(UserError, match="on node7"):
        create_job(tmp_path, training(tmp_path, overwrite=True))
    Status("train", "running", host="node7", heartbeat=time.time() - 600).write(tmp_path)
    assert "silent for 10 minutes" in Job(tmp_path).status().error


def test_a_run_or_a_users_files_are_not_replaced_unasked(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match="did not write"):
        create_job(tmp_path, training(tmp_path, overwrite=True))
    folder = tmp_path / "run"
    create_job(folder, training(folder))
    Status("train", "finished").write(folder)
    (folder / "model.safetensors").touch()
    with pytest.raises(UserError, match="already holds a run"):
        create_job(folder, training(folder))
    with pytest.raises(UserError, match="frames does not exist"):
        Job.start(training(folder, overwrite=True))
    assert (folder / "model.safetensors").exists()
    create_job(folder, training(folder, overwrite=True))
    assert not (folder / "model.safetensors").exists() and not Job(folder).options.overwrite


def test_a_moved_run_resumes_where_it_now_is(tmp_path):
    create_job(tmp_path / "old", training(tmp_path / "old"))
    (tmp_path / "old").rename(tmp_path / "new")
    assert Job(tmp_path / "new").options.out == tmp_path / "new"


def test_history_keeps_the_last_value_of_a_step_and_survives_a_cut_line(tmp_path):
    for losses in ({1: 0.9, 2: 0.8}, {2: 0.7, 3: float("nan")}):
        with Recorder(tmp_path, "train", SILENT, threading.Event()) as recorder:
            for step, loss in losses.items():
                recorder.record(step, {"loss": loss})
        with (tmp_path / "events.jsonl").open("a") as events:
            events.write('{"step": 9, "val')
    assert Job(tmp_path).history() == {"loss": {1: 0.9, 2: 0.7}}


def test_a_status_that_cannot_be_written_does_not_end_the_job(tmp_path, monkeypatch):
    refusals, replace = [PermissionError] * 3, os.replace

    def sometimes_refuse(source, target):
        if refusals and Path(target).name == "status.json":
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", sometimes_refuse)
    with Recorder(tmp_path, "train", SILENT, threading.Event()) as recorder:
        recorder.advance()
    assert not refusals and json.loads((tmp_path / "status.json").read_text())["state"] == "finished"
