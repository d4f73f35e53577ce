"""The steps of docs/tutorial-training.md, as screenshots.py runs them inside Slicer. Every frame is simulated."""

import contextlib
import time
from pathlib import Path

import cv2
import numpy as np
from driving import press, screenshot, wait_until
from reviewing import drag, fresh_panel, settle, write_video

from sim2real_endo import PhantomOptions, RenderOptions, SegmentOptions, run
from sim2real_endo.datasets.sources import open_frames
from Sim2RealEndoLib.board import RESULT

BRIEF = {"encoder": "small", "size": 96, "steps": 500}


def as_recorded(rgb):
    screen = np.zeros((360, 512, 3), np.uint8)
    screen[20:340, 170:490] = rgb
    for line, text in enumerate(("SIMULATED", "ID 0000", "Phantom")):
        cv2.putText(screen, text, (12, 50 + 28 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1)
    return screen


def make_frames():
    for seed, name in enumerate(("colon", "other-colon")):
        run(SegmentOptions(input=run(PhantomOptions(out=f"{name}-ct", seed=seed, quick=True))["ct"], out=name))
    run(RenderOptions(colon="colon", out="colon-frames", frames=300, size=128, path="scattered"))
    run(RenderOptions(colon="other-colon", out="test-frames", frames=60, size=320, stretch_mm=(700, 820), seed=3))
    run(RenderOptions(scene="laparoscopy", out="tool-frames", frames=200, size=128, path="scattered"))
    run(RenderOptions(scene="laparoscopy", out="tool-test", frames=8, size=320, path="scattered", seed=2))
    for dataset, video in (("test-frames", "colonoscopy.mp4"), ("tool-test", "laparoscopy.mp4")):
        write_video(Path(video), (as_recorded(frame.rgb) for frame in open_frames(dataset).stream()))


def photograph(path):
    soon = time.monotonic() + 0.5
    wait_until(lambda: time.monotonic() > soon)  # Nested layouts settle over several turns.
    screenshot(path)


def finish(panel, button):
    press(button)
    settle(panel)
    assert not panel.review.status.error, panel.review.status.error


def train(panel, dataset, picture=None):
    panel.useDataset(Path(dataset))
    finish(panel, panel.train.startButton)
    if picture:
        wait_until(lambda: panel.train.jobs.run.status.step and panel.train.jobs.run.status.step > 0.7 * BRIEF["steps"])
        photograph(picture)
    wait_until(lambda: not panel.train.jobs.run.status.active, 1800)
    press(panel.train.jobs.nextButton)


def review(panel, frames):
    panel.logic.predictSettings.update(input=frames)
    finish(panel, panel.review.runButton)


def follow(resources, folder):
    pictures = resources / "Screenshots"
    with contextlib.chdir(folder):
        make_frames()
        panel = fresh_panel(folder)
        viewer = panel.review.viewer
        panel.logic.trainSettings.update(**BRIEF)
        train(panel, "tool-frames")
        review(panel, "laparoscopy.mp4")
        press(viewer.masks.correctButton)
        photograph(pictures / "correct.jpg")
        press(viewer.masks.discardButton)

        panel.logic.closeReview()

        train(panel, "colon-frames", pictures / "train.jpg")
        panel.logic.predictSettings.update(input="colonoscopy.mp4")
        finish(panel, panel.review.crop.showButton)
        photograph(pictures / "crop.jpg")
        press(panel.review.crop.doneButton)
        review(panel, "test-frames")
        finish(panel, viewer.truth.worstButton)
        photograph(pictures / "truth.jpg")
        review(panel, "colonoscopy.mp4")
        viewer.goTo(12)
        settle(panel)
        press(viewer.depth.pointButton)
        drag(RESULT, (260, 90))
        press(viewer.depth.lineButton)
        for end in ((200, 200), (450, 200)):
            drag(RESULT, end)
        photograph(pictures / "review.jpg")
