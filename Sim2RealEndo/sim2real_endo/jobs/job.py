"""A job as its owner sees it. Only the standard library and filelock are needed, so Slicer can hold one."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import sim2real_endo
from sim2real_endo.commands import command_for
from sim2real_endo.consent import CONSENT_VARIABLE
from sim2real_endo.errors import UserError
from sim2real_endo.jobs.claim import create_job, reopen_job
from sim2real_endo.jobs.folder import EVENTS, LOG, STATUS, STOP, beside, read_options
from sim2real_endo.jobs.status import Status, log_tail, read_status
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.storage import is_marker


class Job:
    """Any command in a background process that outlives its parent.

    >>> job = Job.start(TrainOptions(task="depth", sim=["frames"], out="run"))
    >>> job.status().step
    >>> Job("run").wait().state
    """

    def __init__(self, folder: Path | str) -> None:
        """Open an existing job by its own folder or by its output folder."""
        folder = Path(os.path.abspath(folder))
        found = [path for path in (folder, beside(folder)) if is_marker(path / STATUS)]
        if not found:
            raise UserError(f"{folder} is not a run or a background job: it has no {STATUS} of ours. Check the path.")
        self.folder = found[0]
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(
        cls,
        options: OutputOptions,
        *,
        folder: Path | None = None,
        interpreter: str | None = None,
        environment: Mapping[str, str] | None = None,
        allow_downloads: bool = False,
    ) -> Self:
        """Start a job. Its files go in the run folder for `train`; otherwise in `folder`, by default `<out>.job`."""
        if options.overwrite:
            options.require_inputs()  # A mistyped path must not cost the earlier run.
        folder = options.out if command_for(options).out_is_job else folder or beside(options.out)
        create_job(folder, options)
        job = cls(folder)
        job._launch(interpreter, environment, allow_downloads)
        return job

    def resume(
        self,
        *,
        interpreter: str | None = None,
        environment: Mapping[str, str] | None = None,
        allow_downloads: bool = False,
    ) -> None:
        """Go on, in the background, from what was last saved. A finished job is left as it is."""
        if self.status().state != "finished":
            reopen_job(self.folder, self._launch_ended)
            self._launch(interpreter, environment, allow_downloads)

    @property
    def options(self) -> OutputOptions:
        return read_options(self.folder)

    def status(self) -> Status:
        return read_status(self.folder, self._launch_ended)

    def stop(self) -> None:
        """Ask the worker, on any host, to save and stop."""
        if self.status().active:
            (self.folder / STOP).touch()

    def kill(self) -> None:
        """Stop a worker on this host at once, losing what it has not saved."""
        self.stop()
        status = self.status()
        if status.state == "running" and status.on_this_host:
            with suppress(ProcessLookupError):
                os.kill(status.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def wait(self, timeout_s: float = float("inf")) -> Status:
        """Return the status once the job has ended or the time is up."""
        deadline = time.monotonic() + timeout_s
        while (status := self.status()).active and time.monotonic() < deadline:
            time.sleep(0.1)
        return status

    def log_tail(self) -> str:
        return log_tail(self.folder)

    def history(self) -> dict[str, dict[int, float]]:
        """Each loss and score by step. Steps that were done again after a resume count once."""
        curves: dict[str, dict[int, float]] = {}
        path = self.folder / EVENTS
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):  # A line that is being written, or that a kill cut short.
                event = json.loads(line)
                for name, value in event.get("values", {}).items():
                    if value is not None:
                        curves.setdefault(name, {})[event["step"]] = value
        return {name: dict(sorted(curve.items())) for name, curve in curves.items()}

    @property
    def _launch_ended(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def _launch(self, interpreter: str | None, environment: Mapping[str, str] | None, allow_downloads: bool) -> None:
        variables = worker_environment(environment)
        if allow_downloads:
            variables[CONSENT_VARIABLE] = "1"
        # -P: a file such as random.py in the working directory must not shadow a library.
        arguments = [interpreter or sys.executable, "-P", "-m", "sim2real_endo.jobs.worker", str(self.folder)]
        windows_flags = sum(getattr(subprocess, name, 0) for name in ("CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW"))
        with (self.folder / LOG).open("ab") as log:
            try:
                self._process = subprocess.Popen(
                    arguments,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    creationflags=windows_flags,
                )
            except OSError as error:
                message = f"Could not start {arguments[0]}: {error.strerror}. Choose another Python interpreter."
                Status(self.status().command, state="failed", error=message).write(self.folder)
                raise UserError(message) from None


def worker_environment(environment: Mapping[str, str] | None = None) -> dict[str, str]:
    """`environment`, or this process's, such that any interpreter imports this copy of the engine."""
    variables = dict(os.environ if environment is None else environment)
    search_path = [str(Path(sim2real_endo.__file__).parents[1]), variables.get("PYTHONPATH", "")]
    return {**variables, "PYTHONPATH": os.pathsep.join(filter(None, search_path)), "PYTHONUNBUFFERED": "1"}
