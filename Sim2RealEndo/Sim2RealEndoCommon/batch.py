"""What batch.py runs."""

import os
import queue
import subprocess
import sys
import threading
from typing import Any, TextIO

from sim2real_endo.consent import CONSENT_VARIABLE
from sim2real_endo.errors import UserError
from sim2real_endo.failures import explain
from sim2real_endo.jobs.job import worker_environment
from Sim2RealEndoCommon import installer
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.workers import (
    NO_CONSOLE_WINDOW,
    Interpreter,
    learningInterpreter,
    networkInterpreter,
    slicerInterpreter,
)

# The others may need PyTorch, and so run under the interpreter that is set for learning.
_WITHOUT_LEARNING = ("phantom", "segment", "render", "fit", "frames", "cohort", "coverage", "reconstruct")


def runCommandLine(arguments: list[str]) -> int:
    """Run a command in a process of its own, as the modules do, and return its exit status."""
    try:
        command = next((argument for argument in arguments if argument != "--yes"), "--help")
        interpreter = _interpreterFor(command)
        if interpreter.isSlicers and not {"--help", "--version", "doctor"} & {command, *arguments}:
            _installMissing(agreed="--yes" in arguments or os.environ.get(CONSENT_VARIABLE) == "1")
        return _relay(interpreter, arguments)
    except Exception as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 1


def _interpreterFor(command: str) -> Interpreter:
    if command in _WITHOUT_LEARNING:
        return slicerInterpreter()
    return learningInterpreter() if command == "gather" else networkInterpreter()


def _installMissing(agreed: bool) -> None:
    if missing := installer.missingPackages():
        if not agreed:
            raise UserError(f"Slicer's Python lacks {', '.join(missing)}. Add --yes to install them from pypi.org.")
        Task(installer.install(missing), needsScene=False).wait()


def _relay(interpreter: Interpreter, arguments: list[str]) -> int:
    """Slicer prints the command's lines: on Windows it may have no streams to hand down, and writing would fail."""
    lines: queue.SimpleQueue[tuple[str, TextIO] | None] = queue.SimpleQueue()

    def read(pipe: Any, stream: TextIO) -> None:
        for line in pipe:
            lines.put((line, stream))
        lines.put(None)

    with subprocess.Popen(
        [interpreter.path, "-P", "-m", "sim2real_endo", *arguments],
        env=worker_environment(interpreter.environment) | {"PYTHONIOENCODING": "utf-8:replace"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        creationflags=NO_CONSOLE_WINDOW,
    ) as process:
        readers = [(process.stdout, sys.stdout), (process.stderr, sys.stderr)]
        for reader in readers:
            threading.Thread(target=read, args=reader, daemon=True).start()
        for _reader in readers:
            for line, stream in iter(lines.get, None):
                print(line, end="", file=stream, flush=True)
    return process.returncode
