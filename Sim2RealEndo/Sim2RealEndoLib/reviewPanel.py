"""The Review tab: its inputs, and under them the open review."""

from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from sim2real_endo.errors import ConsentNeeded
from sim2real_endo.options.base import STARTER_MODELS
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.widget import standardIcon
from Sim2RealEndoLib.calibrationPanel import CalibrationPanel
from Sim2RealEndoLib.cropPanel import CropPanel
from Sim2RealEndoLib.panel import Panel, askingConsent, hasSequences
from Sim2RealEndoLib.reviewLogic import REVIEW_SEQUENCE
from Sim2RealEndoLib.viewerPanel import ViewerPanel

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


class ReviewPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host, margins=True)
        self.options = host.form(self.logic.predictSettings)
        self.models: dict[str, str] = {}
        self._restored: str | None = None
        self._opening: str | None = None
        self._buildInputs()
        self.runButton = self.button(
            _("Run the model"),
            _("Predict for every frame in the background, then show the result. If you cancel, press again to go on."),
            self.onRun,
            host.moduleIcon("Sim2RealEndo"),
            main=True,
        )
        self.consentButton = self.button(
            _("Download and go on"), _("Fetch these weights once, and run the model."), lambda: self.onRun(True)
        )
        self.locateButton = self.button(
            _("Use the video chosen above"), _("Say where these predictions' frames are now."), self.onLocate
        )
        self.viewer = ViewerPanel(host)
        self.stack(self.runButton, self.status.widget, self.consentButton, self.locateButton, self.viewer.widget)
        self.calibration = CalibrationPanel(host)
        self.layout.addRow(self.calibration.widget)
        self.advanced = self.addAdvanced(self.options, ["out"], ["model", "overwrite"])
        self.openButton = self.button(
            _("Open earlier predictions..."),
            _("Review a folder that this module or the predict command wrote."),
            self.onOpen,
            standardIcon("SP_DialogOpenButton"),
        )
        self.advanced.layout().insertRow(0, self.openButton)

    def _buildInputs(self) -> None:
        self.options.addRows(self.layout, ["input"])
        self.options.setLabel("input", _("Video"))
        self.sequenceLabel, self.sequenceSelector = self.addSequenceRow(REVIEW_SEQUENCE)
        self.crop = CropPanel(self.host, "predict", lambda: self.logic.predictionFrames, self.options)
        self.layout.addRow(_("Crop:"), self.crop.widget)
        self.modelBox = self.choice(
            _("The starter models have seen only simulated frames. One trained with your own video fits it better."),
            lambda: self.logic.predictSettings.update(model=list(self.models)[self.modelBox.currentIndex]),
        )
        self.modelButton = self.button(_("File..."), _("Choose a model file from elsewhere."), self.onModelFile)
        modelRow = row(self.modelBox, self.modelButton)
        modelRow.layout().setStretch(0, 1)
        self.layout.addRow(_("Model:"), modelRow)

    def refresh(self) -> None:
        if not self.viewer.isPlaying:
            self._refreshModels()
        self.sequenceLabel.visible = self.sequenceSelector.visible = hasSequences()
        self.options.fields["input"].widget.enabled = self.logic.node(REVIEW_SEQUENCE) is None
        self._restore()
        error = self.status.failure
        self.consentButton.visible = isinstance(error, ConsentNeeded)
        if isinstance(error, ConsentNeeded):
            self.status.say(askingConsent(str(error)))
        self.locateButton.visible = bool(error and self._opening and Path(self._opening).is_dir())
        self.locateButton.enabled = bool(self.logic.predictSettings["input"])
        self.runButton.enabled = self.openButton.enabled = not self.status.busy and not self.viewer.masks.isCorrecting
        self.crop.widget.enabled = not self.viewer.masks.isCorrecting
        self.crop.refresh()
        self.calibration.refresh()
        self.viewer.widget.enabled = self.crop.check is None
        self.viewer.refresh()

    def _refreshModels(self) -> None:
        chosen = self.logic.predictSettings["model"] or STARTER_MODELS[0]
        names = (_("Depth (starter model)"), _("Instruments (starter model)"))
        models = dict(zip(STARTER_MODELS, names, strict=True))
        models |= {str(run.folder): run.folder.name for run in self.logic.runs() if run.hasModel}
        models |= {str(folder): folder.name for folder in self.logic.calibratedModels()}
        models.setdefault(chosen, "/".join(Path(chosen).parts[-2:]))
        if list(models) != list(self.models):
            self.models = models
            self.modelBox.clear()
            self.modelBox.addItems(list(models.values()))
        self.modelBox.currentIndex = list(models).index(chosen)

    def _restore(self) -> None:
        """Open the review that a loaded scene names, trying once."""
        stored, viewer = self.logic.panelSettings["predictions"], self.logic.viewer
        if not stored or (viewer and viewer.review.folder == Path(stored)):
            self._restored = None
        elif stored != self._restored and not self.status.busy:
            self._restored = self._opening = stored
            self.host.follow(self.logic.openReview(wait=False), None, self.status)

    def onRun(self, allowDownloads: bool = False) -> None:
        self.crop.close()
        self._opening = None
        self.launchNetwork(lambda: self.logic.predict(wait=False, allowDownloads=allowDownloads))

    def _open(self, frames: str | None) -> None:
        self.host.launch(lambda: self.logic.openReview(self._opening, frames, wait=False), None, self.status)

    def onOpen(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a folder of predictions")):
            self._opening = folder
            self._open(None)

    def onLocate(self) -> None:
        self._open(self.logic.predictSettings["input"])

    def onModelFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, _("Choose a model"), "", _("Models (*.safetensors)")):
            self.logic.predictSettings.update(model=path)
