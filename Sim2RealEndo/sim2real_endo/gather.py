"""Wheels and weights in one folder, for a computer of the same kind that has no network."""

import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim2real_endo import __version__
from sim2real_endo.consent import require_consent
from sim2real_endo.errors import UserError
from sim2real_endo.options.gather import GatherOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.requirements import REQUIREMENTS
from sim2real_endo.storage import check_output, staged_folder, write_json
from sim2real_endo.wording import counted

CONTENTS = "gathered.json"
WHEELS = "wheels"
WEIGHTS_FOLDER = "weights"
_BUILDER = "hatchling"  # pip needs it to install this project from a copy.


def gather(options: GatherOptions, progress: Progress = SILENT) -> dict[str, Any]:
    from sim2real_endo.learning.weights import WEIGHTS, save_weights

    groups = sorted({"base", *options.extras})
    weights = options.weights if "train" in groups else ()
    if unknown := [name for name in weights if name not in WEIGHTS]:
        raise UserError(f"There are no weights called {unknown[0]!r}. Choose from {', '.join(WEIGHTS)}.")
    check_output(options.out, overwrite=options.overwrite, marker=CONTENTS)
    require_consent("Python packages" + (" and weights (up to 4 GB)" if "train" in groups else " (about 400 MB)"))
    wanted = [requirement for requirement in REQUIREMENTS if requirement.group in groups]
    with staged_folder(options.out, overwrite=options.overwrite, marker=CONTENTS) as folder:
        save_weights(folder / WEIGHTS_FOLDER, weights, progress)
        progress.stage("Gathering packages")
        specifiers = [*(requirement.specifier for requirement in wanted), _BUILDER]
        if options.torch_index and "train" in groups:
            torch = [specifier for specifier in specifiers if specifier.startswith("torch")]
            _download(folder / WHEELS, ["--index-url", options.torch_index, *torch], progress)
            # Pinned, or pip would add a newer build from its usual index.
            specifiers += ["==".join(wheel.name.split("-")[:2]) for wheel in (folder / WHEELS).glob("torch*.whl")]
        _download(folder / WHEELS, ["--find-links", str(folder / WHEELS), *specifiers], progress)
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        made_for = {"python": python, "system": platform.system(), "machine": platform.machine()}
        contents = {"format_version": 1, "version": __version__, **made_for, "groups": groups, "weights": weights}
        write_json(folder / CONTENTS, contents)
    count = len(list((options.out / WHEELS).iterdir()))
    gathered = f"{counted(count, 'package')} and {counted(len(weights), 'set')} of weights"
    summary = f"Gathered {gathered} for Python {python} on {platform.system()}"
    return {**contents, "summary": f"{summary} in {options.out}."}


def _download(folder: Path, arguments: Sequence[str], progress: Progress) -> None:
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "pip", "download", "--only-binary", ":all:", "--dest", str(folder), *arguments]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as pip:
            while pip.poll() is None and not progress.stop_requested:
                time.sleep(0.2)
            pip.kill()
        progress.raise_if_stopped()
        if pip.returncode:
            output.seek(0)
            errors = [line.strip() for line in output if line.startswith("ERROR") or "No module named" in line]
            raise UserError(f"pip could not gather the packages. {' '.join(errors[-1:])} Check the connection.")
