"""Everything that Virtual Endoscopy does, with or without a window."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.options.coverage import SightOptions
from sim2real_endo.options.fit import FitOptions
from sim2real_endo.options.render import RenderOptions
from Sim2RealEndoCommon.coordinates import flippedPoints
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.preferences import newFolder, resultsFolder
from Sim2RealEndoCommon.tasks import Stage, Steps, inThread
from Sim2RealEndoCommon.workers import runJob
from VirtualEndoscopyLib.coverage import Coverage, measure
from VirtualEndoscopyLib.live import LiveEndoscope
from VirtualEndoscopyLib.recordings import addRecording
from VirtualEndoscopyLib.renderer import Renderer
from VirtualEndoscopyLib.request import Request
from VirtualEndoscopyLib.scope import ScopeNodes
from VirtualEndoscopyLib.track import Track

COLON, PATH = "Colon", "Path"
DEFAULT_SPEED_MM_S = 25.0


def _estimateBytes(options: RenderOptions, frames: int) -> int:
    from sim2real_endo.endoscope.export import estimate_bytes

    return estimate_bytes(options, frames)


class VirtualEndoscopyLogic(ModuleLogic):
    """A live endoscope in the scene, and datasets from the same renderer.

    >>> from VirtualEndoscopy import VirtualEndoscopyLogic
    >>> logic = VirtualEndoscopyLogic()
    >>> logic.chooseColon(colon.surface)
    >>> logic.settings.update(border="octagon", seed=3)
    >>> live = logic.start()
    >>> logic.goTo(400)
    >>> logic.steer(forwardMm=10, rightDegrees=20)
    >>> slicer.util.arrayFromVolume(live.nodes.depth)
    >>> logic.exportDataset(out="frames", frames=500)
    """

    def __init__(self) -> None:
        super().__init__()
        self.settings = self.storedSettings("Render", RenderOptions)
        self.sightSettings = self.storedSettings("Coverage", SightOptions)
        self.fitSettings = self.storedSettings("Fit", FitOptions)
        self.onFrame: Callable[[], None] = lambda: None
        """Called after each live frame."""
        self._live: LiveEndoscope | None = None
        self._shown: Request | None = None
        self._starting = False
        self._closeObserver = 0
        self._playback: object | None = None
        self._unfinished: tuple[Request, Path] | None = None

    @property
    def live(self) -> LiveEndoscope | None:
        """None until `start`, and again once the scene has been closed."""
        if self._live and not (self._live.nodes.inScene and self._live.renderer.open):
            self.stop()
        return self._live

    @property
    def playing(self) -> bool:
        return self._playback is not None

    @property
    def speedMmS(self) -> float:
        return float(self.getParameterNode().GetParameter("SpeedMmS") or DEFAULT_SPEED_MM_S)

    @speedMmS.setter
    def speedMmS(self, speed: float) -> None:
        self.getParameterNode().SetParameter("SpeedMmS", str(float(speed)))

    @property
    def dataset(self) -> Path | None:
        """The folder of the latest export, if it is still there."""
        folder = self.getParameterNode().GetParameter("Dataset")
        return Path(folder) if folder and Path(folder).is_dir() else None

    @property
    def coverage(self) -> Coverage | None:
        """The latest that was measured in the chosen colon."""
        return Coverage.of(self.node(COLON))

    def chooseColon(self, surface: Any, path: Any = None) -> None:
        """Choose a surface from Colon Mesh Builder, and a recording or curve to follow in place of its centerline."""
        self.setNode(PATH, path)
        self.setNode(COLON, surface)

    def request(self, **options: Any) -> Request:
        """What the scene and the settings ask for now."""
        return Request.of(self.node(COLON), self.node(PATH), self.settings.values() | options)

    def start(self, wait: bool = True) -> Any:
        """Show the endoscope, or bring it up to date with the scene and the settings. Returns the `LiveEndoscope`."""
        return self.perform(self._start(), wait)

    def isUpToDate(self) -> bool:
        return self._shown is not None and self._shown.view == self.request().view and not self._starting

    def stop(self, *_event: Any) -> None:
        """Remove the endoscope from the scene and end its renderer."""
        live, self._live, self._shown, self._playback = self._live, None, None, None
        if live:
            slicer.mrmlScene.RemoveObserver(self._closeObserver)
            live.renderer.close()
            live.nodes.remove()

    def goTo(self, position: float, wait: bool = True) -> Any:
        """Jump to so many millimetres from the rectum, or so many seconds into a recording."""
        self.pause()
        return self.perform(self._requireLive().goTo(position), wait)

    def play(self, reverse: bool = False, wait: bool = False) -> Any:
        """Fly to the end of the path, or back to its start. From that very end, it begins at the other."""
        return self.perform(self._play(-1 if reverse else 1), wait)

    def pause(self) -> None:
        self._playback = None

    def steer(
        self,
        forwardMm: float = 0,
        rightMm: float = 0,
        upMm: float = 0,
        rightDegrees: float = 0,
        upDegrees: float = 0,
        rollDegrees: float = 0,
        wait: bool = True,
    ) -> Any:
        """Turn the tip, then move it. It slides along the wall and never passes through. Roll is clockwise."""
        self.pause()
        move, turn = (rightMm, -upMm, forwardMm), (upDegrees, rightDegrees, rollDegrees)
        return self.perform(self._requireLive().steer(move, turn), wait)

    def startRecording(self) -> None:
        """Keep each new pose from now on, however the tip is moved."""
        live = self._requireLive()
        if not live.nodes.inColon:
            raise UserError(_("Flights can be recorded only in a colon. Choose another scene."))
        live.recorded = [live.pose]

    def stopRecording(self) -> Any:
        """Return the recording's node, which `replay` and `chooseColon` take."""
        live = self._requireLive()
        poses, live.recorded = live.recorded, None
        if poses is None or len(poses) < 2:
            raise UserError(_("Nothing was recorded, because the tip did not move. Play or steer while recording."))
        return addRecording(poses, self.node(COLON))

    def replay(self, recording: Any, wait: bool = False) -> Any:
        """Make a recording the path, for the export too, and play it from its start."""
        return self.perform(self._replay(recording), wait)

    def estimateBytes(self, wait: bool = True, **options: Any) -> Any:
        """About how much disk an export takes."""
        requirePackages()
        request = self.request(**options)
        return self.perform(inThread("", _estimateBytes, request.options, request.frameCount()), wait)

    def outputFolder(self, **options: Any) -> Path:
        """The `out` setting. Without one: the folder of the same export if that was cut short, or else a new one."""
        if out := options.get("out") or self.settings["out"]:
            return Path(out).expanduser().absolute()
        if self._unfinished and self._unfinished[0] == self.request(**options):
            return self._unfinished[1]
        home = resultsFolder() / "Datasets"
        return next(folder for n in itertools.count(1) if not (folder := home / f"dataset-{n}").exists())

    def exportDataset(self, wait: bool = True, **options: Any) -> Any:
        """Write a dataset and return the result of `render`, whose options override `settings` for this call.

        Once started it needs nothing from the scene. If it is cancelled, the same call finishes it.
        """
        return self.perform(self._export(options), wait, needsScene=False)

    def fitLook(self, wait: bool = True, **options: Any) -> Any:
        """Run `fit` in the present scene, make its look the `look` setting, and return its result.

        Its options, such as the video in `input`, override `fitSettings`.
        """
        return self.perform(self._fitLook(options), wait)

    def measureCoverage(self, wait: bool = True, **sight: Any) -> Any:
        """Paint the wall that the present path and lens see, and return the `Coverage`. Overrides `sightSettings`."""
        requirePackages()
        return self.perform(measure(self.request(), self.sightSettings.values() | sight), wait)

    def lookAtPatch(self, number: int, wait: bool = True) -> Any:
        """Put the endoscope where it sees a missed patch, starting it if need be."""
        return self.perform(self._lookAtPatch(number), wait)

    def _lookAtPatch(self, number: int) -> Steps[None]:
        if self.coverage is None:
            raise UserError(_("Coverage has not been measured in this colon. Measure it first."))
        viewpoint, target = flippedPoints(self.coverage.viewOfPatch(number))
        self.pause()
        live = self._requireLive() if self.live and self.isUpToDate() else (yield from self._start())
        yield from live.lookFrom(viewpoint, target)

    def _requireLive(self) -> LiveEndoscope:
        if self.live is None:
            raise UserError(_("The endoscope has not been started. Start it first."))
        return self.live

    def _start(self) -> Steps[LiveEndoscope]:
        requirePackages()
        stage = _("Preparing the endoscope")
        while self._starting:
            yield Stage(stage, pauseMs=20)
        request, live = self.request(), self.live
        sameColon = self._shown is not None and self._shown.shape == request.shape
        renderer = live.renderer if live else None
        self._starting = True
        try:
            with request.folder() as folder:
                yield from request.write(folder, stage, withColon=not sameColon)
                renderer = renderer or (yield from Renderer.start(stage))
                colon = folder if request.colon else None
                flight = yield from renderer.call("prepare", request.liveOptions(folder), colon, sameColon, stage=stage)
            yield from renderer.call("adopt", stage=stage)
            if request.colon and not request.colon.surface.GetScene():
                raise UserError(_("The colon was removed while the endoscope was being prepared. Choose another."))
            live = self._adopt(request, renderer, Track.of(flight, request.measure))
            yield from live.redraw()
            return live
        except Stopped:
            self.stop()  # The renderer may be halfway between two scenes.
            raise
        finally:
            self._starting = False
            if renderer and not self.live:
                renderer.close()

    def _adopt(self, request: Request, renderer: Renderer, track: Track) -> LiveEndoscope:
        live, earlier = self.live, self._shown
        if live is None or earlier is None or earlier.colon != request.colon:
            self._live, self._playback = None, None
            if live:
                live.nodes.remove()
            else:
                self._closeObserver = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self.stop)
            live = LiveEndoscope(renderer, track, ScopeNodes(request.colon is not None), lambda: self.onFrame())
        elif not np.array_equal(live.track.poses, track.poses):
            live.track, live.position = track, track.positionNear(live.pose[:3, 3])
            live.pose = track.poseAt(live.position)
        self._live, self._shown = live, request
        return live

    def _play(self, direction: int) -> Steps[None]:
        live = self._requireLive()
        first, last = live.track.span[::direction]
        self._playback = mine = object()
        try:
            if live.position == last:
                yield from live.goTo(first)
            yield from live.play(
                lambda: direction * (self.speedMmS if live.track.byDistance else 1.0),
                lambda: self.live is live and self._playback is mine,
            )
        finally:
            if self._playback is mine:
                self.pause()

    def _replay(self, recording: Any) -> Steps[None]:
        self.setNode(PATH, recording)
        live = yield from self._start()
        yield from live.goTo(0)
        yield from self._play(1)

    def _fitLook(self, overrides: dict[str, Any]) -> Steps[dict[str, Any]]:
        requirePackages()
        out = overrides.get("out") or newFolder("Looks", "look")
        request = self.request(look=out)  # Refuses now any setting that a look would contradict.
        with request.folder() as folder:
            scene = {"scene": "colon", "colon": folder} if request.colon else {"scene": "laparoscopy"}
            options = self.fitSettings.options(**scene | overrides | {"out": out})
            yield from request.write(folder, _("Passing on the colon"))
            result = yield from runJob(options)
        self.settings.update(look=result["look"])
        return result

    def _export(self, options: dict[str, Any]) -> Steps[dict[str, Any]]:
        requirePackages()
        request, out = self.request(**options), self.outputFolder(**options)
        self._unfinished = request, out
        with request.folder() as folder:
            yield from request.write(folder, _("Passing on the colon"))
            result = yield from runJob(request.renderOptions(folder, out=out))
        self._unfinished = None
        self.getParameterNode().SetParameter("Dataset", str(out))
        return result
