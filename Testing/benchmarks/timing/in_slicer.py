"""The stopwatch inside Slicer.

An action is a generator. It prepares, yields, and does what is timed. After a second yield it may yield a note.
"""

import importlib
import sys
import time
from itertools import pairwise
from pathlib import Path

import qt
import slicer

from slicer_host.launch import MODULE_FOLDERS, TESTING

sys.path.append(str(TESTING / "modules"))


def load():
    sys.path[:0] = map(str, MODULE_FOLDERS)
    assert "sim2real_endo" not in sys.modules
    yield
    for folder in MODULE_FOLDERS:
        importlib.import_module(folder.name)


def measure(interface, action, out: Path, **arguments):
    if action == "load":
        steps = load()
    else:
        importlib.import_module("reviewing").start_afresh(out)
        steps = getattr(importlib.import_module(f"{interface}_actions"), action)(**arguments)
    next(steps)
    slicer.app.processEvents()
    # A timer cannot fire while the window is blocked.
    timer, turns = qt.QTimer(), [time.perf_counter()]
    timer.connect("timeout()", lambda: turns.append(time.perf_counter()))
    timer.start(5)
    try:
        next(steps, None)
    finally:
        timer.stop()
    turns.append(time.perf_counter())
    block_s = max(after - before for before, after in pairwise(turns))
    return {"seconds": turns[-1] - turns[0], "block_s": block_s, "note": next(steps, None)}
