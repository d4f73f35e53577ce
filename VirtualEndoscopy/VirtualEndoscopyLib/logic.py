"""Everything that Virtual Endoscopy does, with or without a window."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.options.render import RenderOptions
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import runJob, scratchFolder
from VirtualEndoscopyLib.live import LiveEndoscope
from VirtualEndoscopyLib.recordings import addRecording
from VirtualEndoscopyLib.request import Request, Simulation, simulate
from VirtualEndoscopyLib.scope import ScopeNodes

COLON, PATH = "Colon", "Path"
DEFAULT_SPEED_MM_S = 25.0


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
        self.onFrame: Callable[[], None] = lambda: None
        """Called after each live frame."""
        self._live: LiveEndoscope | None = None
        self._simulation: Simulation | None = None
        self._playback: object | None = None
        self._unfinished: tuple[Request, Path] | None = None

    @property
    def live(self) -> LiveEndoscope | None:
        """None until `start`, and again once the scene has been closed."""
        if self._live and not self._live.nodes.inScene:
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
        return self._simulation is not None and self._simulation.request.view == self.request().view

    def stop(self) -> None:
        """Remove the endoscope from the scene and free its memory."""
        live, self._live, self._simulation, self._playback = self._live, None, None, None
        if live:
            live.nodes.remove()

    def goTo(self, position: float) -> None:
        """Jump to so many millimetres from the rectum, or so many seconds into a recording."""
        self.pause()
        self._requireLive().goTo(position)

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
    ) -> None:
        """Turn the tip, then move it. It slides along the wall and never passes through. Roll is clockwise."""
        self.pause()
        self._requireLive().steer((rightMm, -upMm, forwardMm), (upDegrees, rightDegrees, rollDegrees))

    def startRecording(self) -> None:
        """Keep each new pose from now on, however the tip is moved."""
        live = self._requireLive()
        if self.settings["scene"] == "laparoscopy":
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

    def estimateBytes(self, **options: Any) -> int:
        """About how much disk an export takes."""
        requirePackages()
        return self.request(**options).estimateBytes()

    def outputFolder(self, **options: Any) -> Path:
        """The `out` setting. Without one: the folder of the same export if that was cut short, or else a new one."""
        if out := options.get("out") or self.settings["out"]:
            return Path(out).expanduser().absolute()
        if self._unfinished and self._unfinished[0] == self.request(**options):
            return self._unfinished[1]
        home = Path(slicer.app.defaultScenePath) / "Sim2RealEndo"
        return next(folder for n in itertools.count(1) if not (folder := home / f"dataset-{n}").exists())

    def exportDataset(self, wait: bool = True, **options: Any) -> Any:
        """Write a dataset and return the result of `render`, whose options override `settings` for this call.

        Once started it needs nothing from the scene. If it is cancelled, the same call finishes it.
        """
        return self.perform(self._export(options), wait, needsScene=False)

    def _requireLive(self) -> LiveEndoscope:
        if self.live is None:
            raise UserError(_("The endoscope has not been started. Start it first."))
        return self.live

    def _start(self) -> Steps[LiveEndoscope]:
        requirePackages()
        request, earlier = self.request(), self._simulation if self.live else None
        with scratchFolder() as folder:
            request.write(folder, withColon=earlier is None or earlier.request.shape != request.shape)
            simulation = yield from inThread(_("Preparing the endoscope"), simulate, request, folder, earlier)
        if request.colon and not request.colon.surface.GetScene():
            raise UserError(_("The colon was removed while the endoscope was being prepared. Choose another."))
        self._adopt(simulation)
        return self._requireLive()

    def _adopt(self, simulation: Simulation) -> None:
        live, earlier, colon = self.live, self._simulation, simulation.request.colon
        if live is None or earlier is None or earlier.request.colon != colon:
            self.stop()
            nodes = ScopeNodes(farthestMm=100 if colon else 200, showTip=colon is not None)
            live = LiveEndoscope(simulation.simulator, simulation.track, nodes, lambda: self.onFrame())
        elif live.track is not simulation.track:
            self.pause()
            live.track = simulation.track
            live.position = live.track.positionNear(live.pose[:3, 3])
            live.pose = live.track.poseAt(live.position)
        live.simulator = simulation.simulator
        self._live, self._simulation = live, simulation
        live.redraw()

    def _play(self, direction: int) -> Steps[None]:
        live = self._requireLive()
        first, last = live.track.span[::direction]
        if live.position == last:
            live.goTo(first)
        self._playback = mine = object()
        try:
            yield from live.play(
                lambda: direction * (self.speedMmS if live.track.byDistance else 1.0),
                lambda: self.live is live and self._playback is mine,
            )
        finally:
            if self._playback is mine:
                self.pause()

    def _replay(self, recording: Any) -> Steps[None]:
        self.setNode(PATH, recording)
        yield from self._start()
        self.goTo(0)
        yield from self._play(1)

    def _export(self, options: dict[str, Any]) -> Steps[dict[str, Any]]:
        requirePackages()
        request, out = self.request(**options), self.outputFolder(**options)
        self._unfinished = request, out
        with scratchFolder() as folder:
            request.write(folder)
            result = yield from runJob(request.renderOptions(folder, out=out))
        self._unfinished = None
        self.getParameterNode().SetParameter("Dataset", str(out))
        return result
