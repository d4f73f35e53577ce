"""The Train tab."""

from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.widget import standardIcon
from Sim2RealEndoLib import corrections
from Sim2RealEndoLib.cropPanel import CropPanel
from Sim2RealEndoLib.jobsPanel import JobsPanel
from Sim2RealEndoLib.panel import Panel, hasSequences, taskNames
from Sim2RealEndoLib.trainingLogic import TRAINING_SEQUENCE

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


class TrainPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host, margins=True)
        self.options = host.form(self.logic.trainSettings)
        self.taskBox = self.choice(
            _("Depth, instrument masks, or how to make simulated frames look like your video (translation)."),
            lambda: self.logic.trainSettings.update(task=list(taskNames())[self.taskBox.currentIndex]),
        )
        self.taskBox.addItems(list(taskNames().values()))
        self.layout.addRow(_("Learn:"), self.taskBox)
        self.options.addRows(self.layout, ["sim", "real"])
        self.sequenceLabel, self.sequenceSelector = self.addSequenceRow(TRAINING_SEQUENCE)
        self.crop = CropPanel(host, "train", lambda: self.logic.trainingFrames, self.options)
        self.layout.addRow(_("Crop:"), self.crop.widget)
        self.options.addRows(self.layout, ["preset"])
        self.correctionsBox = qt.QCheckBox()
        self.correctionsBox.toolTip = toolTip(self.logic.panelSettings.described["use_corrections"].help)
        self.correctionsBox.connect(
            "clicked()", lambda: self.logic.panelSettings.update(use_corrections=self.correctionsBox.checked)
        )
        self.hint = textLabel(_("Simulated data comes from Virtual Endoscopy: export frames there first."))
        self.startButton = self.button(
            _("Start training"),
            _("Train in the background. It goes on if you close Slicer."),
            lambda: self.launchNetwork(lambda: self.logic.startTraining(wait=False), self._onStarted),
            standardIcon("SP_MediaPlay"),
            main=True,
        )
        self.stack(self.correctionsBox, self.hint, self.startButton, self.status.widget)
        self.advanced = self.addAdvanced(self.options, ["translate_first", "steps", "out"], ["task", "overwrite"])
        self.jobs = JobsPanel(host)
        self.layout.addRow(self.jobs.widget)

    def refresh(self) -> None:
        settings = self.logic.trainSettings
        task = settings["task"] or "depth"
        self.taskBox.currentIndex = list(taskNames()).index(task) if task in taskNames() else -1
        corrected = corrections.count() if task == "instruments" else 0
        self.correctionsBox.text = _("Also learn from my corrected masks ({count})").format(count=corrected)
        self.correctionsBox.visible = corrected > 0
        self.correctionsBox.checked = self.logic.panelSettings["use_corrections"]
        self.sequenceLabel.visible = self.sequenceSelector.visible = hasSequences()
        self.hint.visible = not settings["sim"]
        self.startButton.enabled = not self.status.busy
        self.crop.refresh()
        self.jobs.refresh()

    def _onStarted(self, folder: Path) -> None:
        self.host.closeCrops()
        self.jobs.selected = folder
