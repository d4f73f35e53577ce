"""`sim2real-endo runs status|stop|resume|wait RUN`."""

import argparse
import dataclasses
import datetime
import json
from collections.abc import Sequence

from sim2real_endo.cli.flags import Parser
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.jobs.foreground import resume
from sim2real_endo.jobs.job import Job
from sim2real_endo.jobs.status import Status
from sim2real_endo.progress import Progress

SUMMARY = "Show, stop, resume or wait for a training run or a background job."


def parse_runs(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("runs", SUMMARY)
    parser.add_argument("action", choices=("status", "stop", "resume", "wait"))
    parser.add_argument("run", metavar="RUN", help="The folder that was given to --out.")
    parser.add_argument("--detach", action="store_true", help="Return at once from stop or resume.")
    parser.add_argument("--json", action="store_true", help="Print the status as JSON.")
    return parser.parse_args(arguments)


def manage_run(flags: argparse.Namespace, progress: Progress) -> str:
    job = Job(flags.run)
    if flags.action == "resume" and not flags.detach:
        return resume(job.folder, progress)["summary"]
    if flags.action == "resume":
        job.resume()
    if flags.action == "stop":
        job.stop()
    if flags.action in ("stop", "wait") and not flags.detach:
        while job.wait(timeout_s=0.2).active:
            progress.raise_if_stopped()
    status = job.status()
    if flags.action == "wait" and status.state == "stopped":
        raise Stopped
    if flags.action == "wait" and status.error:
        raise UserError(status.error)
    return json.dumps(dataclasses.asdict(status), indent=2) if flags.json else describe(status)


def describe(status: Status) -> str:
    lines = [f"{status.command}: {status.state}"]
    if status.stage and status.state != "finished":
        lines.append(status.stage + (f": {status.done:,} of {status.total:,}" if status.total else ""))
    if status.seconds_left is not None:
        lines.append(f"Time left: {datetime.timedelta(seconds=round(status.seconds_left))}")
    if status.values:
        values = (f"{name} {value:.4g}" for name, value in status.values.items() if value is not None)
        lines.append(f"Step {status.step:,}: {', '.join(values)}")
    if status.state == "running":
        lines.append(f"Last heartbeat {max(0, status.silent_s):.0f} s ago, from process {status.pid} on {status.host}")
    return "\n".join(filter(None, [*lines, *status.notes, status.error, status.result.get("summary")]))
