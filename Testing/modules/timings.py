"""What benchmarks/slicer_modules.py runs inside Slicer."""

import importlib
import sys
import time

import slicer
from driving import open_module, press, wait_until
from window_endoscopy import send

MODULES = ("ColonMeshBuilder", "VirtualEndoscopy", "Sim2RealEndo")
OURS = (*MODULES, "sim2real_endo")


def timed(name, act, status=None):
    """The turn of the event loop in which a task ends is the one that loads its result; all others are work."""
    start = time.monotonic()
    act()
    turns = [time.monotonic() - start]
    while status and status.busy:
        before = time.monotonic()
        slicer.app.processEvents()
        turns.append(time.monotonic() - before)
        time.sleep(0.002)
    assert not (status and status.error), status.error
    return name, time.monotonic() - start, max(turns[:-1], default=0), turns[-1]


def import_afresh():
    loaded = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith(OURS)}
    for name in MODULES:
        importlib.import_module(name)
    for name in [name for name in sys.modules if name.startswith(OURS)]:
        del sys.modules[name]
    sys.modules.update(loaded)


def frame_rate(live, seconds=5):
    shown, start = live.framesShown, time.monotonic()
    wait_until(lambda: time.monotonic() > start + seconds)
    return (live.framesShown - shown) / (time.monotonic() - start)


def measure(scan, folder):
    actions, rates = [timed("load the three modules", import_afresh)], []
    actions += [timed(f"open {name}", lambda name=name: open_module(name)) for name in MODULES]
    builder, scope = open_module("ColonMeshBuilder"), slicer.util.getModuleWidget("VirtualEndoscopy")
    if scan:
        slicer.util.loadVolume(scan, {})
    else:
        actions.append(timed("load phantom", builder.phantomButton.click, builder.status))
    actions.append(timed("find the colon", builder.findButton.click, builder.status))
    actions.append(timed("rebuild from segment", builder.rebuildButton.click, builder.status))
    for part in ("surface", "shell"):

        def export(part=part):
            builder.follow(builder.logic.exportMesh(folder / f"{part}.stl", part, wait=False))

        actions.append(timed(f"export {part}", export, builder.status))

    actions.append(timed("start the endoscope", builder.nextButton.click, scope.status))
    rates.append(("playing", frame_rate(scope.logic.live)))
    send("KeyPressEvent", "Right")
    rates.append(("steering", frame_rate(scope.logic.live)))
    send("KeyReleaseEvent", "Right")
    for name, change in (("add instruments", {"scene": "colon-tools"}), ("add polyps", {"polyps": 5})):
        scope.logic.settings.update(**change)
        actions.append(timed(name, lambda: scope.follow(scope.logic.start(wait=False)), scope.status))
    press(scope.player.playButton)
    rates.append(("playing with instruments", frame_rate(scope.logic.live)))

    scope.logic.settings.update(frames=200, out=folder / "frames")
    actions.append(timed("export 200 frames", scope.exportButton.click, scope.exportStatus))
    actions.append(timed("measure coverage", scope.missed.measureButton.click, scope.missed.status))
    return actions, rates
