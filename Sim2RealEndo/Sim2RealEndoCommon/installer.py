"""What the modules need beyond Slicer, and installing it without freezing the window."""

import importlib
import importlib.metadata
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.requirements import REQUIREMENTS
from Sim2RealEndoCommon.tasks import Stage, Steps
from Sim2RealEndoCommon.workers import NO_CONSOLE_WINDOW, Interpreter, scratchFolder, slicerInterpreter


def missingPackages(group: str = "base") -> list[str]:
    """What Slicer's own Python lacks of a group, as pip names it. Nothing is imported to find out."""
    wanted = (requirement for requirement in REQUIREMENTS if requirement.group == group and not requirement.in_slicer)
    return [requirement.specifier for requirement in wanted if not requirement.installed]


def requirePackages() -> None:
    """For logic classes, which never install anything unasked."""
    if missing := missingPackages():
        message = _("Slicer's Python lacks {packages}. Call installPackages() on any of the logic classes first.")
        raise UserError(message.format(packages=", ".join(missing)))


def askToInstall(requirements: Iterable[str], folder: Path | None = None) -> bool:
    """For widgets. Slicer answers yes to every question under --testing, so there the answer is no."""
    question = _("This needs Python packages that are not installed yet:\n\n{packages}\n\nInstall them from {source}?")
    text = question.format(packages="\n".join(requirements), source=folder or "pypi.org")
    return not slicer.app.testingEnabled() and slicer.util.confirmOkCancelDisplay(text, _("Install packages"))


def install(
    requirements: Sequence[str],
    interpreter: Interpreter | None = None,
    folder: Path | None = None,
    pipArguments: Sequence[str] = (),
) -> Steps[None]:
    """Install from the package index, or only from what `gather` wrote. Slicer's own packages are never replaced."""
    interpreter = interpreter or slicerInterpreter()
    with scratchFolder() as scratch:
        arguments = ["-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--only-binary", ":all:"]
        if folder:
            arguments += ["--no-index", "--find-links", str(folder), "--find-links", str(folder / "wheels")]
        if interpreter.isSlicers:
            (scratch / "keep.txt").write_text("\n".join(_installedPins()))
            arguments += ["--constraint", str(scratch / "keep.txt")]
        yield from _runPip([interpreter.path, *arguments, *pipArguments, *requirements], interpreter, scratch / "log")
    importlib.invalidate_caches()


def _installedPins() -> list[str]:
    """Slicer's own code is compiled against these very builds."""
    pins = []
    for requirement in REQUIREMENTS:
        if requirement.in_slicer:
            with suppress(importlib.metadata.PackageNotFoundError):
                pins.append(f"{requirement.package}=={importlib.metadata.version(requirement.package)}")
    return pins


def _runPip(command: list[str], interpreter: Interpreter, logPath: Path) -> Steps[None]:
    with logPath.open("wb") as log:
        pip = subprocess.Popen(
            command,
            env=interpreter.environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            creationflags=NO_CONSOLE_WINDOW,
        )
    try:
        while pip.poll() is None:
            yield Stage(_("Installing packages"), pauseMs=200)
    except Stopped:
        while pip.poll() is None:  # Killed halfway, pip leaves broken packages.
            yield Stage(_("Finishing the installation first"), pauseMs=200)
        raise
    if pip.returncode:
        lines = logPath.read_text(errors="replace").strip().splitlines()
        cause = next((line for line in reversed(lines) if line.startswith("ERROR")), "".join(lines[-1:]))
        message = _(
            "The packages could not be installed ({cause}). Check the internet connection, "
            'or use "Install from folder" in the Sim2RealEndo module.'
        )
        raise UserError(message.format(cause=cause.removeprefix("ERROR: ")))
