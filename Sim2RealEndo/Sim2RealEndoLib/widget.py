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
from Sim2RealEndoLib.board import PREVIEW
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
        self._onScreen: Any = None
        self.review, self.train, self.setUp = ReviewPanel(self), TrainPanel(self), SetupPanel(self)
        self._panels = (self.review, self.train, self.setUp)
        # Not a QTabWidget, whose pages are all as tall as the tallest.
        self.tabs = qt.QTabBar()
        self.layout.addWidget(self.tabs)
        for panel, title in zip(self._panels, (_("Review"), _("Train"), _("Set-up")), strict=True):
            self.tabs.addTab(title)
            self.layout.addWidget(panel.widget)
        self.tabs.connect("currentChanged(int)", self.guarded(self._onTabChanged))
        self.layout.addWidget(self.status.widget)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAddedEvent, self._onNodeAdded)

    def cleanup(self) -> None:
        super().cleanup()
        self.train.jobs.timer.stop()
        self.exit()
        self.review.viewer.masks.putDownBrush()

    def enter(self) -> None:
        self._onScreen = None
        self.update()

    def exit(self) -> None:
        self.review.viewer.pause()
        self.review.viewer.masks.useBrush("")
        self.closeCrops()
        self.train.jobs.board.clear()
        if self._onScreen is not self.logic.viewer and self._onScreen is not None:
            self.screen.giveBack()  # Nothing is left to see in these views.
        self._onScreen = None

    def _onTabChanged(self) -> None:
        self.review.viewer.pause()
        self.closeCrops()
        self.update()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, _scene: Any, _event: str, node: Any) -> None:
        if node.IsA("vtkMRMLSequenceNode"):
            self.update()

    def refresh(self) -> None:
        current = self._panels[self.tabs.currentIndex]
        for panel in self._panels:
            panel.widget.visible = panel is current
            if panel in (current, self.review):
                self.guarded(panel.refresh, panel.status)()
        if self.parent.isEntered and slicer.app.layoutManager():
            self.guarded(lambda: self._fillViews(current))()

    def _fillViews(self, current: Panel) -> None:
        """The layout changes only when its subject does, so the user may choose another meanwhile."""
        check, viewer = self.review.crop.check or self.train.crop.check, self.logic.viewer
        preview = self.train.jobs.preview() if current is self.train and not check else None
        subject, before = check or preview or viewer, self._onScreen
        self._onScreen = subject
        if check:
            layout, contents = layouts.CROP_LAYOUT, layouts.cropContents(check)
        elif preview:
            layout, contents = layouts.PREVIEW_LAYOUT, {PREVIEW: layouts.Content(preview)}
        elif viewer:
            layout, contents = layouts.reviewLayout(viewer), layouts.reviewContents(viewer)
        else:
            if before is not None:
                self.screen.giveBack()
            return
        if subject is not before:
            self.screen.take(layout)
        self.screen.show(contents)
        if viewer:
            layouts.setOpacity(viewer, self.logic.panelSettings["opacity"])

    def showTab(self, panel: Panel) -> None:
        self.tabs.currentIndex = self._panels.index(panel)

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
