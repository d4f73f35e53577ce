"""Run or resume a command in this process."""

import os
from pathlib import Path
from typing import Any

from sim2real_endo.commands import command_for
from sim2real_endo.jobs.claim import create_job, holding_output, reopen_job
from sim2real_endo.jobs.job import Job
from sim2real_endo.jobs.signals import stop_on_signals
from sim2real_endo.jobs.worker import work_in
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.progress import SILENT, Progress


def is_follower() -> bool:
    """Whether this is one of `torchrun`'s processes other than the first, which alone owns the run folder."""
    return "LOCAL_RANK" in os.environ and os.environ.get("RANK", "0") != "0"


def run(options: OutputOptions, progress: Progress = SILENT) -> dict[str, Any]:
    """Do what the options describe, and return the result's facts with a `summary` sentence."""
    command = command_for(options)
    if not command.out_is_job:
        with holding_output(options.out):
            return command.call(options, progress)
    if is_follower():
        return _follow(options)
    command.check(options)
    create_job(options.out, options)
    return work_in(options.out, progress, checked=True)


def resume(folder: Path | str, progress: Progress = SILENT) -> dict[str, Any]:
    """Go on from what a job last saved. A finished job is left as it is."""
    job = Job(folder)
    status = job.status()
    if status.state == "finished":
        return status.result
    if is_follower():
        return _follow(job.options)
    reopen_job(job.folder)
    return work_in(job.folder, progress)


def _follow(options: OutputOptions) -> dict[str, Any]:
    # It must outlast the signal that all get, so that the first process can save and tell it to stop.
    with stop_on_signals():
        return command_for(options).call(options, SILENT)
