import json
import subprocess
import sys
from pathlib import Path

from sim2real_endo.commands import COMMANDS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_every_command_is_timed(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from timing.features import FEATURES

    # The demo is other commands in a row, and gathering waits on the network.
    assert set(COMMANDS) - {feature.command for feature in FEATURES.values()} == {"demo", "gather"}
    scripts = {path.stem for path in BENCHMARKS.glob("baselines/*.py")} - {"stock_network"}
    assert {feature.baseline for feature in FEATURES.values()} - {None} == scripts


def test_a_row_is_timed_through_every_interface_and_only_once(tmp_path):
    command = [sys.executable, BENCHMARKS / "speed.py", "--out", tmp_path, "--only", "segment", "--sizes", "small"]
    first = subprocess.check_output([*command, "--seed", "1"], text=True)
    times = json.loads((tmp_path / "times.json").read_text())["rows"]["segment small"]
    assert all(times[interface]["seconds"] > 0 for interface in ("baseline", "command", "logic", "widget"))
    assert f" | {times['baseline']['seconds'] / times['command']['seconds']:.1f} | " in first.splitlines()[-1]
    assert (tmp_path / "small/segment/command/surface.vtp").is_file()
    assert subprocess.check_output(command, text=True) == first
