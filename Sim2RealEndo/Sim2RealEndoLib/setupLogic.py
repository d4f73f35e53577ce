"""Checking the Python that runs the networks, and installing what it lacks."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.gather import CONTENTS, WEIGHTS_FOLDER, WHEELS
from sim2real_endo.jobs.job import worker_environment
from sim2real_endo.options.gather import GatherOptions
from sim2real_endo.requirements import REQUIREMENTS
from sim2real_endo.storage import atomic_path
from Sim2RealEndoCommon import installer
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.preferences import PRETRAINED_FOLDER, resultsFolder
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import (
    NO_CONSOLE_WINDOW,
    Interpreter,
    learningInterpreter,
    outsideInterpreterPath,
    runJob,
)
from Sim2RealEndoLib import preferences

Finding = SimpleNamespace
"""An entry of `doctor --json`: subject, group, verdict, detail and remedy. Doctor itself belongs in a worker."""

# Segmenting and rendering always run in Slicer's own Python.
_NOT_FOR_LEARNING = {"embreex", "pydicom", "SimpleITK", "vtk"}
_CHECK_LIMIT_S = 300


def requireLearningPackages() -> None:
    if missing := missingInSlicer():
        message = _("Slicer's Python lacks {packages}. Install them in Set-up, or call installMissing().")
        raise UserError(message.format(packages=", ".join(missing)))


def missingInSlicer() -> list[str]:
    return installer.missingPackages() + ([] if outsideInterpreterPath() else installer.missingPackages("train"))


def missingIn(findings: list[Finding]) -> list[str]:
    """What a check found missing, as pip names it."""
    absent = {finding.subject for finding in findings if finding.verdict == "missing"}
    return [requirement.specifier for requirement in REQUIREMENTS if requirement.package in absent]


class SetupLogic(ModuleLogic):
    def checkSetup(self, wait: bool = True) -> Any:
        """Import every package in the Python that trains, and run a kernel on its GPU. Returns a list of `Finding`."""
        return self.perform(_examine(), wait, needsScene=False)

    def installMissing(self, folder: Path | str | None = None, wait: bool = True) -> Any:
        """Install all that training and review need: from the internet, or with its weights from a gathered folder."""
        return self.perform(_install(Path(folder).expanduser().absolute() if folder else None), wait, needsScene=False)

    def gather(self, out: Path | str, wait: bool = True, **options: Any) -> Any:
        """Download wheels and weights into `out`, for a computer of the same kind that has no network."""
        values = {"out": out, "torch_index": preferences.TORCH_INDEX.get() or None, **options}
        return self.perform(_gather(values), wait, needsScene=False)


def _gather(values: dict[str, Any]) -> Steps[dict[str, Any]]:
    installer.requirePackages()
    return (yield from runJob(GatherOptions.from_dict(values), learningInterpreter(), allowDownloads=True))


def _examine() -> Steps[list[Finding]]:
    interpreter = learningInterpreter()
    printed = yield from inThread(_("Checking the packages and the GPU"), _askDoctor, interpreter)
    findings = [Finding(**entry) for entry in printed if entry["group"] in ("base", "train")]
    return [finding for finding in findings if interpreter.isSlicers or finding.subject not in _NOT_FOR_LEARNING]


def _askDoctor(interpreter: Interpreter) -> list[dict[str, Any]]:
    advice = _("Choose a Python of version 3.11 or later, or clear the setting to use Slicer's own.")
    try:
        doctor = subprocess.run(
            [interpreter.path, "-P", "-m", "sim2real_endo", "doctor", "--json"],
            env=worker_environment(interpreter.environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_CHECK_LIMIT_S,
            creationflags=NO_CONSOLE_WINDOW,
        )
    except subprocess.TimeoutExpired:
        raise UserError(_("{path} does not answer. {advice}").format(path=interpreter.path, advice=advice)) from None
    try:
        # Libraries may print before the report and after it.
        return json.JSONDecoder().raw_decode(doctor.stdout, doctor.stdout.index("[\n"))[0]
    except ValueError:
        said = "".join(doctor.stderr.strip().splitlines()[-1:]) or f"exit status {doctor.returncode}"
        message = _("{path} could not run the check ({said}). {advice}")
        raise UserError(message.format(path=interpreter.path, said=said, advice=advice)) from None


def _install(folder: Path | None) -> Steps[None]:
    if folder and not ((folder / CONTENTS).is_file() and (folder / WHEELS).is_dir()):
        message = _('{folder} is not a whole folder of gathered packages. Make one with "Gather for offline use".')
        raise UserError(message.format(folder=folder))
    if missing := installer.missingPackages():
        yield from installer.install(missing, folder=folder)
    interpreter = learningInterpreter()
    missing = installer.missingPackages("train") if interpreter.isSlicers else missingIn((yield from _examine()))
    torch, index = [name for name in missing if name.startswith("torch")], preferences.TORCH_INDEX.get()
    if torch and index and not folder:
        yield from installer.install(torch, interpreter, pipArguments=["--index-url", index])
    if missing:
        yield from installer.install(missing, interpreter, folder)
    if folder and (weights := list((folder / WEIGHTS_FOLDER).glob("*.safetensors"))):
        kept = resultsFolder() / "Weights"
        yield from inThread(_("Copying the weights"), _copy, weights, kept)
        PRETRAINED_FOLDER.set(kept)


def _copy(files: list[Path], folder: Path) -> None:
    """The gathered folder is often on a stick that will be taken out."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        with atomic_path(folder / file.name) as partial:
            shutil.copyfile(file, partial)
