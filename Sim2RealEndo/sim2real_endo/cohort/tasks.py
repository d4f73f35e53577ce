"""Run many commands, each in a process of its own, so that a crash or a leak in one cannot touch the rest."""

from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from sim2real_endo.datasets.parallel import CORES
from sim2real_endo.errors import UserError
from sim2real_endo.failures import explain
from sim2real_endo.jobs.folder import FolderInUse
from sim2real_endo.jobs.job import Job
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.progress import Progress

_MOST_BY_DEFAULT = 4  # A scan takes up to 2 GB.
_CONNECT_S = 10


@contextmanager
def open_executor(scheduler: str | None, workers: int | None) -> Iterator[Executor]:
    if scheduler is None:
        with ThreadPoolExecutor(workers or min(CORES, _MOST_BY_DEFAULT)) as executor:
            yield executor
        return
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {scheduler}. Start one, or check the address.") from None
    with client:
        yield client.get_executor(pure=False)


def run_task(options: OutputOptions, job_folder: Path) -> str:
    """Return why the command failed, or nothing."""
    if not job_folder.parent.is_dir():
        return "A worker cannot see the output folder. Put it on a file system that all workers share."
    try:
        job = Job.start(options, folder=job_folder)
    except FolderInUse:
        job = Job(job_folder)  # It outlived a cohort run that was killed.
    status = job.wait()
    return "" if status.state == "finished" else status.error or "It was stopped."


def run_tasks(
    executor: Executor, stage: str, tasks: Mapping[str, OutputOptions], jobs: Path, progress: Progress
) -> dict[str, str]:
    """Return the reason for each task that failed, by name."""
    if not tasks:
        return {}
    progress.stage(stage, len(tasks))
    jobs.mkdir(parents=True, exist_ok=True)
    pending = {executor.submit(run_task, options, jobs / name): name for name, options in tasks.items()}
    failures = {}
    try:
        while pending:
            progress.raise_if_stopped()
            for future in wait(pending, timeout=0.2, return_when=FIRST_COMPLETED).done:
                name, error = pending.pop(future), future.exception()
                if reason := explain(error) if error else future.result():
                    failures[name] = reason
                progress.count()
    finally:
        for future in pending:
            future.cancel()
        for name in pending.values():
            with suppress(UserError):  # It had not begun.
                Job(jobs / name).stop()
    return failures
