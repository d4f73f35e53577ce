"""Slicer --no-main-window --python-script batch.py -- ..."""

import json
import subprocess
from pathlib import Path

import pytest

from slicer_host.launch import CHECKOUT, slicer_command


@pytest.fixture
def batch(screen, tmp_path):
    def run(*arguments):
        script = ["--no-main-window", "--python-script", CHECKOUT / "Resources" / "Scripts" / "batch.py", "--"]
        command = slicer_command(*script, *arguments)
        return subprocess.run(command, env=screen, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def test_a_command_runs_with_relative_paths(batch, phantom_scan, tmp_path):
    done = batch("segment", phantom_scan, "--out", "my colon")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "my colon" / "report.json").read_text())["summary"] in done.stdout


def test_the_command_needs_none_of_slicers_own_streams(screen, tmp_path):
    """On Windows, Slicer has none that a worker could write to."""
    (tmp_path / "closed.py").write_text(
        "import os, sys\n"
        "from Sim2RealEndoCommon.batch import runCommandLine\n"
        "sys.stdout = open(sys.argv[1], 'w')\n"
        "os.dup2(os.open(os.devnull, os.O_RDONLY), 1)\n"
        "sys.exit(runCommandLine(['render', '--help']))\n"
    )
    script = ["--no-main-window", "--python-script", tmp_path / "closed.py", "--", tmp_path / "out.txt"]
    assert subprocess.run(slicer_command(*script), env=screen, timeout=300).returncode == 0
    assert "--frames" in (tmp_path / "out.txt").read_text()


def test_help_reaches_the_script(batch):
    done = batch("render", "--help")
    assert (done.returncode, "--frames" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [(["segment", "absent.nrrd", "--out", "colon"], 1, "absent.nrrd"), (["segmnt"], 2, "Did you mean segment?")],
)
def test_a_failure_is_one_message_and_a_status(batch, arguments, status, cause):
    done = batch(*arguments)
    assert done.returncode == status
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_quitting_during_a_job_leaves_no_worker_and_no_copy_of_the_scan(screen, phantom_scan, tmp_path):
    (tmp_path / "quit.py").write_text(
        "import pathlib, sys, slicer\n"
        "from ColonMeshBuilder import ColonMeshBuilderLogic\n"
        "task = ColonMeshBuilderLogic().findColon(slicer.util.loadVolume(sys.argv[1], {}), wait=False)\n"
        "while task.stage.name in ('Passing on the scan', 'Starting'):\n"
        "    slicer.app.processEvents()\n"
        "print(*pathlib.Path(slicer.app.temporaryPath).glob('Sim2RealEndo-*/scan.nrrd'), file=open(sys.argv[2], 'w'))\n"
        "slicer.util.exit(7)\n"
    )
    script = ["--python-script", tmp_path / "quit.py", "--", phantom_scan, tmp_path / "copy.txt"]
    environment = {**screen, "SLICER_HOST_HOME": str(tmp_path / "home")}
    assert subprocess.run(slicer_command("--no-main-window", *script), env=environment, timeout=300).returncode == 7
    copy = Path((tmp_path / "copy.txt").read_text().strip())
    assert copy.name == "scan.nrrd" and not copy.parent.exists()
