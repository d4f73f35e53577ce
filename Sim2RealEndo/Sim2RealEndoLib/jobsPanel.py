"""The list of training runs, and the progress, losses, pictures and log of the chosen one."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
from slicer.i18n import tr as _

from sim2real_endo.jobs.status import Status
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.status import describe, textLabel
from Sim2RealEndoCommon.tables import readOnlyTable
from Sim2RealEndoCommon.tasks import Stage
from Sim2RealEndoCommon.widget import standardIcon
from Sim2RealEndoLib.board import PREVIEW, Board
from Sim2RealEndoLib.chart import Chart
from Sim2RealEndoLib.panel import Panel, askingConsent, taskNames
from Sim2RealEndoLib.runs import Run

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget

_POLL_MS = 1000
_NOTES_SHOWN = 5


def stateText(status: Status) -> str:
    if status.state == "running" and status.total:
        return _("Running, {share:.0%}").format(share=status.done / status.total)
    if status.needs_consent:
        return _("Waiting for you")
    names = {"starting": _("Starting"), "running": _("Running"), "finished": _("Finished"), "stopped": _("Stopped")}
    return (names | {"failed": _("Failed"), "dead": _("Interrupted")})[status.state]


def story(status: Status) -> str:
    if status.active:
        return describe(Stage(status.stage or _("Starting"), secondsLeft=status.seconds_left))
    if status.needs_consent:
        return askingConsent(status.error)
    return status.error or status.result.get("summary") or _("Stopped. Resume it to go on from where it saved.")


class JobsPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        self.runs: list[Run] = []
        self.selected: Path | None = None
        self.board = Board()
        self._drawn: Any = None
        self._previewed: Any = None
        self._buildTable()
        self._buildDetails()
        self.timer = qt.QTimer()
        self.timer.connect("timeout()", self.guarded(lambda: host.update() if self.widget.visible else None))
        self.timer.start(_POLL_MS)

    def _buildTable(self) -> None:
        help = _("Training runs, newest first. They are found again when Slicer restarts.")
        self.table = table = readOnlyTable([_("Run"), _("Learns"), _("State")], help)
        table.horizontalHeader().stretchLastSection = False
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        table.setFixedHeight(120)
        table.connect("itemSelectionChanged()", self.guarded(self._onSelected))
        self.layout.addRow(table)

    def _buildDetails(self) -> None:
        self.bar = qt.QProgressBar()
        self.story = self.host.statusArea()
        self.stopButton = self.button(
            _("Stop"), _("Save and stop. The run can be resumed."), self.onStop, standardIcon("SP_MediaStop")
        )
        self.resumeButton = self.button(
            _("Resume"), _("Go on from where the run last saved."), self.onResume, standardIcon("SP_MediaPlay")
        )
        self.nextButton = self.button(
            "", _("Put what this run has learnt to use."), self.onNext, standardIcon("SP_ArrowRight"), main=True
        )
        self.chart = Chart(_("Lower is better. Validation is on frames that the model does not learn from."), _("step"))
        parts = (self.story.widget, self.bar, self.stopButton, self.resumeButton, self.nextButton, self.status.widget)
        self.notes = textLabel()
        self.stack(*parts, self.chart, self.notes)

        layout = self.host.section(_("Log and files"), collapsed=True, parentLayout=self.layout)
        self.more = layout.parentWidget()
        self.log = qt.QPlainTextEdit()
        self.log.readOnly, self.log.toolTip = True, _("The end of the run's log.")
        self.log.setFixedHeight(160)
        self.folderButton = self.button(_("Open folder"), _("Show the run's files."), self.onOpenFolder)
        self.forgetButton = self.button(_("Remove from list"), _("The run's files stay."), self.onForget)
        self.addButton = self.button(_("Add a run..."), _("List a run from another computer."), self.onAdd)
        layout.addRow(self.log)
        layout.addRow(row(self.folderButton, self.forgetButton, self.addButton))

    @property
    def run(self) -> Run | None:
        return next((run for run in self.runs if run.folder == self.selected), None)

    def refresh(self) -> None:
        self.runs = self.logic.runs()
        if self.run is None:
            self.selected = self.runs[0].folder if self.runs else None
        self._fillTable()
        run, idle = self.run, not self.status.busy
        status = run.status if run else Status("train", state="finished")
        self.story.say(story(status) if run else "", bool(status.error) and not status.needs_consent)
        self.notes.text = self.host.train.options.withLabels("\n".join(status.notes[-_NOTES_SHOWN:]))
        self.notes.visible = bool(status.notes)
        self.bar.setRange(0, status.total or 0)
        self.bar.value = status.done
        self.bar.visible = self.stopButton.visible = status.active
        self.resumeButton.visible = bool(run and run.options) and not status.active and status.state != "finished"
        self.resumeButton.text = _("Download and go on") if status.needs_consent else _("Resume")
        translates = bool(run and run.options and run.options.task == "translation")
        self.nextButton.text = _("Next: translate the simulated data") if translates else _("Next: try it on a video")
        self.nextButton.visible, self.nextButton.enabled = bool(run and run.hasModel) and not status.active, idle
        self.folderButton.enabled = bool(run and run.options)
        self.forgetButton.enabled = run is not None and not status.active
        self._drawProgress(run)

    def _fillTable(self) -> None:
        self.table.visible = bool(self.runs)
        self.table.rowCount = len(self.runs)
        for index, run in enumerate(self.runs):
            texts = (run.folder.name, taskNames()[run.options.task] if run.options else "", stateText(run.status))
            for column, text in enumerate(texts):
                if self.table.item(index, column) is None:
                    self.table.setItem(index, column, qt.QTableWidgetItem())
                self.table.item(index, column).setText(text)
            if run.folder == self.selected and self.table.currentRow() != index:
                self.table.selectRow(index)

    def _drawProgress(self, run: Run | None) -> None:
        state = run and (
            run.folder,
            run.status.state,
            run.status.stage,
            run.status.step,
            run.status.notes,
            run.status.values,
        )
        if state and state == self._drawn:
            return
        self._drawn = state
        job = self.logic.job(run.folder) if run and run.options else None
        history = job.history() if job else {}
        curves = {_("Training loss"): history.get("loss", {}), _("Validation"): history.get("validation/loss", {})}
        self.chart.setCurves({name: (list(curve), list(curve.values())) for name, curve in curves.items()})
        self.log.setPlainText(job.log_tail() if job else "")
        self.log.moveCursor(qt.QTextCursor.End)

    def preview(self) -> Any:
        """A volume with what the chosen run's model made of a few frames at its last validation, or None."""
        run = self.run
        if not (run and run.preview.is_file()):
            return None
        state = run.folder, run.preview.stat().st_mtime_ns
        if state != self._previewed or self.board[PREVIEW] is None:
            from PIL import Image  # Slicer has it, so a run can be watched with nothing installed.

            self._previewed = state
            with Image.open(io.BytesIO(run.preview.read_bytes())) as picture:
                self.board.drawColour(PREVIEW, _("Training preview"), np.asarray(picture.convert("RGB")), 1)
        return self.board[PREVIEW]

    def _onSelected(self) -> None:
        if not self.host.refreshing and self.table.currentRow() in range(len(self.runs)):
            self.selected = self.runs[self.table.currentRow()].folder
            self.host.update()

    def _chosen(self) -> Run:
        assert self.run
        return self.run

    def onStop(self) -> None:
        self.logic.stopRun(self._chosen().folder)

    def onResume(self) -> None:
        self.logic.resumeRun(self._chosen().folder, self._chosen().status.needs_consent)
        self.host.update()

    def onNext(self) -> None:
        run = self._chosen()
        if run.options and run.options.task == "translation":
            datasets = run.options.sim
            self.launchNetwork(lambda: self.logic.translate(run.folder, *datasets, wait=False), self._onTranslated)
        else:
            self.host.useModel(run.folder)

    def _onTranslated(self, datasets: list[Path]) -> None:
        self.host.useDataset(*datasets)
        self.status.say(_("The translated frames are now the simulated data above. Press Start training."))

    def onOpenFolder(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._chosen().folder)))

    def onForget(self) -> None:
        self.logic.forgetRun(self._chosen().folder)
        self.host.update()

    def onAdd(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a run's folder")):
            self.selected = self.logic.addRun(folder)
            self.host.update()
