"""Calibrating the chosen model on the chosen video."""

from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from sim2real_endo.errors import ConsentNeeded
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoLib.panel import Panel, askingConsent

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


class CalibrationPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        layout = host.section(_("Millimetres"), collapsed=True, parentLayout=self.layout)
        self.section = layout.parentWidget()
        hint = _(
            "List a few distances that you know in the video above, from the lens to the middle of the picture, "
            "in a CSV file with the columns frame and distance_mm."
        )
        layout.addRow(textLabel(hint))
        self.options = host.form(self.logic.calibrateSettings)
        self.options.addRows(layout, ["distances", "calibration"])
        self.startButton = self.button(
            "", _("Make a copy of the model above that gives millimetres, for this endoscope only."), self.onStart
        )
        layout.addRow(self.startButton)
        layout.addRow(self.status.widget)

    @property
    def _needsConsent(self) -> bool:
        return isinstance(self.status.failure, ConsentNeeded)

    def refresh(self) -> None:
        viewer = self.logic.viewer
        self.widget.visible = self.status.busy or not viewer or viewer.review.kind == "depth"
        self.startButton.enabled = not self.status.busy
        self.startButton.text = _("Download and go on") if self._needsConsent else _("Calibrate")
        if self._needsConsent:
            self.status.say(askingConsent(str(self.status.failure)))

    def onStart(self) -> None:
        agreed = self._needsConsent
        self.launchNetwork(lambda: self.logic.calibrate(wait=False, allowDownloads=agreed), self._onCalibrated)

    def _onCalibrated(self, result: dict[str, Any]) -> None:
        self.status.say(f"{result['summary']} {_('The calibrated model is now chosen. Press Run the model.')}")
