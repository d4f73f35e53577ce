"""Taking a folder for a command, or for a new or a resumed job, without harming what is in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sim2real_endo.commands import command_for
from sim2real_endo.errors import UserError
from sim2real_endo.jobs.folder import BOOKKEEPING, EVENTS, STATUS, STOP, FolderInUse, locked, write_config
from sim2real_endo.jobs.status import Status, read_status
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.own_files import JOB, LOCK, own_files, remove_files
from sim2real_endo.storage import check_output, is_empty, is_marker


@contextmanager
def holding_output(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder that is not a job's own, and leave no trace of that."""
    if folder.is_file():
        check_output(folder, overwrite=False, marker="")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder):
            try:
                yield
            finally:
                with suppress(OSError):  # On Windows it is open, and filelock removes it.
                    if not is_marker(folder / STATUS):
                        (folder / LOCK).unlink()
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


def create_job(folder: Path, options: OutputOptions) -> None:
    """Leave `folder` holding a job that is about to start."""
    _check_new(folder, options)
    folder.mkdir(parents=True, exist_ok=True)
    with _claimed(folder):
        _check_new(folder, options)
        remove_files(folder, own_files(folder, JOB) - {LOCK, STATUS})
        Status(command_for(options).name).write(folder)
        write_config(folder, options)


def reopen_job(folder: Path, launch_ended: bool = False) -> None:
    """Mark a job that has ended as about to start again."""
    with _claimed(folder, launch_ended) as earlier:
        assert earlier is not None
        (folder / STOP).unlink(missing_ok=True)
        Status(earlier.command).write(folder)


def _check_new(folder: Path, options: OutputOptions) -> None:
    is_job = is_marker(folder / STATUS) and ((folder / LOCK).exists() or (folder / EVENTS).exists())
    if is_job and (status := read_status(folder)).active:
        raise FolderInUse(folder, status.host)
    if folder.is_dir() and is_empty(folder, ignoring=BOOKKEEPING if is_job else ()):
        return  # An attempt that made nothing leaves nothing to lose.
    if is_job and not options.overwrite:
        raise UserError(
            f"{folder} already holds a run. Continue it with `runs resume`, give --out a new folder, "
            "or add --overwrite to replace it."
        )
    check_output(folder, overwrite=is_job, marker=STATUS)


@contextmanager
def _claimed(folder: Path, launch_ended: bool = False) -> Iterator[Status | None]:
    def current() -> Status | None:
        return read_status(folder, launch_ended) if (folder / STATUS).exists() else None

    earlier = current()
    if earlier and earlier.active:
        raise FolderInUse(folder, earlier.host)
    with locked(folder):
        latest = current()
        if latest and (earlier is None or latest.heartbeat != earlier.heartbeat):  # Someone else was quicker.
            raise FolderInUse(folder, latest.host)
        yield earlier
