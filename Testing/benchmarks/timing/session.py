"""Timing one feature after another, and keeping each time as it comes."""

import json
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from sim2real_endo.datasets.parallel import CORES
from slicer_host.launch import MODULE_FOLDERS, RunningSlicer, display
from timing.features import FEATURES, OUT
from timing.inputs import Inputs
from timing.processes import Failure, run_command, run_python

INTERFACES = ("command", "baseline", "logic", "widget")
RECORD = "times.json"
_HERE = Path(__file__).parent


class Session(ExitStack):
    def __init__(self, folder, seed, times, open3d):
        super().__init__()
        self.failed, self._folder, self._open3d, self._slicers = False, folder, open3d, {}
        if (folder / RECORD).exists():
            self.record = json.loads((folder / RECORD).read_text())
        elif folder.exists() and any(folder.iterdir()):
            sys.exit(f"{folder} holds other files. Give --out a new folder.")
        else:
            drawn = secrets.randbelow(10**6) if seed is None else seed
            self.record = {"seed": drawn, "times": times or 1, "cores": CORES, "rows": {}}
        if seed not in (None, self.record["seed"]) or times not in (None, self.record["times"]):
            sys.exit(f"{folder} was begun with another --seed or --times. Give --out a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._save()

    def time(self, name, size, interfaces, again=False):
        """A failure is put in the table, and is tried again by the next run."""
        row = self.record["rows"].setdefault(f"{name} {size}", {})
        for interface in interfaces:
            if FEATURES[name].absence(interface, size) or ("seconds" in row.get(interface, {}) and not again):
                continue
            try:
                case = FEATURES[name].case(self._inputs(size))
                row["input"] = case.input
                row[interface] = self._measure(FEATURES[name], case, interface, self._out(name, size, interface))
                print(name, size, interface, _rounded(row[interface]), file=sys.stderr)
            except (Failure, AssertionError) as failure:
                self.failed, row[interface] = True, {"failure": str(failure).splitlines()[-1]}
                print(name, size, interface, "failed:", failure, file=sys.stderr)
            self._save()

    def _inputs(self, size):
        def result_of(name):
            self.time(name, size, ["command"])
            if "seconds" not in self.record["rows"][f"{name} {size}"]["command"]:
                raise Failure(f"It needs the result of {name}.")
            return self._out(name, size, "command")

        return Inputs(self._folder / size / "inputs", size, self.record["seed"], self.record["times"], result_of)

    def _out(self, name, size, interface):
        return self._folder / size / name / interface

    def _measure(self, feature, case, interface, out):
        shutil.rmtree(out, ignore_errors=True)
        if interface == "command":
            return run_command(case.command or feature.command, case.options, out)
        out.mkdir(parents=True)
        try:
            if interface == "baseline":
                python = self._open3d if feature.baseline.startswith("open3d") else sys.executable
                arguments = [out if one is OUT else one() if callable(one) else one for one in case.baseline]
                return run_python(_HERE.parent / "baselines" / f"{feature.baseline}.py", *arguments, python=python)
            with redirect_stdout(sys.stderr):
                return self._slicer(interface == "widget", bare=feature.action == "load").call(
                    _HERE / "in_slicer.py", "measure", interface=interface, action=feature.action, out=out, **case.scene
                )
        finally:
            shutil.rmtree(out)

    def _slicer(self, window, bare):
        """One for all logic calls and one for all widgets. A bare one is new, and has not loaded our modules."""
        if bare or window not in self._slicers:
            home = Path(self.enter_context(tempfile.TemporaryDirectory()))
            running = RunningSlicer(home, self.enter_context(display()), window, [home] if bare else MODULE_FOLDERS)
            self.callback(running.close)
            if bare:
                return running
            self._slicers[window] = running
        return self._slicers[window]

    def _save(self):
        new = self._folder / f"{RECORD}.new"
        new.write_text(json.dumps(self.record, indent=1))
        new.replace(self._folder / RECORD)


def _rounded(figures):
    return ", ".join(f"{name} {value:.2f}" for name, value in figures.items() if isinstance(value, float))
