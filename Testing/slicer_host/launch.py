"""Starts the host, or the real Slicer that SIM2REAL_ENDO_SLICER names, and calls functions inside it."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

TESTING = Path(__file__).resolve().parent.parent
CHECKOUT = TESTING.parent
MODULE_FOLDERS = [CHECKOUT / name for name in ("ColonMeshBuilder", "VirtualEndoscopy", "Sim2RealEndo")]
REAL_SLICER = os.environ.get("SIM2REAL_ENDO_SLICER")


@contextmanager
def display():
    """Yield the environment for a Slicer that has a screen of its own. Elsewhere than on Linux it uses the desktop."""
    if sys.platform != "linux":
        yield dict(os.environ)
        return
    read_end, write_end = os.pipe()
    command = ["Xvfb", "-displayfd", str(write_end), "-screen", "0", "1440x900x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[write_end], stderr=subprocess.DEVNULL) as server:
        os.close(write_end)
        try:
            with open(read_end) as announcement:
                number = announcement.readline().strip()
            yield {**os.environ, "DISPLAY": f":{number}", "QT_QPA_PLATFORM": "xcb"}
        finally:
            server.terminate()


def slicer_command(*arguments, module_folders=MODULE_FOLDERS):
    program = [REAL_SLICER] if REAL_SLICER else [sys.executable, str(TESTING / "slicer_host")]
    flags = ["--additional-module-paths", *module_folders, "--no-splash", "--ignore-slicerrc"]
    return [*program, *map(str, flags), *map(str, arguments)]


class RunningSlicer:
    """One Slicer process, which runs functions from files on request."""

    def __init__(self, folder, environment, window, module_folders=MODULE_FOLDERS):
        self._folder = folder
        self._log = folder / "log.txt"
        flags = ["--testing", *([] if window else ["--no-main-window"])]
        script = ["--python-script", TESTING / "slicer_host" / "serve.py", "--", folder]
        self._command = slicer_command(*flags, *script, module_folders=module_folders)
        self._environment = {**environment, "SLICER_HOST_HOME": str(folder / "home")}
        self._process = None

    def call(self, file, function, timeout_s=900, **arguments):
        """Return what `function` in `file` returns. Any exception, even in a slot, or VTK error fails the call."""
        request, reply = self._folder / "request", self._folder / "reply"
        request.with_suffix(".new").write_bytes(pickle.dumps((str(file), function, arguments)))
        request.with_suffix(".new").replace(request)
        if self._process is None or self._process.poll() is not None:
            with self._log.open("ab") as log:
                self._process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)
        start, deadline = self._log.stat().st_size, time.monotonic() + timeout_s
        while not reply.exists() and self._process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        print(self._log.read_bytes()[start:].decode(errors="replace"), end="")
        if not reply.exists():
            self._process.kill()
            raise AssertionError(f"Slicer did not finish {function}; it ended with status {self._process.wait()}.")
        result, failures = pickle.loads(reply.read_bytes())
        reply.unlink()
        if failures:
            raise AssertionError("\n".join(failures))
        return result

    def close(self):
        if self._process:
            (self._folder / "quit").touch()
            try:
                self._process.wait(20)
            finally:
                self._process.kill()
