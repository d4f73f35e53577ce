"""Slicer's end of the connection to `worker`: a local socket or named pipe, to which only they have the key."""

import itertools
import logging
import os
import secrets
import subprocess
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.jobs.job import worker_environment
from Sim2RealEndoCommon.tasks import Stage, Steps
from Sim2RealEndoCommon.workers import NO_CONSOLE_WINDOW, scratchFolder, slicerInterpreter
from VirtualEndoscopyLib.worker import KEY_VARIABLE


def _ended() -> UserError:
    return UserError(_("The endoscope's renderer has ended, perhaps for lack of memory. Start the endoscope again."))


class Renderer:
    def __init__(self, process: subprocess.Popen[bytes], connection: Any) -> None:
        self.process, self._connection = process, connection
        self._tickets = itertools.count()
        self._replies: dict[int, tuple[Any, str]] = {}

    @classmethod
    def start(cls, stage: str) -> Steps["Renderer"]:
        interpreter, key = slicerInterpreter(), secrets.token_hex(16)
        environment = worker_environment(interpreter.environment) | {KEY_VARIABLE: key}
        environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).parents[1])
        with scratchFolder() as folder:
            address = folder / "address"
            process = subprocess.Popen(
                [interpreter.path, "-P", "-m", "VirtualEndoscopyLib.worker", str(address)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                creationflags=NO_CONSOLE_WINDOW,
            )
            while not address.exists():  # If this is cancelled, the worker finds its folder gone, and ends.
                if process.poll() is not None:
                    raise _ended()
                yield Stage(stage, pauseMs=20)
            return cls(process, Client(os.fsdecode(address.read_bytes()), authkey=key.encode()))

    @property
    def open(self) -> bool:
        return not self._connection.closed

    def close(self) -> None:
        """The worker ends when it finds the connection closed."""
        self._connection.close()

    def ask(self, name: str, *arguments: Any) -> int:
        """Start one of `worker.Calls`, and return the ticket for its answer."""
        ticket = next(self._tickets)
        self._use(self._connection.send, (ticket, name, arguments))
        return ticket

    def hasAnswer(self, ticket: int) -> bool:
        if ticket not in self._replies and self._use(self._connection.poll, 0.005):
            answered, result, error = self._use(self._connection.recv)
            self._replies[answered] = result, error
        return ticket in self._replies

    def take(self, ticket: int) -> Any:
        result, error = self._replies.pop(ticket)
        if error:
            logging.debug("%s", result)
            raise UserError(error)
        return result

    def call(self, name: str, *arguments: Any, stage: str = "") -> Steps[Any]:
        ticket = self.ask(name, *arguments)
        while not self.hasAnswer(ticket):
            yield Stage(stage)
        return self.take(ticket)

    def _use(self, method: Any, *arguments: Any) -> Any:
        if not self.open:
            raise Stopped
        try:
            return method(*arguments)
        except (EOFError, OSError):
            self.close()
            raise _ended() from None
