"""Whole processes, timed from their start to their end."""

import json
import os
import subprocess
import sys
import time

from slicer_host.launch import CHECKOUT


class Failure(Exception):
    pass


def run_python(*arguments, python=sys.executable):
    """Seconds, processor seconds and the peak memory of its largest process. The engine need not be installed."""
    search_path = filter(None, [os.environ.get("PYTHONPATH"), CHECKOUT / "Sim2RealEndo", CHECKOUT / "Testing"])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, search_path))}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    start = time.perf_counter()
    with subprocess.Popen([python, *map(str, arguments)], env=environment, **streams) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise Failure(messages.decode(errors="replace").strip() or f"It ended with status {status}.")
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return {"seconds": seconds, "processor_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": peak_mb}


def run_command(command, options, out):
    """`options` of None is for what writes no folder."""
    if options is None:
        return run_python("-m", "sim2real_endo", *command.split())
    out.parent.mkdir(parents=True, exist_ok=True)
    file = out.with_name(f"{out.name}.json")
    file.write_text(json.dumps(options, default=str))
    return run_python("-m", "sim2real_endo", command, "--options", file, "--out", out)
