"""What a job is doing, as its worker last wrote it and as anyone else can tell."""

import dataclasses
import os
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sim2real_endo.jobs.folder import FORMAT_VERSION, LOG, STATUS, STOP, FolderInUse, locked
from sim2real_endo.storage import read_json, write_json

State = Literal["starting", "running", "finished", "stopped", "failed", "dead"]

# Long enough for a slow start, a shared file system's cache and clocks that differ a little.
SILENCE_LIMIT_S = 120.0


@dataclass
class Status:
    command: str
    state: State = "starting"
    stage: str = ""
    done: int = 0
    total: int | None = None
    seconds_left: float | None = None
    """For the present stage."""
    step: int | None = None
    values: dict[str, float | None] = field(default_factory=dict)
    """The latest of each loss and score."""
    notes: list[str] = field(default_factory=list)
    error: str = ""
    needs_consent: bool = False
    """Whether it failed only because a download had not been agreed to."""
    result: dict[str, Any] = field(default_factory=dict)
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    heartbeat: float = field(default_factory=time.time)

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def on_this_host(self) -> bool:
        return self.host == socket.gethostname()

    @property
    def silent_s(self) -> float:
        return time.time() - self.heartbeat

    def write(self, folder: Path) -> None:
        write_json(folder / STATUS, {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})


def read_written_status(folder: Path) -> Status:
    content = read_json(folder / STATUS, FORMAT_VERSION)
    return Status(**{entry.name: content[entry.name] for entry in dataclasses.fields(Status) if entry.name in content})


def read_status(folder: Path, launch_ended: bool = False) -> Status:
    """The written status, unless the worker has gone without saying so."""
    status = read_written_status(folder)
    if not status.active or _is_alive(folder, status, launch_ended):
        return status
    latest = read_written_status(folder)
    if latest != status:  # It moved on while we looked.
        return latest
    if (folder / STOP).exists():
        return dataclasses.replace(status, state="stopped", seconds_left=None)
    return dataclasses.replace(status, state="dead", seconds_left=None, error=_cause_of_death(folder, status))


def log_tail(folder: Path, size_bytes: int = 20_000) -> str:
    path = folder / LOG
    if not path.exists():
        return ""
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - size_bytes))
        return log.read().decode(errors="replace")


def _is_alive(folder: Path, status: Status, launch_ended: bool) -> bool:
    if status.state == "starting":
        return not launch_ended and status.silent_s < SILENCE_LIMIT_S
    if not status.on_this_host or not os.access(folder, os.W_OK):
        return status.silent_s < SILENCE_LIMIT_S
    try:
        with locked(folder, wait_s=0):
            return False
    except FolderInUse:
        return True


def _cause_of_death(folder: Path, status: Status) -> str:
    lines = log_tail(folder).strip().splitlines()
    if status.state == "starting":
        said = f" It said: {lines[-1]}" if lines else ""
        return f"The worker did not start; check that its interpreter is Python 3.11 or later.{said}"
    this_attempt = lines[max((i for i, line in enumerate(lines) if " Started on " in line), default=0) :]
    crashes = [line for line in this_attempt if line.startswith(("Fatal Python error", "Windows fatal exception"))]
    if crashes:
        cause = f"The worker crashed ({crashes[-1].partition(': ')[2]}); {LOG} shows where."
    elif status.on_this_host:
        cause = "The worker was killed: by a person, by the system for lack of memory, or by a restart."
    else:
        cause = f"The worker on {status.host} has been silent for {status.silent_s / 60:.0f} minutes."
    return f"{cause} Resume the job to go on from where it last saved."
