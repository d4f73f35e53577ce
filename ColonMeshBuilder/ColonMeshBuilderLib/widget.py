"""The panel of Colon Mesh Builder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from ColonMeshBuilderLib.logic import ENDS, SCAN, ColonMeshBuilderLogic
from ColonMeshBuilderLib.pockets import PocketMarker, PocketTable
from Sim2RealEndoCommon import views
from Sim2RealEndoCommon.colons import LUMEN, Colon, showOnly
from Sim2RealEndoCommon.fields import SliderField, row
from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.widget import ModuleWidget, standardIcon


def describe(colon: Colon) -> str:
    report = colon.report
    pieces = len(colon.centerlines)
    size = _("Length {length:,.0f} cm, volume {volume:,.0f} mL") + (_(", in {pieces} pieces") if pieces > 1 else "")
    return size.format(length=colon.lengthMm / 10, volume=report["volume_ml"], pieces=pieces)


class ColonMeshBuilderWidget(ModuleWidget):
    logicType = ColonMeshBuilderLogic
    logic: ColonMeshBuilderLogic

    def build(self) -> None:
        selection = slicer.app.applicationLogic().GetSelectionNode()
        self._scan, self._activeVolumeId = None, selection.GetActiveVolumeID()
        self.addObserver(selection, vtk.vtkCommand.ModifiedEvent, self._onVolumeShown)
        self.marker = PocketMarker()
        self._buildMain()
        self._buildCorrections()
        self._buildAdvanced()
        self.nextButton = self.button(
            _("Next: fly through this colon"),
            _("Open this colon in Virtual Endoscopy."),
            self.onNext,
            self.moduleIcon("VirtualEndoscopy"),
            main=True,
        )
        self.section().addRow(self.nextButton)

    def _buildMain(self) -> None:
        layout = self.section()
        self.scanSelector = self.nodeSelector(
            SCAN,
            ["vtkMRMLScalarVolumeNode", "vtkMRMLLabelMapVolumeNode"],
            _("A CT colonography, or your own label map of the lumen."),
        )
        self.phantomButton = self.button(
            _("Load phantom"), _("Make a synthetic scan to try the modules on."), self.onPhantom
        )
        scanRow = row(self.scanSelector, self.phantomButton)
        scanRow.layout().setStretch(0, 1)
        layout.addRow(_("CT scan:"), scanRow)
        self.hint = textLabel(_("Drag a CT file or a DICOM folder onto Slicer, or load the phantom."))
        layout.addRow(self.hint)
        self.findButton = self.button(
            _("Find the colon"),
            _("Segment the lumen, then build its shell, surface and centerline."),
            self.onFind,
            self.moduleIcon("ColonMeshBuilder"),
            main=True,
        )
        layout.addRow(self.findButton)
        layout.addRow(self.status.widget)
        self.sizeLabel, self.warningsLabel = textLabel(), textLabel()
        self.sizeLabel.styleSheet = "font-weight: bold"
        layout.addRow(self.sizeLabel)
        layout.addRow(self.warningsLabel)

    def _buildCorrections(self) -> None:
        layout = self.section(_("Correct the result"), collapsed=True)
        self.corrections = layout.parentWidget()
        self.pockets = PocketTable(lambda pocketId, keep: self.logic.choosePockets({pocketId: keep}), self.onPocket)
        self.applyButton = self.button(
            _("Apply the ticks"), _("Find the colon again, keeping the ticked pockets of gas."), self.onFind
        )
        self.editButton = self.button(
            _("Edit the lumen..."), _("Paint or erase the lumen in Segment Editor, then come back."), self.onEdit
        )
        self.rebuildButton = self.button(
            _("Rebuild from my edits"),
            _("Make the shell, surface and centerline anew from the lumen as you have edited it."),
            lambda: self.launch(lambda: self.logic.rebuildFromSegment(wait=False), self.showColon),
        )
        layout.addRow(self.pockets.widget)
        layout.addRow(self.applyButton)
        layout.addRow(row(self.editButton, self.rebuildButton))
        layout.addRow(textLabel(_("To change the centerline, drag its points in any view.")))

        layout = self.section(_("Export a mesh"), collapsed=True)
        self.exports = layout.parentWidget()
        save = standardIcon("SP_DialogSaveButton")
        self.surfaceButton = self.button(
            _("Surface..."), _("Save the inner wall as STL, OBJ, PLY or VTP."), lambda: self.onExport("surface"), save
        )
        self.shellButton = self.button(
            _("Shell..."), _("Save the hollow shell around the lumen."), lambda: self.onExport("shell"), save
        )
        layout.addRow(row(self.surfaceButton, self.shellButton))

    def _buildAdvanced(self) -> None:
        layout = self.section(_("Advanced"), collapsed=True)
        self.advanced = layout.parentWidget()
        self.options = self.form(self.logic.settings)
        self.options.addRows(layout, ["preset"])
        setting = self.logic.settings.described["threshold_hu"]
        self.threshold = SliderField(setting, lambda: self.onThreshold())
        self.threshold.widget.toolTip = toolTip(setting.help)
        self.automaticBox, self.previewBox = qt.QCheckBox(_("Automatic")), qt.QCheckBox(_("Preview"))
        self.automaticBox.toolTip = _("Let the preset choose the threshold.")
        self.previewBox.toolTip = _("Tint what is taken for gas in the slice views.")
        self.automaticBox.connect("clicked()", self.guarded(self.onAutomatic))
        self.previewBox.connect("clicked()", self.guarded(lambda: self.setPreview(self.previewBox.checked)))
        layout.addRow(_("Gas threshold (HU):"), self.threshold.widget)
        layout.addRow("", row(self.automaticBox, self.previewBox))
        self.options.addRemainingRows(layout, without=["threshold_hu", "labelmap", "mesh_unit", "export"])
        self.endsSelector = self.nodeSelector(
            ENDS,
            ["vtkMRMLMarkupsFiducialNode"],
            _("A point list that says where the centerline runs: first the rectum, then the cecum."),
            _("Automatic"),
        )
        layout.addRow(_("Centerline ends:"), self.endsSelector)

    def refresh(self) -> None:
        volume, colon, idle = self.logic.node(SCAN), self.logic.colon, not self.status.busy
        if volume != self._scan:
            self._scan = volume
            self.marker.hide()
            if volume and volume.GetImageData():
                self.showScan(volume)
        self.hint.visible = volume is None and idle
        self.phantomButton.enabled = idle
        self.findButton.enabled = idle and volume is not None
        for part in (self.corrections, self.exports, self.nextButton):
            part.enabled = idle and colon is not None
        self._refreshResult(colon)
        self.options.setRowVisible("label", bool(volume and volume.IsA("vtkMRMLLabelMapVolumeNode")))
        self.automaticBox.checked = self.logic.settings["threshold_hu"] is None
        self.guarded(self._refreshThreshold)()

    def _refreshThreshold(self) -> None:
        self.threshold.show(self.logic.thresholdHu())
        if self.logic.preview.active:
            self.logic.previewThreshold(self.logic.node(SCAN) is not None)
        self.previewBox.checked = self.logic.preview.active

    def _refreshResult(self, colon: Colon | None) -> None:
        report: dict[str, Any] = colon.report if colon else {"warnings": [], "pockets": [], "source": ""}
        choices = self.logic.pocketChoices() if colon else {}
        self.sizeLabel.text = describe(colon) if colon else ""
        self.warningsLabel.text = self.options.withLabels("\n".join(report["warnings"]))
        self.sizeLabel.visible, self.warningsLabel.visible = bool(colon), bool(report["warnings"])
        pockets = report["pockets"] if report["source"] != "corrected" else []
        self.pockets.show(pockets, choices)
        self.pockets.widget.visible = self.applyButton.visible = bool(pockets)
        self.applyButton.enabled = any(choices.get(p["id"], p["kept"]) != p["kept"] for p in pockets)
        self.watch(colon.editEvents if colon else [])

    def enter(self) -> None:
        views.leavePictureLayout()
        if self.logic.node(SCAN):
            showOnly(self.logic.colon)
        self.update()

    def exit(self) -> None:
        self.marker.hide()
        self.setPreview(False)

    def setPreview(self, show: bool) -> None:
        if show and self.logic.node(SCAN):
            views.showScan(self.logic.node(SCAN))
        try:
            self.logic.previewThreshold(show)
        finally:
            self.update()

    def onThreshold(self) -> None:
        if not self.refreshing:
            self.logic.settings.update(threshold_hu=self.threshold.read())
            self.setPreview(self.logic.node(SCAN) is not None)

    def onAutomatic(self) -> None:
        self.logic.settings.update(threshold_hu=None if self.automaticBox.checked else self.threshold.read())

    def onPhantom(self) -> None:
        self.launch(lambda: self.logic.loadPhantom(wait=False), self.showScan)

    def onFind(self) -> None:
        self.marker.hide()
        self.setPreview(False)
        self.launch(lambda: self.logic.findColon(wait=False), self.showColon)

    def _onVolumeShown(self, selection: Any, _event: str) -> None:
        """Slicer shows a scan as soon as it is loaded, so the button must not go on meaning the one before."""
        scene, before, self._activeVolumeId = slicer.mrmlScene, self._activeVolumeId, selection.GetActiveVolumeID()
        if self._activeVolumeId in (None, before) or scene.IsImporting() or scene.IsClosing():
            return
        volume = scene.GetNodeByID(self._activeVolumeId)
        if volume and volume.GetClassName() in self.scanSelector.nodeTypes and not volume.GetHideFromEditors():
            self.logic.setNode(SCAN, volume)

    def showScan(self, volume: Any) -> None:
        if self.parent.isEntered:
            showOnly(Colon.of(volume))
            views.showScan(volume)

    def showColon(self, colon: Colon) -> None:
        if self.parent.isEntered and colon.volume == self.logic.node(SCAN):
            views.showLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
            self.showScan(colon.volume)
            views.lookAt(colon.surface)

    def onPocket(self, pointInScan: Sequence[float]) -> None:
        volume, world = self.logic.node(SCAN), [0.0, 0.0, 0.0]
        volume.TransformPointToWorld(pointInScan, world)
        views.showScan(volume)
        views.jumpTo(world)
        self.marker.show(world)

    def onEdit(self) -> None:
        segmentation = self.logic.segmentOf(LUMEN)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(self.logic.node(SCAN))
        editor.setCurrentSegmentID(LUMEN)

    def onExport(self, part: Literal["surface", "shell"]) -> None:
        suggestion = str(Path(slicer.app.defaultScenePath) / f"colon-{part}.stl")
        kinds = "STL (*.stl);;OBJ (*.obj);;PLY (*.ply);;VTK (*.vtp)"
        if path := qt.QFileDialog.getSaveFileName(self.parent, _("Export a mesh"), suggestion, kinds):
            self.launch(
                lambda: self.logic.exportMesh(path, part, overwrite=True, wait=False),
                lambda written: self.status.say(_("Saved {path}.").format(path=written)),
            )

    def onNext(self) -> None:
        colon = self.logic.colon
        assert colon is not None
        slicer.util.getModuleWidget("VirtualEndoscopy").logic.chooseColon(colon.surface)
        slicer.util.selectModule("VirtualEndoscopy")
        slicer.util.getModuleWidget("VirtualEndoscopy").onStart()
