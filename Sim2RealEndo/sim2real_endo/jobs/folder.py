"""The files of a job folder, and the lock that keeps it to one worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sim2real_endo import __version__
from sim2real_endo.commands import COMMANDS, command_for
from sim2real_endo.errors import UserError
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.own_files import LOCK
from sim2real_endo.storage import read_json, write_json

FORMAT_VERSION = 1
CONFIG = "config.json"
STATUS = "status.json"
EVENTS = "events.jsonl"
LOG = "log.txt"
STOP = "stop"
BOOKKEEPING = frozenset({CONFIG, STATUS, EVENTS, LOG, STOP})


class FolderInUse(UserError):
    def __init__(self, folder: Path, host: str = "") -> None:
        where = f" on {host}" if host else ""
        super().__init__(
            f"Another job is running in {folder}{where}. Wait for it, stop it (in the background, with `runs stop`), "
            "or use another folder."
        )


def beside(out: Path) -> Path:
    """Where the job files go for commands whose output folder holds only their result."""
    return out.with_name(out.name + ".job")


@contextmanager
def locked(folder: Path, wait_s: float = 2.0) -> Iterator[None]:
    """Hold the folder. The system drops the lock when its process dies, which is how a dead worker shows."""
    import filelock  # Here, so that Slicer's modules load before anything is installed.

    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=wait_s)
    except filelock.Timeout:
        raise FolderInUse(folder) from None
    try:
        yield
    finally:
        lock.release()


def write_config(folder: Path, options: OutputOptions) -> None:
    config = {"command": command_for(options).name, "version": __version__, "options": options.to_dict()}
    write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, **config})


def read_options(folder: Path) -> OutputOptions:
    config = read_json(folder / CONFIG, FORMAT_VERSION)
    if config.get("command") not in COMMANDS or not isinstance(config.get("options"), dict):
        raise UserError(f"{folder / CONFIG} does not describe a job. Restore it from a copy, or start a new job.")
    command, values = COMMANDS[config["command"]], config["options"]
    if command.out_is_job:
        # The folder may have moved, and what was to be overwritten is gone already.
        values = {**values, "out": folder, "overwrite": False}
    return command.options_type.from_dict(values)
