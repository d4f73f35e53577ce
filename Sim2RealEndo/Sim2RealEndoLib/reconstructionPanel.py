"""Turning the depth under review into a surface."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import views
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.preferences import newFolder
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoLib import layouts
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.viewer import Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget

_FRAMES_OFFERED = 1000


class ReconstructionPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        self._viewer: Viewer | None = None
        layout = host.section(_("3D surface"), collapsed=True, parentLayout=self.layout)
        self.section = layout.parentWidget()
        self.frameButton = self.button(
            _("Show this frame in 3D"), _("Turn this frame's depth into a coloured surface."), self.onFrame
        )
        self.first, self.last = qt.QSpinBox(), qt.QSpinBox()
        self.first.toolTip = toolTip(_("The first frame to fuse."))
        self.last.toolTip = toolTip(_("The last frame to fuse."))
        self.fuseButton = self.button(
            _("Fuse"), _("Follow the camera through these frames, and join their depth into one surface."), self.onFuse
        )
        self.summary = textLabel()
        layout.addRow(self.frameButton)
        layout.addRow(_("Frames:"), row(self.first, self.last, self.fuseButton))
        layout.addRow(self.status.widget)
        layout.addRow(self.summary)
        host.form(self.logic.surfaceSettings).addRemainingRows(host.section(_("Lens and detail"), True, layout))

    def refresh(self, viewer: Viewer | None) -> None:
        self.widget.visible = bool(viewer and viewer.review.kind == "depth")
        self.frameButton.enabled = self.fuseButton.enabled = not self.status.busy
        if viewer and viewer is not self._viewer:
            self.first.maximum = self.last.maximum = len(viewer.review) - 1
            self.first.value, self.last.value = 0, min(len(viewer.review), _FRAMES_OFFERED) - 1
        self._viewer = viewer
        report = self.logic.reconstruction.report if self.logic.reconstruction else None
        self.summary.visible = report is not None
        self.summary.text = " ".join([report["summary"], *report["notes"]]) if report else ""

    def onFrame(self) -> None:
        self._launch(lambda: self.logic.frameSurface(wait=False), "")

    def onFuse(self) -> None:
        frames, out = sorted((self.first.value, self.last.value)), newFolder("Surfaces", "clip")
        saved = _("Saved in {folder}").format(folder=out)
        self._launch(lambda: self.logic.fuseClip(wait=False, frame_range=frames, out=out), saved)

    def _launch(self, start: Callable[[], Task], message: str) -> None:
        def finished(reconstruction: Any) -> None:
            self.status.say(message)
            if self.host.parent.isEntered:
                self.host.screen.take(layouts.SURFACE_LAYOUT)
                slicer.app.processEvents()  # The views have their sizes only after this.
                views.lookAt(reconstruction.surface)

        self.host.launch(start, finished, self.status)
