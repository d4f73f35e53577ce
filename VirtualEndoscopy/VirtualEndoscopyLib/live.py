"""The live endoscope: where it is, and what it sees there."""

import concurrent.futures
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
import vtk

from Sim2RealEndoCommon.tasks import Stage, Steps
from VirtualEndoscopyLib.scope import ScopeNodes
from VirtualEndoscopyLib.track import Track

FRAME_S = 1 / 30
_FRAMES_IN_FLIGHT = 2


class LiveEndoscope:
    def __init__(self, simulator: Any, track: Track, nodes: ScopeNodes, onFrame: Callable[[], None]) -> None:
        self.simulator, self.track, self.nodes = simulator, track, nodes
        self.position = track.span[0]
        """Along the track; after steering, the nearest place on it."""
        self.pose: np.ndarray = track.poseAt(self.position)
        """Camera to LPS."""
        self.framesShown = 0
        self.recorded: list[np.ndarray] | None = None
        self._onFrame = onFrame

    def _render(self, position: float, pose: np.ndarray) -> tuple[float, np.ndarray, Any]:
        return position, pose, self.simulator.render(pose, round(self.track.indexAt(position)))

    def _show(self, position: float, pose: np.ndarray, view: Any) -> None:
        self.position, self.pose = position, pose
        self.nodes.show(pose, view)
        self.framesShown += 1
        if self.recorded is not None and not (self.recorded and np.array_equal(self.recorded[-1], pose)):
            self.recorded.append(pose)
        self._onFrame()

    def redraw(self) -> None:
        self._show(*self._render(self.position, self.pose))

    def goTo(self, position: float) -> None:
        position = float(np.clip(position, *self.track.span))
        self._show(*self._render(position, self.track.poseAt(position)))

    def steer(self, moveMm: tuple[float, float, float], turnDegrees: tuple[float, float, float]) -> None:
        """Both are along the camera's own axes: x right, y down, z forward."""
        turn = vtk.vtkTransform()
        for rotate, degrees in zip((turn.RotateX, turn.RotateY, turn.RotateZ), turnDegrees, strict=True):
            rotate(degrees)
        pose = self.pose @ slicer.util.arrayFromVTKMatrix(turn.GetMatrix())
        pose[:3, 3] = self.simulator.move_tip(pose[:3, 3], pose[:3, 3] + pose[:3, :3] @ moveMm)
        self._show(*self._render(self.track.positionNear(pose[:3, 3]), pose))

    def play(self, rate: Callable[[], float], isWanted: Callable[[], bool]) -> Steps[None]:
        """Move at `rate()` units of the track a second until its end, rendering the next frame while one is shown."""
        position, clock = self.position, time.monotonic()
        coming: deque[concurrent.futures.Future[Any]] = deque()
        atEnd = False
        with concurrent.futures.ThreadPoolExecutor(_FRAMES_IN_FLIGHT) as pool:
            while isWanted() and (coming or not atEnd):
                start = time.monotonic()
                if not atEnd:
                    # After a stall it goes on from where it was, and skips no wall.
                    position += rate() * min(start - clock, 4 * FRAME_S)
                    atEnd = position >= self.track.span[1] if rate() > 0 else position <= self.track.span[0]
                    position, clock = float(np.clip(position, *self.track.span)), start
                    coming.append(pool.submit(self._render, position, self.track.poseAt(position)))
                if atEnd or len(coming) >= _FRAMES_IN_FLIGHT:
                    self._show(*coming.popleft().result())
                yield Stage("", pauseMs=max(0, int(1000 * (start + FRAME_S - time.monotonic()))))
