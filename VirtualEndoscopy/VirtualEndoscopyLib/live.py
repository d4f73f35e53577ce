"""The live endoscope: where it is, and what it sees there."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
import slicer
import vtk

from sim2real_endo.endoscope.vectors import look_along
from Sim2RealEndoCommon.tasks import Stage, Steps
from VirtualEndoscopyLib.renderer import Renderer
from VirtualEndoscopyLib.scope import ScopeNodes
from VirtualEndoscopyLib.track import Track

FRAME_S = 1 / 30
FRAMES_AT_ONCE = 2


class LiveEndoscope:
    def __init__(self, renderer: Renderer, track: Track, nodes: ScopeNodes, onFrame: Callable[[], None]) -> None:
        self.renderer, self.track, self.nodes = renderer, track, nodes
        self.position = track.span[0]
        """Along the track; after steering, the nearest place on it."""
        self.pose: np.ndarray = track.poseAt(self.position)
        """Camera to LPS. While the tip moves, the pictures are a frame or two behind."""
        self.framesShown = 0
        self.recorded: list[np.ndarray] | None = None
        self._onFrame = onFrame
        self._coming: deque[tuple[int, np.ndarray]] = deque()
        self._moving = False

    def _moveTo(self, position: float, pose: np.ndarray) -> int:
        self.position, self.pose = position, pose
        if self.recorded is not None and not np.array_equal(self.recorded[-1], pose):
            self.recorded.append(pose)
        ticket = self.renderer.ask("render", pose, round(self.track.indexAt(position)))
        self._coming.append((ticket, pose))
        return ticket

    def _showNextIfReady(self) -> None:
        if self._coming and self.renderer.hasAnswer(self._coming[0][0]):
            ticket, pose = self._coming.popleft()
            self.nodes.show(pose, *self.renderer.take(ticket))
            self.framesShown += 1
            self._onFrame()

    def _showUpTo(self, ticket: int) -> Steps[None]:
        while self._coming and self._coming[0][0] <= ticket:
            yield Stage("")
            self._showNextIfReady()

    def redraw(self) -> Steps[None]:
        return self._showUpTo(self._moveTo(self.position, self.pose))

    def goTo(self, position: float) -> Steps[None]:
        position = float(np.clip(position, *self.track.span))
        return self._showUpTo(self._moveTo(position, self.track.poseAt(position)))

    def lookFrom(self, viewpointMm: np.ndarray, targetMm: np.ndarray) -> Steps[None]:
        forward = targetMm - viewpointMm
        pose = look_along(viewpointMm, forward, np.eye(3)[np.abs(forward).argmin()])
        return self._showUpTo(self._moveTo(self.track.positionNear(viewpointMm), pose))

    def steer(self, moveMm: tuple[float, float, float], turnDegrees: tuple[float, float, float]) -> Steps[None]:
        """Both are along the camera's own axes: x right, y down, z forward."""
        turn = vtk.vtkTransform()
        for rotate, degrees in zip((turn.RotateX, turn.RotateY, turn.RotateZ), turnDegrees, strict=True):
            rotate(degrees)
        while self._moving:  # Each move starts where the last one ended.
            yield Stage("")
        self._moving = True
        try:
            pose = self.pose @ slicer.util.arrayFromVTKMatrix(turn.GetMatrix())
            pose[:3, 3] = yield from self.renderer.call("moveTip", pose[:3, 3], pose[:3, 3] + pose[:3, :3] @ moveMm)
        finally:
            self._moving = False
        yield from self._showUpTo(self._moveTo(self.track.positionNear(pose[:3, 3]), pose))

    def play(self, rate: Callable[[], float], isWanted: Callable[[], bool]) -> Steps[None]:
        """Move at `rate()` units of the track a second, until its end."""
        due = time.monotonic()
        latest, ticket = due - FRAME_S, -1
        while isWanted() and self.position != self.track.span[rate() > 0]:
            now = time.monotonic()
            if now >= due and len(self._coming) < FRAMES_AT_ONCE:
                # After a stall it goes on from where it was, and skips no wall.
                position = float(np.clip(self.position + rate() * min(now - latest, 4 * FRAME_S), *self.track.span))
                latest, due = now, max(due + FRAME_S, now)
                ticket = self._moveTo(position, self.track.poseAt(position))
            self._showNextIfReady()
            yield Stage("", pauseMs=0 if self._coming else 1)
        yield from self._showUpTo(ticket)
