"""The entry point: choose the command, run it, and turn any failure into one message and a status."""

import difflib
import io
import os
import sys
from collections.abc import Sequence

from sim2real_endo import __version__
from sim2real_endo.cli import doctor, runs
from sim2real_endo.cli.flags import PROGRAM, UsageError, parse_command
from sim2real_endo.cli.terminal import TerminalProgress
from sim2real_endo.commands import COMMANDS, Command
from sim2real_endo.consent import CONSENT_VARIABLE
from sim2real_endo.errors import Stopped
from sim2real_endo.failures import DEBUG_VARIABLE, explain
from sim2real_endo.jobs.foreground import is_follower, run
from sim2real_endo.jobs.job import Job
from sim2real_endo.jobs.process import tune_process
from sim2real_endo.jobs.signals import stop_on_signals
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.progress import Progress

FAILED, MISUSED, STOPPED = 1, 2, 130
SUMMARIES = {name: command.summary for name, command in COMMANDS.items()} | {
    "runs": runs.SUMMARY,
    "doctor": doctor.SUMMARY,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's own, and return its exit status."""
    if arguments is None:
        tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Redirected on Windows, it cannot hold every path's letters.
    try:
        with stop_on_signals() as signalled, TerminalProgress(signalled) as progress:
            output = _dispatch(list(sys.argv[1:] if arguments is None else arguments), progress)
    except SystemExit as help_shown:
        return int(help_shown.code or 0)
    except (Stopped, KeyboardInterrupt):
        print("Stopped. `runs resume` continues a run; run any other command again to finish it.", file=sys.stderr)
        return STOPPED
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE) == "1":
            raise
        print(f"Error: {explain(error)}", file=sys.stderr)
        return MISUSED if isinstance(error, UsageError) else FAILED
    if output and not is_follower():
        print(output)
    return 0


def _dispatch(arguments: list[str], progress: Progress) -> str:
    if "--yes" in arguments:
        arguments = [argument for argument in arguments if argument != "--yes"]
        os.environ[CONSENT_VARIABLE] = "1"
    name, *rest = arguments or ["--help"]
    if name in ("--help", "-h", "help"):
        return _overview()
    if name == "--version":
        return f"{PROGRAM} {__version__}"
    if name == "runs":
        return runs.manage_run(runs.parse_runs(rest), progress)
    if name == "doctor":
        return doctor.run_doctor(rest)
    if name not in COMMANDS:
        nearest = difflib.get_close_matches(name, SUMMARIES, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"`{PROGRAM} --help` lists them."
        raise UsageError(f"There is no command {name!r}. {advice}")
    options, flags = parse_command(COMMANDS[name], rest)
    return _detach(COMMANDS[name], options) if flags.detach else run(options, progress)["summary"]


def _detach(command: Command, options: OutputOptions) -> str:
    options.require_inputs()
    command.check(options)
    job = Job.start(options)
    return f"Started in the background. `{PROGRAM} runs status` shows how it goes, given {job.folder}"


def _overview() -> str:
    commands = "\n".join(f"  {name:<12} {summary}" for name, summary in SUMMARIES.items())
    return (
        f"usage: {PROGRAM} COMMAND [options]\n\n"
        "Ground truth for endoscopy, from CT. Research software, not a medical device.\n\n"
        f"commands:\n{commands}\n\n`{PROGRAM} COMMAND --help` describes each."
    )
