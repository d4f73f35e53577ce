"""The Set-up tab."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import installer, workers
from Sim2RealEndoCommon.fields import pathEdit, row, typedPath
from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.preferences import PRETRAINED_FOLDER, RESULTS_FOLDER
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.widget import standardIcon
from Sim2RealEndoLib import preferences
from Sim2RealEndoLib.panel import Panel, withTorchIndex
from Sim2RealEndoLib.setupLogic import Finding, missingIn, missingInSlicer

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


def verdict(findings: list[Finding]) -> str:
    faults = [f"{one.subject}: {one.detail}. {one.remedy}" for one in findings if one.verdict == "broken"]
    device = [finding.detail for finding in findings if finding.subject == "Device" and finding.verdict == "ok"]
    return "\n".join(faults or ([] if missingIn(findings) else [_("Everything works."), *device]))


class SetupPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host, margins=True)
        self.findings: list[Finding] = []
        self._edits: list[tuple[Any, Callable[[], str]]] = []
        self.checkButton = self.button(
            _("Check this computer"),
            _("Load every package, and run a real calculation on the GPU."),
            self.onCheck,
            standardIcon("SP_ComputerIcon"),
            main=True,
        )
        self.installButton = self.button(
            _("Install what is missing"), _("Download the missing packages, after asking."), self.onInstall
        )
        self.verdictLabel, self.missingLabel, self.details = textLabel(), textLabel(), textLabel()
        self.stack(self.checkButton, self.status.widget, self.verdictLabel, self.missingLabel, self.installButton)
        self._buildOffline(host.section(_("Without internet"), collapsed=True, parentLayout=self.layout))
        self._buildSettings(host.section(_("Advanced"), collapsed=True, parentLayout=self.layout))

    def _buildOffline(self, layout: Any) -> None:
        self.offline = layout.parentWidget()
        self.gatherButton = self.button(
            _("Gather for offline use..."), _("Download all packages and weights into an empty folder."), self.onGather
        )
        self.folderButton = self.button(
            _("Install from folder..."), _("Install from a gathered folder, with no network."), self.onInstallFromFolder
        )
        layout.addRow(textLabel(_("Gather on a computer of the same kind that has internet, then install here.")))
        layout.addRow(row(self.gatherButton, self.folderButton))

    def _buildSettings(self, layout: Any) -> None:
        self.advanced = layout.parentWidget()
        self.interpreterEdit = self._path(
            _("The python program of an environment that has PyTorch. Leave it empty to use Slicer's own."),
            ctk.ctkPathLineEdit.Files,
            workers.outsideInterpreterPath,
            self._setInterpreter,
        )
        self.resultsEdit = self._path(
            _("Where datasets, runs and predictions go. If empty, Sim2RealEndo in Slicer's scene folder."),
            ctk.ctkPathLineEdit.Dirs,
            RESULTS_FOLDER.get,
            RESULTS_FOLDER.set,
        )
        self.weightsEdit = self._path(
            _("Pretrained weights to use in place of downloads. Installing from a folder fills this in."),
            ctk.ctkPathLineEdit.Dirs,
            PRETRAINED_FOLDER.get,
            PRETRAINED_FOLDER.set,
        )
        self.indexEdit = qt.QLineEdit(preferences.TORCH_INDEX.get())
        self.indexEdit.placeholderText = "pypi.org"
        self.indexEdit.toolTip = toolTip(_("The index that pytorch.org names for your GPU, to install PyTorch from."))
        self.indexEdit.connect("textChanged(QString)", lambda text: preferences.TORCH_INDEX.set(text))
        layout.addRow(_("Outside Python:"), self.interpreterEdit)
        layout.addRow(_("Results folder:"), self.resultsEdit)
        layout.addRow(_("Weights folder:"), self.weightsEdit)
        layout.addRow(_("PyTorch index:"), self.indexEdit)
        layout.addRow(self.details)

    def _path(self, help: str, filters: int, stored: Callable[[], str], store: Callable[[str], None]) -> Any:
        edit = pathEdit(filters, self.guarded(lambda: None if self.host.refreshing else store(typedPath(edit))))
        edit.toolTip, edit.currentPath = toolTip(help), stored()
        self._edits.append((edit, stored))
        return edit

    def _setInterpreter(self, path: str) -> None:
        workers.setOutsideInterpreterPath(path)
        self.findings = []
        self.host.update()

    def missing(self) -> list[str]:
        return list(dict.fromkeys([*missingInSlicer(), *missingIn(self.findings)]))

    def refresh(self) -> None:
        missing, idle = self.missing(), not self.status.busy
        self.verdictLabel.text = verdict(self.findings) if self.findings else ""
        self.missingLabel.text = _("Not installed: {packages}.").format(packages=", ".join(missing))
        self.details.text = "\n".join(f"{finding.subject}: {finding.detail}" for finding in self.findings)
        self.verdictLabel.visible = bool(self.verdictLabel.text)
        self.missingLabel.visible = self.installButton.visible = bool(missing)
        for button in (self.checkButton, self.installButton, self.gatherButton, self.folderButton):
            button.enabled = idle
        for edit, stored in self._edits:
            if typedPath(edit) != stored():
                edit.currentPath = stored()

    def onCheck(self) -> None:
        self.findings = []
        self.host.follow(self.logic.checkSetup(wait=False), self._onChecked, self.status)

    def _onChecked(self, findings: list[Finding]) -> None:
        self.findings = findings

    def onInstall(self, folder: Path | None = None) -> None:
        listed, outside = self.missing(), workers.outsideInterpreterPath()
        if outside and not self.findings:
            listed.append(_("whatever {python} lacks, PyTorch included").format(python=outside))
        if installer.askToInstall([*listed, _("pretrained weights")] if folder else withTorchIndex(listed), folder):
            self.host.follow(self.logic.installMissing(folder, wait=False), lambda _none: self.onCheck(), self.status)

    def onInstallFromFolder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose the gathered folder")):
            self.onInstall(Path(folder))

    def onGather(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.widget, _("Choose an empty folder"))
        question = _("Download up to 4 GB of Python packages and pretrained weights into {folder}?")
        if folder and slicer.util.confirmOkCancelDisplay(question.format(folder=folder), _("Gather for offline use")):
            self.host.launch(
                lambda: self.logic.gather(folder, wait=False),
                lambda result: self.status.say(result["summary"]),
                self.status,
            )
