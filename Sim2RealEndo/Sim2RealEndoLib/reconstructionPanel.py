"""The part of the panel that turns the depth under review into a surface."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import views
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.widget import ModuleWidget
from Sim2RealEndoLib.board import FRAME
from Sim2RealEndoLib.preferences import newFolder

LAYOUT_ID = 27195
_LONGEST_FIRST_CLIP = 1000


def registerLayout() -> None:
    views.registerLayout(LAYOUT_ID, views.grid([views.pictureView(FRAME, _("Frame")), views.THREE_D_VIEW]))


class ReconstructionPanel:
    def __init__(self, panel: ModuleWidget, parentLayout: Any = None) -> None:
        registerLayout()
        self._panel, self._logic = panel, panel.logic
        self._review: Any = None
        self.status = status = panel.statusArea()
        layout = panel.section(_("3D surface from depth"), True, parentLayout)
        self.widget = layout.parentWidget()
        self.frameButton = panel.button(
            _("Show this frame in 3D"),
            _("Turn this frame's depth into a coloured surface."),
            self.onFrame,
            status=status,
        )
        self.first, self.last = qt.QSpinBox(), qt.QSpinBox()
        self.first.toolTip, self.last.toolTip = toolTip(_("The first frame to fuse.")), toolTip(_("The last."))
        self.fuseButton = panel.button(
            _("Fuse these frames"),
            _("Follow the camera through these frames, and join their depth into one surface."),
            self.onFuse,
            status=status,
        )
        self.summary = textLabel()
        layout.addRow(self.frameButton)
        layout.addRow(_("Frames:"), row(self.first, self.last, self.fuseButton))
        layout.addRow(status.widget)
        layout.addRow(self.summary)
        panel.form(self._logic.surfaceSettings).addRemainingRows(panel.section(_("Lens and detail"), True, layout))

    def refresh(self) -> None:
        viewer, reconstruction = self._logic.viewer, self._logic.reconstruction
        review = viewer.review if viewer and viewer.review.kind == "depth" else None
        self.widget.visible = review is not None or reconstruction is not None
        self.frameButton.enabled = self.fuseButton.enabled = review is not None and not self.status.busy
        if review is not None and review is not self._review:
            self.first.maximum = self.last.maximum = len(review) - 1
            self.first.value, self.last.value = 0, min(len(review), _LONGEST_FIRST_CLIP) - 1
        self._review = review
        report = reconstruction.report if reconstruction else None
        self.summary.visible = report is not None
        self.summary.text = " ".join([report["summary"], *report["notes"]]) if report else ""

    def onFrame(self) -> None:
        self._launch(lambda: self._logic.frameSurface(wait=False))

    def onFuse(self) -> None:
        frames, out = sorted((self.first.value, self.last.value)), newFolder("Surfaces", "clip")
        self._launch(lambda: self._logic.fuseClip(wait=False, frame_range=frames, out=out), str(out))

    def _launch(self, start: Callable[[], Task], folder: str = "") -> None:
        def finished(reconstruction: Any) -> None:
            self.status.say(_("Saved in {folder}").format(folder=folder) if folder else "")
            if not self._panel.parent.isEntered:
                return
            views.showLayout(LAYOUT_ID)
            slicer.app.processEvents()  # The views have their sizes only after this.
            if (viewer := self._logic.viewer) and viewer.board[FRAME]:
                views.showPicture(FRAME, viewer.board[FRAME])
            views.lookAt(reconstruction.surface)

        self._panel.launch(start, finished, self.status)
