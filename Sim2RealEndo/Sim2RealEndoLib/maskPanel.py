"""Correcting a mask with Segment Editor's brushes, without leaving the module."""

from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.nodes import addTransientNode, removeNodes
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoLib import corrections
from Sim2RealEndoLib.board import FRAME
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.viewer import INSTRUMENT, SEGMENTS, Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.review import Page
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


class MaskPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        self.editor: Any = None
        self._editorNode: Any = None
        self._page: Page | None = None
        self.label = textLabel()
        self.correctButton = self.button(
            _("Correct this mask"), _("Paint over the model's mistakes, for it to learn from."), self.onCorrect
        )
        self.removeButton = self.button(
            _("Remove my correction"),
            _("Take this frame out of the corrected masks."),
            lambda: host.follow(self.logic.removeCorrection(wait=False), None, self.status),
        )
        self.nextButton = self.button(
            _("Next: train with my corrections"), _("Go to Train, with these masks added."), self.onNext, main=True
        )
        self._idle = row(self.label, row(self.correctButton, self.removeButton), self.nextButton, vertical=True)
        self._buildTools()
        self.stack(self._idle, self._tools, self.status.widget)

    def _buildTools(self) -> None:
        self.paintButton = self.button(_("Paint"), _("Add to the instrument."), lambda: self.useBrush("Paint"))
        self.eraseButton = self.button(_("Erase"), _("Take from the instrument."), lambda: self.useBrush("Erase"))
        self.paintButton.checkable = self.eraseButton.checkable = True
        self.undoButton = self.button(_("Undo"), _("Take back the last stroke."), lambda: self.editor.undo())
        self.sizeSlider = qt.QSlider(qt.Qt.Horizontal)
        self.sizeSlider.toolTip = _("The size of the brush.")
        self.sizeSlider.setRange(1, 20)
        self.sizeSlider.value = 4
        self.sizeSlider.connect("valueChanged(int)", self.guarded(self._sizeBrush))
        self.keepButton = self.button(
            _("Add to training"), _("Save this frame with its mask as it now is."), self.onKeep, main=True
        )
        self.discardButton = self.button(_("Discard"), _("Drop these strokes."), self.onDiscard)
        self._tools = row(
            textLabel(_("Paint in the Prediction view until every instrument is green, and nothing else is.")),
            row(self.paintButton, self.eraseButton, self.undoButton),
            row(qt.QLabel(_("Brush size:")), self.sizeSlider),
            row(self.keepButton, self.discardButton),
            vertical=True,
        )

    @property
    def isCorrecting(self) -> bool:
        viewer = self.logic.viewer
        return bool(self.editor and viewer and viewer.page is self._page and viewer.board[SEGMENTS])

    def refresh(self, viewer: Viewer | None) -> None:
        if not self.isCorrecting:
            self.putDownBrush()
        self.widget.visible = bool(viewer and viewer.review.kind == "mask")
        if not (viewer and viewer.review.kind == "mask"):
            return
        count, corrected = corrections.count(), viewer.page.corrected
        self._idle.visible, self._tools.visible = not self.isCorrecting, self.isCorrecting
        self._idle.enabled = self._tools.enabled = not self.status.busy and not self.host.review.status.busy
        mine = _("This mask is your correction.") if corrected else ""
        self.label.text = f"{mine} {_('Corrected masks so far: {count}.').format(count=count)}".strip()
        self.label.visible = self.nextButton.visible = count > 0
        self.removeButton.visible = corrected
        self.correctButton.enabled = viewer.page.frame is not None

    def onCorrect(self) -> None:
        self.host.review.viewer.pause()
        viewer = self.logic.viewer
        assert viewer
        if viewer.board[FRAME] is None or viewer.board[SEGMENTS] is None:
            viewer.show(viewer.page)
        self.host.enter()
        viewer.board[FRAME].SetHideFromEditors(False)  # Or the editor's own selector would not have it.
        editorNode, editor = addTransientNode("vtkMRMLSegmentEditorNode", "Brush"), slicer.qMRMLSegmentEditorWidget()
        editor.setMaximumNumberOfUndoStates(30)
        editor.setMRMLSegmentEditorNode(editorNode)
        editor.setMRMLScene(slicer.mrmlScene)
        editor.setSegmentationNode(viewer.board[SEGMENTS])
        editor.setSourceVolumeNode(viewer.board[FRAME])
        editor.setCurrentSegmentID(INSTRUMENT)
        self.editor, self._editorNode, self._page = editor, editorNode, viewer.page
        self.useBrush("Paint")
        self.host.update()

    def useBrush(self, name: str) -> None:
        """With no name the views are the mouse's again, and the strokes so far stay."""
        self.paintButton.checked, self.eraseButton.checked = name == "Paint", name == "Erase"
        if self.editor:
            self.editor.setActiveEffectByName(name)
            self._sizeBrush()

    def _sizeBrush(self) -> None:
        if self.editor and self.editor.activeEffect():
            self.editor.activeEffect().setCommonParameter("BrushRelativeDiameter", str(self.sizeSlider.value))

    def putDownBrush(self) -> None:
        self.useBrush("")
        editor, self.editor = self.editor, None
        if editor:
            editor.removeViewObservations()
            editor.setMRMLSegmentEditorNode(None)
            editor.setMRMLScene(None)
            removeNodes(self._editorNode)

    def onKeep(self) -> None:
        self.useBrush("")
        self.host.follow(self.logic.addCorrection(wait=False), None, self.status)

    def onDiscard(self) -> None:
        self.putDownBrush()
        assert self.logic.viewer
        self.logic.viewer.show(self.logic.viewer.page)
        self.host.update()

    def onNext(self) -> None:
        self.logic.trainSettings.update(task="instruments")
        self.logic.panelSettings.update(use_corrections=True)
        self.host.showTab(self.host.train)
