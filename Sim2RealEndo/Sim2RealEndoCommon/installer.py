"""What the modules need beyond Slicer, and installing it without freezing the window."""

import importlib
import importlib.metadata
import platform
import subprocess
import sys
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


def refuseWhatCannotBeInstalled(requirements: Iterable[str]) -> None:
    """Slicer for macOS is an Intel program, on Apple's own processors too, and PyTorch left those at 2.2."""
    if (sys.platform, platform.machine()) == ("darwin", "x86_64") and any(r.startswith("torch") for r in requirements):
        message = _(
            "PyTorch is no longer made for the Python in Slicer for macOS. On a Mac with Apple silicon, install "
            'Python from Miniforge, and choose it under Set-up, Advanced, "Outside Python". '
            "On an Intel Mac, train and predict on another computer."
        )
        raise UserError(message)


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
    if interpreter.isSlicers:
        refuseWhatCannotBeInstalled(requirements)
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
        said = logPath.read_text(errors="replace")
        lines = said.strip().splitlines()
        cause = next((line for line in reversed(lines) if line.startswith("ERROR")), "".join(lines[-1:]))
        message = _("The packages could not be installed ({cause}). {remedy}")
        raise UserError(message.format(cause=cause.removeprefix("ERROR: "), remedy=remedyFor(said)))


def remedyFor(pipLog: str) -> str:
    """Packages go inside Slicer's own folder. Error numbers are looked for, since the system translates its words."""
    if "Long Path" in pipLog or "[WinError 206]" in pipLog:
        return _(r"A path grew too long for Windows. Install Slicer in a short folder, such as C:\Slicer.")
    if any(code in pipLog for code in ("[Errno 13]", "[Errno 30]", "[WinError 5]")):
        return _("Close any other Slicer. If that does not help, install Slicer in a folder that you may write to.")
    if any(code in pipLog for code in ("[Errno 28]", "[WinError 112]")):
        return _("Make room on the disk, and try again.")
    return _('Check the internet connection, or use "Install from folder" in the Sim2RealEndo module.')
