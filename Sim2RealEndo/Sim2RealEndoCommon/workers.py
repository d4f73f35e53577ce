"""Starting the engine's jobs from Slicer, and following them."""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import ConsentNeeded, Stopped, UserError
from sim2real_endo.jobs.job import Job
from sim2real_endo.learning.weights import WEIGHTS_VARIABLE
from sim2real_endo.options.base import OutputOptions
from Sim2RealEndoCommon.preferences import PRETRAINED_FOLDER, Preference
from Sim2RealEndoCommon.tasks import Stage, Steps

_INTERPRETER = Preference("Interpreter")
NO_CONSOLE_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_POLL_MS = 100
_GRACE_S = 10.0


@dataclass(frozen=True)
class Interpreter:
    """A Python, and the environment in which it works."""

    path: str
    environment: dict[str, str]
    isSlicers: bool


def slicerInterpreter() -> Interpreter:
    path = shutil.which("PythonSlicer")
    if not path:
        raise UserError(_("PythonSlicer was not found. Start Slicer with its launcher, not with SlicerApp-real."))
    return Interpreter(path, dict(os.environ), True)


def outsideInterpreterPath() -> str:
    """The setting; empty for Slicer's own Python. It belongs to the computer, so no scene can name a program to run."""
    return _INTERPRETER.get()


def setOutsideInterpreterPath(path: str) -> None:
    _INTERPRETER.set(path)


def learningInterpreter() -> Interpreter:
    """The Python for everything that needs PyTorch."""
    path = outsideInterpreterPath()
    if not path:
        return slicerInterpreter()
    found = shutil.which(os.path.expanduser(path))
    if not found:
        message = _("There is no Python program at {path}. Choose another in Set-up, or clear it to use Slicer's own.")
        raise UserError(message.format(path=path))
    # Slicer's own environment would make it load Slicer's libraries.
    return Interpreter(found, slicer.util.startupEnvironment(), False)


def networkInterpreter() -> Interpreter:
    """The chosen Python, told of the folder of weights that stands in for downloads."""
    interpreter, weights = learningInterpreter(), PRETRAINED_FOLDER.get()
    if not weights:
        return interpreter
    return replace(interpreter, environment={**interpreter.environment, WEIGHTS_VARIABLE: weights})


def startJob(
    options: OutputOptions, interpreter: Interpreter, folder: Path | None = None, allowDownloads: bool = False
) -> Job:
    return Job.start(
        options,
        folder=folder,
        interpreter=interpreter.path,
        environment=interpreter.environment,
        allow_downloads=allowDownloads,
    )


def watchJob(job: Job) -> Steps[dict[str, Any]]:
    """Follow a job to its end and return its result. Cancelling the task stops the job."""
    try:
        while (status := job.status()).active:
            yield Stage(status.stage or _("Starting"), status.done, status.total, status.seconds_left, _POLL_MS)
    except Stopped:
        job.stop()
        deadline = time.monotonic() + _GRACE_S
        while job.status().active:
            if time.monotonic() > deadline:
                job.kill()
            yield Stage(_("Stopping"), pauseMs=_POLL_MS)
        raise
    if status.state == "stopped":
        raise Stopped
    if status.state != "finished":
        raise (ConsentNeeded if status.needs_consent else UserError)(status.error)
    return status.result


@contextmanager
def scratchFolder(names: Mapping[str, str] | None = None) -> Iterator[Path]:
    """A private folder for what passes between the scene and a worker. It is removed afterwards, scans and all.

    An error that speaks of a file in it gets the file's entry in `names`, which is what the user knows it by.
    """
    temporary = slicer.app.temporaryPath
    with tempfile.TemporaryDirectory(prefix="Sim2RealEndo-", dir=temporary, ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        except UserError as error:
            for file, name in (names or {}).items():
                error.args = (str(error).replace(str(Path(folder, file)), f'"{name}"'),)
            raise


def runJob(
    options: OutputOptions, interpreter: Interpreter | None = None, allowDownloads: bool = False
) -> Steps[dict[str, Any]]:
    """Run a command in a worker, by default with Slicer's own Python, and keep none of the job's own files."""
    with scratchFolder() as folder:
        job = startJob(options, interpreter or slicerInterpreter(), folder / "job", allowDownloads)
        try:
            return (yield from watchJob(job))
        except UserError as error:
            logging.debug("%s\n%s", error, job.log_tail())
            raise
        except GeneratorExit:  # Slicer is quitting.
            job.kill()
            job.wait(_GRACE_S)
            raise
