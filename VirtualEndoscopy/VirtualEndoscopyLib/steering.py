"""Keyboard and mouse in the endoscope's views."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import qt

from VirtualEndoscopyLib.live import FRAME_S

_MM_PER_S, _DEGREES_PER_S = 25.0, 70.0
_WHEEL_MM = 2.0
_DEGREES_ACROSS_VIEW = 120.0
_KEYS = {
    "w": ("forwardMm", _MM_PER_S),
    "s": ("forwardMm", -_MM_PER_S),
    "d": ("rightMm", _MM_PER_S),
    "a": ("rightMm", -_MM_PER_S),
    "r": ("upMm", _MM_PER_S),
    "f": ("upMm", -_MM_PER_S),
    "right": ("rightDegrees", _DEGREES_PER_S),
    "left": ("rightDegrees", -_DEGREES_PER_S),
    "up": ("upDegrees", _DEGREES_PER_S),
    "down": ("upDegrees", -_DEGREES_PER_S),
    "e": ("rollDegrees", _DEGREES_PER_S),
    "q": ("rollDegrees", -_DEGREES_PER_S),
}


class Steering:
    """Gathers events and steers once a frame, so that a fast mouse cannot queue up pictures."""

    def __init__(self, steer: Callable[[dict[str, float]], bool], togglePlay: Callable[[], None]) -> None:
        self._steer, self._togglePlay = steer, togglePlay
        self._observers: dict[tuple[Any, str], int] = {}
        self._held: set[str] = set()
        self._tapped: set[str] = set()
        self._pending: dict[str, float] = defaultdict(float)
        self._dragFrom: tuple[int, int] | None = None
        self._clock = 0.0
        self._timer = qt.QTimer()
        self._timer.interval = int(1000 * FRAME_S)
        self._timer.connect("timeout()", self._tick)

    def attach(self, interactors: list[Any]) -> None:
        self.detach()
        events = ("KeyPress", "KeyRelease", "Char", "LeftButtonPress", "LeftButtonRelease", "MouseMove", "Leave")
        for interactor in interactors:
            for event in (f"{name}Event" for name in (*events, "MouseWheelForward", "MouseWheelBackward")):
                self._observers[interactor, event] = interactor.AddObserver(event, self._onEvent, 100.0)

    def detach(self) -> None:
        for (interactor, _event), tag in self._observers.items():
            interactor.RemoveObserver(tag)
        self._observers.clear()
        self._held.clear()
        self._pending.clear()
        self._dragFrom = None
        self._timer.stop()

    def _onEvent(self, interactor: Any, event: str) -> None:
        handle = self._onKey if event.startswith(("Key", "Char")) else self._onMouse
        if handle(interactor, event):
            # Slicer's own bindings would move the slice off the picture.
            interactor.GetCommand(self._observers[interactor, event]).SetAbortFlag(1)
            if not self._timer.active:
                self._clock = time.monotonic() - FRAME_S
                self._timer.start()

    def _onKey(self, interactor: Any, event: str) -> bool:
        key = (interactor.GetKeySym() or "").lower()
        if event == "KeyReleaseEvent":
            self._held.discard(key)
        elif interactor.GetControlKey():
            return False
        elif event == "KeyPressEvent" and key in _KEYS:
            self._held.add(key)
            self._tapped.add(key)
        elif event == "KeyPressEvent" and key == "space":
            self._togglePlay()
        # With B, Slicer would step the slice off the picture.
        return key in _KEYS or key in ("space", "b")

    def _onMouse(self, interactor: Any, event: str) -> bool:
        x, y = interactor.GetEventPosition()
        if event == "LeaveEvent":
            self._held.clear()  # A key that is let go elsewhere is never reported here.
            return False
        if event.startswith("MouseWheel"):
            self._pending["forwardMm"] += _WHEEL_MM if "Forward" in event else -_WHEEL_MM
        elif event.startswith("LeftButton"):
            self._dragFrom = (x, y) if "Press" in event else None
        elif self._dragFrom is None:
            return False
        else:
            degreesPerPixel = _DEGREES_ACROSS_VIEW / max(min(interactor.GetSize()), 1)
            self._pending["rightDegrees"] += (x - self._dragFrom[0]) * degreesPerPixel
            self._pending["upDegrees"] += (y - self._dragFrom[1]) * degreesPerPixel
            self._dragFrom = x, y
        return True

    def _tick(self) -> None:
        now = time.monotonic()
        seconds, self._clock = min(now - self._clock, 4 * FRAME_S), now
        for name, rate in map(_KEYS.__getitem__, self._held | self._tapped):
            self._pending[name] += rate * seconds
        self._tapped.clear()
        if not self._pending:
            self._timer.stop()
        elif self._steer(dict(self._pending)):
            self._pending.clear()
