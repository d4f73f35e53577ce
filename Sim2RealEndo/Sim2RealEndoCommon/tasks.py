"""Actions that block or run in the background, from one piece of code.

An action is a generator. It yields a `Stage` whenever the window may have a turn, and returns its result:

    def _steps(self):
        array = yield from inThread(_("Reading"), read, path)
        result = yield from watchJob(startJob(options))
        return result

    Task(self._steps()).wait()      # blocks, and returns the result or raises UserError
    Task(self._steps()).start()     # returns at once; a timer does the rest
"""

import concurrent.futures
import logging
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import qt
import slicer

from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.failures import explain

Result = TypeVar("Result")


@dataclass(frozen=True)
class Stage:
    name: str
    done: int = 0
    total: int | None = None
    secondsLeft: float | None = None
    pauseMs: int = 0
    """How long to leave it before asking again."""


Steps = Generator[Stage, None, Result]


def reportFailure(error: Exception) -> str:
    """The message for the user. A fault of ours also goes to Slicer's log, with its traceback."""
    if not isinstance(error, UserError):
        logging.error("Sim2RealEndo failed", exc_info=error)
    return explain(error)


class Task:
    """One running action. Closing the scene cancels it, unless it has no need of the scene."""

    # A background task runs to its end even if its caller keeps no reference to it.
    _running: ClassVar[set["Task"]] = set()

    def __init__(self, steps: Steps[Any], needsScene: bool = True) -> None:
        self.state: Literal["running", "finished", "stopped", "failed"] = "running"
        self.stage = Stage("")
        self.result: Any = None
        self.error: Exception | None = None
        self.message = ""
        """Why it failed, with the remedy."""
        self._steps = steps
        self._cancelling = self._cancelDelivered = self._started = False
        self._listeners: list[Callable[[Task], None]] = []
        scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel()) if needsScene else None

    @property
    def active(self) -> bool:
        return self.state == "running"

    def start(self) -> "Task":
        """Do the first step now, so that the action reads the scene as it is at this call."""
        if not self._started:
            self._started = True
            self._running.add(self)
            self._tick()
        return self

    def wait(self) -> Any:
        """Return the result, keeping the window alive meanwhile. Raises what the action raised, or `Stopped`."""
        self.start()
        while self.active:
            slicer.app.processEvents()
            time.sleep(0.002)
        if self.error:
            raise self.error
        return self.result

    def cancel(self) -> None:
        self._cancelling = True

    def listen(self, listener: Callable[["Task"], None]) -> None:
        """Call `listener(task)` now, after every step, and a last time when the task has ended."""
        if self.active:
            self._listeners.append(listener)
        listener(self)

    def forget(self, listener: Callable[["Task"], None]) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    @classmethod
    def abandonAll(cls) -> None:
        """Let every action clean up now, so that quitting leaves no worker and no copy of a scan behind."""
        for task in cls._running:
            task.state, task.error = "stopped", Stopped()
            task._steps.close()

    def _tick(self) -> None:
        if not self.active:
            return
        self._step()
        if self.active:
            qt.QTimer.singleShot(self.stage.pauseMs, self._tick)
        else:
            self._running.discard(self)
            if self._observer:
                slicer.mrmlScene.RemoveObserver(self._observer)
        for listener in list(self._listeners):
            listener(self)

    def _step(self) -> None:
        try:
            if self._cancelling and not self._cancelDelivered:
                self._cancelDelivered = True
                self.stage = self._steps.throw(Stopped())
            else:
                self.stage = next(self._steps)
        except StopIteration as end:
            self.state, self.result = "finished", end.value
        except Stopped as stop:
            self.state, self.error = "stopped", stop
        except Exception as error:
            self.state, self.error, self.message = "failed", error, reportFailure(error)


slicer.app.connect("aboutToQuit()", Task.abandonAll)


def inThread(name: str, function: Callable[..., Result], *arguments: Any) -> Steps[Result]:
    """Call a function that touches neither the scene nor Qt. If cancelled, it still ends before the task does."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = pool.submit(function, *arguments)
        try:
            yield from _until(future, name)
        except Stopped:
            yield from _until(future, name)
            raise
        return future.result()


def _until(future: concurrent.futures.Future[Any], name: str) -> Steps[None]:
    # Slicer holds Python's lock while it idles, so other threads run only while this one waits here.
    while not concurrent.futures.wait([future], timeout=0.02).done:
        yield Stage(name)
    yield Stage(name)
