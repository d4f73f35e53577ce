"""Run the job that a folder describes: `python -m sim2real_endo.jobs.worker FOLDER`."""

import faulthandler
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from sim2real_endo.commands import command_for
from sim2real_endo.jobs.claim import holding_output
from sim2real_endo.jobs.folder import locked, read_options
from sim2real_endo.jobs.process import tune_process
from sim2real_endo.jobs.recorder import Recorder
from sim2real_endo.jobs.signals import stop_on_signals
from sim2real_endo.jobs.status import read_written_status
from sim2real_endo.progress import SILENT, Progress


def work_in(folder: Path, shown: Progress, checked: bool = False) -> dict[str, Any]:
    command_name = read_written_status(folder).command
    with locked(folder), stop_on_signals() as signalled, Recorder(folder, command_name, shown, signalled) as recorder:
        options = read_options(folder)
        command = command_for(options)
        if not checked:
            command.check(options)
        with nullcontext() if command.out_is_job else holding_output(options.out):
            recorder.status.result = command.call(options, recorder)
    return recorder.status.result


def main() -> int:
    faulthandler.enable()
    tune_process()
    folder = Path(sys.argv[1])
    try:
        work_in(folder, SILENT)
    except Exception:
        if read_written_status(folder).active:
            raise  # Nothing has recorded it, so let it reach the log.
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
