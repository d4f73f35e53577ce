"""The panel of the Sim2RealEndo module: three tabs."""

from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from sim2real_endo.storage import read_json
from Sim2RealEndoCommon.widget import ModuleWidget
from Sim2RealEndoLib import layouts
from Sim2RealEndoLib.logic import Sim2RealEndoLogic
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.reviewPanel import ReviewPanel
from Sim2RealEndoLib.setupPanel import SetupPanel
from Sim2RealEndoLib.trainPanel import TrainPanel


class Sim2RealEndoWidget(ModuleWidget):
    logicType = Sim2RealEndoLogic
    logic: Sim2RealEndoLogic

    def build(self) -> None:
        layouts.registerLayouts()  # Start-up is long past if the extension was added to a running Slicer.
        self.screen = layouts.Screen(self.update)
        self._layoutBefore: int | None = None
        self.review, self.train, self.setUp = ReviewPanel(self), TrainPanel(self), SetupPanel(self)
        self._panels = (self.review, self.train, self.setUp)
        self.tabs = qt.QTabWidget()
        for panel, title in zip(self._panels, (_("Review"), _("Train"), _("Set-up")), strict=True):
            self.tabs.addTab(panel.widget, title)
        self.tabs.connect("currentChanged(int)", lambda: self.update())
        self.layout.addWidget(self.tabs)
        self.layout.addWidget(self.status.widget)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)

    def cleanup(self) -> None:
        super().cleanup()
        self.train.jobs.timer.stop()
        self.exit()
        self.review.viewer.masks.putDownBrush()

    def enter(self) -> None:
        self.showReview()
        self.update()

    def exit(self) -> None:
        self.review.viewer.pause()
        self.review.viewer.masks.useBrush("")
        self.closeCrops()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, _scene: Any, _event: str, node: Any) -> None:
        if node.IsA("vtkMRMLSequenceNode"):
            self.update()

    def refresh(self) -> None:
        current = self._panels[self.tabs.currentIndex]
        for panel in self._panels:
            # Or the tabs are all as tall as the tallest.
            height = qt.QSizePolicy.Preferred if panel is current else qt.QSizePolicy.Ignored
            panel.widget.setSizePolicy(qt.QSizePolicy.Preferred, height)
            if panel in (current, self.review):
                self.guarded(panel.refresh, panel.status)()

    def showTab(self, panel: Panel) -> None:
        self.tabs.setCurrentWidget(panel.widget)

    def showReview(self) -> None:
        """Give the views to the open review, unless the user is at work in another module."""
        if self.logic.viewer and self.parent.isEntered and not (self.review.crop.check or self.train.crop.check):
            self.screen.take(layouts.reviewLayout(self.logic.viewer))

    def borrowViews(self, layoutId: int) -> None:
        self._layoutBefore = slicer.app.layoutManager().layout
        self.screen.take(layoutId)

    def restoreViews(self) -> None:
        if self._layoutBefore is not None and slicer.app.layoutManager():
            self.screen.take(self._layoutBefore)
        self.showReview()

    def closeCrops(self) -> None:
        self.review.crop.close()
        self.train.crop.close()

    def useDataset(self, *folders: Path) -> None:
        """Train on these simulated datasets next, for the task that their labels suit."""
        channels = read_json(Path(folders[0]) / "manifest.json").get("channels", ())
        self.logic.trainSettings.update(sim=folders, task="instruments" if "mask" in channels else "depth")
        self.showTab(self.train)

    def useModel(self, model: Path) -> None:
        """Review with this model next: on the video that is chosen, or else on the one that it learnt from."""
        real = self.logic.trainSettings["real"]
        if real and not self.logic.predictionFrames.chosen({}):
            self.logic.predictSettings.update(input=real[0], crop=self.logic.trainSettings["crop"])
        self.logic.predictSettings.update(model=model)
        self.showTab(self.review)
