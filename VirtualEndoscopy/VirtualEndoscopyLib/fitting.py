"""The part of the panel that makes the endoscope look like the user's own."""

from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

if TYPE_CHECKING:
    from VirtualEndoscopyLib.widget import VirtualEndoscopyWidget


class LookFitting:
    def __init__(self, panel: "VirtualEndoscopyWidget") -> None:
        self._panel, self._logic = panel, panel.logic
        self.status = panel.statusArea()
        layout = panel.section(_("Match my endoscope"), collapsed=True)
        self.widget = layout.parentWidget()
        self.options = panel.form(self._logic.fitSettings)
        self.options.addRows(layout, ["input", "checkerboard", "field_of_view"])
        self.options.setLabel("input", _("Video"))
        self.fitButton = panel.button(
            _("Fit the look"),
            _("Give the picture and the export the border, light and colour of this video."),
            self.onFit,
            status=self.status,
        )
        layout.addRow(self.fitButton)
        layout.addRow(self.status.widget)
        panel.options.addRows(layout, ["look"])
        panel.options.setLabel("look", _("Fitted look"))
        panel.options.setHelp("look", _("A look that was fitted earlier. Clear it to go back to the usual looks."))
        more = panel.section(_("Lens and reading"), collapsed=True, parentLayout=layout)
        self.options.addRows(more, ["lens", "calibration", "crop", "find_lens", "erase_text", "salvage", "views"])

    def refresh(self, ready: bool) -> None:
        self.fitButton.enabled = ready and bool(self._logic.fitSettings["input"]) and not self.status.busy

    def onFit(self) -> None:
        self._logic.pause()
        self._panel.launch(lambda: self._logic.fitLook(wait=False), self._onFitted, self.status)

    def _onFitted(self, result: dict[str, Any]) -> None:
        advice = f"Give `render` --look {result['out']}."
        self.status.say(result["summary"].replace(advice, _("The picture and the export now have this look.")))
