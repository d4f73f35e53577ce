"""What benchmarks/slicer_review.py runs inside Slicer."""

import re
import time
from pathlib import Path

import numpy as np
from driving import choose_none, press, wait_until
from reviewing import TINY, add_sequence, fresh_panel, settle
from timings import timed

from sim2real_endo.datasets.sources import open_frames


def peak_mb():
    """On Linux. getrusage would count the process that started Slicer."""
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else np.nan


def watched(name, act, wait):
    """For work in which every turn of the event loop counts as working."""
    start = time.monotonic()
    act()
    first_s = time.monotonic() - start
    longest_s = wait()
    return name, time.monotonic() - start, max(first_s, longest_s), 0


def browse(panel, name, predictions):
    review, viewer, logic = panel.review, panel.review.viewer, panel.logic
    opening = lambda: panel.follow(logic.openReview(predictions, wait=False), None, review.status)  # noqa: E731
    actions = [timed(f"{name}: open", opening, review.status)]
    places = np.random.default_rng(0).integers(len(logic.viewer.review), size=20).tolist()
    jumps = [watched("", lambda place=place: viewer.goTo(place), lambda: settle(panel)) for place in places]
    actions.append(
        (f"{name}: jump (median)", np.median([jump[1] for jump in jumps]), max(jump[2] for jump in jumps), 0)
    )

    viewer.goTo(0)
    settle(panel)
    shown, end = set(), time.monotonic() + 4

    def has_played():
        shown.add(logic.viewer.page.index)
        return time.monotonic() > end

    actions.append(watched(f"{name}: play", lambda: press(viewer.playButton), lambda: wait_until(has_played)))
    viewer.pause()
    settle(panel)
    return actions, f"{name}: plays {len(shown) / 4:.0f} frames/s of 25; Slicer's peak memory is {peak_mb():.0f} MB"


def measure(folder: Path, predictions, video, dataset):
    panel, actions, notes = fresh_panel(folder), [], [f"before: Slicer's peak memory is {peak_mb():.0f} MB"]
    review, train, logic = panel.review, panel.train, panel.logic
    for name, path in predictions.items():
        rows, note = browse(panel, name, path)
        actions, notes = actions + rows, [*notes, note]

    logic.predictSettings.update(input=video, video=False, overlays=False)
    actions.append(timed("show the crop", review.crop.showButton.click, review.crop.status))
    panel.useDataset(dataset)
    logic.trainSettings.update(steps=150, **TINY)
    actions.append(timed("start training", train.startButton.click, train.status))
    actions.append(watched("watch it train", tuple, lambda: wait_until(lambda: not train.jobs.run.status.active)))
    press(train.jobs.nextButton)
    with open_frames(video) as frames:
        review.sequenceSelector.setCurrentNode(add_sequence(frame.rgb for frame in frames.stream(range(30))))
    actions.append(timed("predict a 1080p sequence", review.runButton.click, review.status))
    logic.predictSettings.update(input=dataset)
    choose_none(review.sequenceSelector)
    actions.append(timed("predict a dataset", review.runButton.click, review.status))
    actions.append(watched("score it", tuple, lambda: settle(panel)))
    actions.append(timed("check the computer", panel.setUp.checkButton.click, panel.setUp.status))
    return actions, notes
