"""Each feature from the press of its button until the panel shows the result."""

import time

import slicer
from driving import open_module, press, wait_until
from logic_actions import LIVE_FRAMES, places
from reviewing import settle
from tutorial import finish

from Sim2RealEndoCommon.preferences import resultsFolder
from slicer_host.launch import MODULE_FOLDERS

_WATCHED_S = 1.5


def _builder(ct):
    builder = open_module("ColonMeshBuilder")
    slicer.util.loadVolume(ct, {})
    return builder


def _builder_with_colon(ct):
    builder = _builder(ct)
    finish(builder.findButton, builder.status)
    return builder


def _scope(ct, **settings):
    surface = _builder_with_colon(ct).logic.colon.surface
    scope = open_module("VirtualEndoscopy")
    scope.logic.chooseColon(surface)
    scope.logic.settings.update(**settings)
    return scope


def _panel(tab):
    panel = open_module("Sim2RealEndo")
    panel.showTab(getattr(panel, tab))
    return panel


def _play(button, frame_on_show):
    """Watching it play is not part of the time."""
    press(button)
    shown, end = set(), time.monotonic() + _WATCHED_S
    wait_until(lambda: shown.add(frame_on_show()) or time.monotonic() > end)
    return f"plays {(len(shown) - 1) / _WATCHED_S:.0f} frames a second"


def open_all():
    yield
    for folder in MODULE_FOLDERS:
        open_module(folder.name)


def doctor():
    part = _panel("setUp").setUp
    yield
    finish(part.checkButton, part.status)


def phantom(quick):
    assert not quick, "The button has no options."
    builder = open_module("ColonMeshBuilder")
    yield
    finish(builder.phantomButton, builder.status)


def segment(ct):
    builder = _builder(ct)
    yield
    finish(builder.findButton, builder.status)


def rebuild(ct):
    builder = _builder_with_colon(ct)
    builder.corrections.collapsed = False
    yield
    finish(builder.rebuildButton, builder.status)


def save_mesh(ct):
    """From where the file dialog closes."""
    builder = _builder_with_colon(ct)
    resultsFolder().mkdir()
    yield
    task = builder.logic.exportMesh(resultsFolder() / "colon.stl", wait=False)
    builder.follow(task)
    task.wait()


def fly(ct):
    scope = _scope(ct)
    yield
    finish(scope.startButton, scope.status)
    live, slider = scope.logic.live, scope.player.positionSlider
    for place_mm in range(LIVE_FRAMES):
        before, slider.value = live.framesShown, 10 + place_mm / 10
        wait_until(lambda before=before: live.framesShown > before)
    yield
    yield _play(scope.player.playButton, lambda: live.framesShown)


def render(ct, **flight):
    scope = _scope(ct, path="flight", **flight)
    yield
    finish(scope.exportButton, scope.exportStatus)


def coverage(ct, **flight):
    missed = _scope(ct, **flight).missed
    missed.widget.collapsed = False
    yield
    finish(missed.measureButton, missed.status)


def crop(video):
    panel = _panel("review")
    panel.logic.predictSettings.update(input=video)
    yield
    finish(panel.review.crop.showButton, panel.review.crop.status)


def fit(**options):
    scope = open_module("VirtualEndoscopy")
    scope.logic.settings.update(scene="laparoscopy")
    scope.logic.fitSettings.update(**options)
    scope.fitting.widget.collapsed = False
    yield
    finish(scope.fitting.fitButton, scope.fitting.status)


def train(**options):
    panel = _panel("train")
    panel.logic.trainSettings.update(**options)
    yield
    finish(panel.train.startButton, panel.train.status)
    wait_until(lambda: not panel.train.jobs.run.status.active)
    assert not panel.train.jobs.run.status.error, panel.train.jobs.run.status.error


def translate(model, dataset):
    """From the run's "Next" button, but on the dataset that the other interfaces get."""
    jobs = _panel("train").train.jobs
    yield
    jobs.launchNetwork(lambda: jobs.logic.translate(model, dataset, wait=False))
    jobs.status.task.wait()


def predict(**options):
    panel = _panel("review")
    panel.logic.predictSettings.update(**options)
    yield
    finish(panel.review.runButton, panel.review.status)


def review(predictions):
    """From where the folder dialog closes."""
    panel = _panel("review")
    viewer = panel.review.viewer
    yield
    task = panel.logic.openReview(predictions, wait=False)
    panel.follow(task, None, panel.review.status)
    for place in [*places(task.wait())[:-1], 0]:
        viewer.slider.value = place
        settle(panel)
    yield
    yield _play(viewer.playButton, lambda: panel.logic.viewer.page.index)


def calibrate(**options):
    panel = _panel("review")
    panel.logic.predictSettings.update(**options)
    calibration = panel.review.calibration
    calibration.section.collapsed = False
    yield
    finish(calibration.startButton, calibration.status)


def reconstruct(predictions, frame=None, **options):
    panel = _panel("review")
    panel.logic.openReview(predictions)
    settle(panel)
    panel.logic.surfaceSettings.update(**options)
    surfaces = panel.review.viewer.surfaces
    surfaces.section.collapsed = False
    yield
    finish(surfaces.fuseButton if frame is None else surfaces.frameButton, surfaces.status)
