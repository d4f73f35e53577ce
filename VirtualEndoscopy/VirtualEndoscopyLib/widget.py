"""The panel of Virtual Endoscopy."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from Sim2RealEndoCommon import views
from Sim2RealEndoCommon.colons import REPORT, Colon, showOnly
from Sim2RealEndoCommon.installer import missingPackages
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.widget import ModuleWidget, standardIcon
from VirtualEndoscopyLib.fitting import LookFitting
from VirtualEndoscopyLib.layout import (
    COLOUR_VIEW,
    COVERAGE_LAYOUT_ID,
    DEPTH_VIEW,
    LAYOUT_ID,
    SCAN_VIEWS,
    UNROLLED_VIEW,
    registerLayout,
)
from VirtualEndoscopyLib.logic import COLON, PATH, VirtualEndoscopyLogic
from VirtualEndoscopyLib.missed import MissedWall
from VirtualEndoscopyLib.player import Player
from VirtualEndoscopyLib.recordings import RECORDING
from VirtualEndoscopyLib.steering import Steering

_LENS = ("lens", "field_of_view", "border", "calibration")
_LOOK = ("preset", "seed", "exposure", "wetness", "vessels", "relief", "residue", "polyps", "noise", "depth_of_field")
_INSTRUMENTS = ("instrument", "empty_share")
_SETTLE_MS = 60


class VirtualEndoscopyWidget(ModuleWidget):
    logicType = VirtualEndoscopyLogic
    logic: VirtualEndoscopyLogic

    def build(self) -> None:
        registerLayout()  # Start-up is long past if the extension was added to a running Slicer.
        self.options = self.form(self.logic.settings)
        self.exportStatus = self.statusArea()
        self._shownPicture: Any = None
        self._attempted: Any = None
        self._estimated: tuple[Any, Task] | None = None
        self._settleTimer = qt.QTimer()
        self._settleTimer.setSingleShot(True)
        self._settleTimer.connect("timeout()", self.guarded(self._followChanges))
        self._buildInputs()
        self.player = Player(self)
        self.logic.onFrame = self.player.onFrame
        self.steering = Steering(self.player.steer, self.guarded(self.player.togglePlay))
        self._buildExport()
        self.missed = MissedWall(self)
        self.fitting = LookFitting(self)
        self._buildAdvanced()
        self.nextButton = self.button(
            _("Next: train on these frames"),
            _("Open the exported frames in the Sim2RealEndo module."),
            self.onNext,
            self.moduleIcon("Sim2RealEndo"),
            main=True,
        )
        self.section().addRow(self.nextButton)

    def _buildInputs(self) -> None:
        layout = self.section()
        self.colonSelector = self.nodeSelector(
            COLON, ["vtkMRMLModelNode"], _("A colon from Colon Mesh Builder."), attribute=REPORT
        )
        layout.addRow(_("Colon:"), self.colonSelector)
        self.options.addRows(layout, ["scene"])
        self.pathSelector = self.nodeSelector(
            PATH,
            ["vtkMRMLMarkupsCurveNode", "vtkMRMLTextNode"],
            _("Follow a recorded flight, or a curve that you have drawn, in place of the centerline."),
            _("The centerline"),
        )
        self.pathSelector.addAttribute("vtkMRMLTextNode", RECORDING)
        layout.addRow(_("Follow:"), self.pathSelector)
        self.hint = textLabel(_("Find a colon in Colon Mesh Builder first, or choose the laparoscopy scene."))
        layout.addRow(self.hint)
        self.startButton = self.button(
            _("Fly through"),
            _("Show the endoscope's picture and depth, and fly along the path."),
            self.onStart,
            self.moduleIcon("VirtualEndoscopy"),
            main=True,
        )
        layout.addRow(self.startButton)
        layout.addRow(self.status.widget)

    def _buildExport(self) -> None:
        layout = self.section(_("Export training data"))
        self.exports = layout.parentWidget()
        self.options.addRows(layout, ["frames", "path", "out"])
        self.options.setLabel("path", _("Views"))
        self.options.setHelp(
            "path",
            _("Scattered views each have their own look, and train better than one flight. Automatic chooses them."),
        )
        self.estimateLabel = textLabel()
        layout.addRow(self.estimateLabel)
        self.exportButton = self.button(
            _("Export frames"),
            _("Write colour, depth, poses and masks in the background. If you cancel, press again to finish."),
            self.onExport,
            standardIcon("SP_DialogSaveButton"),
            status=self.exportStatus,
        )
        layout.addRow(self.exportButton)
        layout.addRow(self.exportStatus.widget)

    def _buildAdvanced(self) -> None:
        layout = self.section(_("Advanced"), collapsed=True)
        self.advanced = layout.parentWidget()
        for title, names in ((_("Look"), _LOOK), (_("Lens"), _LENS), (_("Instruments"), _INSTRUMENTS)):
            self.options.addRows(self.section(title, collapsed=True, parentLayout=layout), names)
        self.options.addRemainingRows(self.section(_("Path and export"), True, layout), without=["colon"])
        self.form(self.logic.sightSettings).addRemainingRows(self.section(_("Coverage"), True, layout))

    def refresh(self) -> None:
        needsColon = self.logic.settings["scene"] != "laparoscopy"
        ready = not needsColon or self.logic.node(COLON) is not None
        if self.logic.live and not ready:
            self.logic.stop()
        self.hint.visible = not ready
        self.colonSelector.enabled = self.pathSelector.enabled = needsColon
        self.options.fields["path"].widget.enabled = not self._followsPath
        self.startButton.enabled = ready and not self.status.busy
        self.exportButton.enabled = ready and not self.exportStatus.busy
        self.nextButton.enabled = self.logic.dataset is not None and not self.exportStatus.busy
        self.estimateLabel.text = self._estimate() if ready else ""
        self.estimateLabel.visible = ready and not self.exportStatus.busy
        self.watch(Colon(self.logic.node(COLON)).editEvents if self.logic.node(COLON) else [])
        self.player.refresh()
        self.missed.refresh(ready and needsColon)
        self.fitting.refresh(ready)
        if self.logic.live and self.parent.isEntered:
            self._settleTimer.start(_SETTLE_MS)

    @property
    def _followsPath(self) -> bool:
        inColon = self.logic.settings["scene"] != "laparoscopy"
        return bool(self.logic.settings["path_file"] or (inColon and self.logic.node(PATH)))

    def _exportViews(self) -> dict[str, Any]:
        """This export is for training, so its views are scattered unless a setting needs a flight."""
        settings = self.logic.settings
        if self._followsPath:
            return {"path": "flight"}
        return {} if settings["path"] or settings["video"] or settings["preset"] == "paper" else {"path": "scattered"}

    def _estimate(self) -> str:
        chosen = self._exportViews()
        try:
            request, folder = self.logic.request(**chosen), self.logic.outputFolder(**chosen)
            frames = request.frameCount()
        except UserError as error:
            return self.options.withLabels(str(error))
        if (self._estimated is None or self._estimated[0] != request) and not missingPackages():
            self._estimated = request, self.logic.estimateBytes(wait=False, **chosen)
            self._estimated[1].listen(lambda task: None if task.active else self.update())
        task = self._estimated[1] if self._estimated else None
        if task and task.state == "failed":
            return self.options.withLabels(task.message)
        size = _(", about {mb:,.0f} MB,").format(mb=max(1, task.result / 1e6)) if task and task.result else ""
        what = _("{frames:,} scattered frames") if request.options.scattered else _("A flight of {frames:,} frames")
        what = _("One frame") if frames == 1 else what
        return _("{what}{size} will go to {folder}").format(what=what.format(frames=frames), size=size, folder=folder)

    def enter(self) -> None:
        self.showViews()
        self.update()

    def exit(self) -> None:
        self.logic.pause()
        self.steering.detach()

    def cleanup(self) -> None:
        super().cleanup()
        self.exit()
        self._settleTimer.stop()
        self.logic.stop()

    def showViews(self) -> None:
        if not self.parent.isEntered or not (self.logic.live or self.missed.shown):
            return
        views.showLayout(COVERAGE_LAYOUT_ID if self.missed.shown else LAYOUT_ID)
        slicer.app.processEvents()  # The views have their sizes only after this.
        live, surface, coverage = self.logic.live, self.logic.node(COLON), self.logic.coverage
        if coverage and coverage.unrolled:
            views.showPicture(UNROLLED_VIEW, coverage.unrolled)
        if surface and (live is None or live.nodes.inColon):
            showOnly(Colon(surface))
            views.lookAt(surface)
            if Colon(surface).volume:
                views.showScan(Colon(surface).volume, SCAN_VIEWS, refit=True)
        if live:
            views.showPicture(COLOUR_VIEW, live.nodes.colour)
            views.showPicture(DEPTH_VIEW, live.nodes.depth)
            widgets = filter(None, map(views.sliceWidget, (COLOUR_VIEW, DEPTH_VIEW)))
            self.steering.attach([widget.sliceView().interactor() for widget in widgets])
            self.player.onFrame()
        self._shownPicture = self._picture()

    def showViewsIfChanged(self, _result: Any = None) -> None:
        if self._picture() != self._shownPicture:
            self.showViews()

    def _picture(self) -> Any:
        live = self.logic.live
        return live and live.framesShown and (live.nodes, live.nodes.colour.GetImageData().GetDimensions())

    def _followChanges(self) -> None:
        """Bring the live view up to date, trying once for each state of the scene and the settings."""
        if not self.logic.live or self.status.busy:
            return
        try:
            wanted = self.logic.request().view
        except UserError as error:
            self._attempted = error
            raise
        if wanted != self._attempted and (self._attempted or not self.logic.isUpToDate()):
            self._attempted = wanted
            self.follow(self.logic.start(wait=False), self._onUpdated)

    def _onUpdated(self, _live: Any) -> None:
        self._attempted = None
        self.showViewsIfChanged()

    def start(self, then: Callable[[], None], path: Any = None) -> None:
        def started(_live: Any) -> None:
            self.showViews()
            then()

        if path:
            self.logic.setNode(PATH, path)
        self.launch(lambda: self.logic.start(wait=False), started)

    def onStart(self) -> None:
        self.start(lambda: self.player.play() if self.parent.isEntered else None)

    def onExport(self) -> None:
        self.logic.pause()
        self.launch(
            lambda: self.logic.exportDataset(wait=False, **self._exportViews()),
            lambda result: self.exportStatus.say(result["summary"]),
            self.exportStatus,
        )

    def onNext(self) -> None:
        slicer.util.selectModule("Sim2RealEndo")
        slicer.util.getModuleWidget("Sim2RealEndo").useDataset(self.logic.dataset)
