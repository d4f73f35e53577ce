"""The row that shows the crop of real frames and lets the user set it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.forms import OptionsForm
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoLib.board import CROP
from Sim2RealEndoLib.inputs import RealFrames
from Sim2RealEndoLib.panel import Panel

if TYPE_CHECKING:
    from Sim2RealEndoLib.crop import CropCheck
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


class CropPanel(Panel):
    def __init__(
        self,
        host: "Sim2RealEndoWidget",
        purpose: Literal["predict", "train"],
        frames: Callable[[], RealFrames],
        form: OptionsForm,
    ) -> None:
        super().__init__(host)
        self.check: CropCheck | None = None
        self._purpose, self._frames, self._form = purpose, frames, form
        self._drawn: Any = None
        self._drawnOn: list[Any] = []
        self.label = textLabel()
        self.showButton = self.button(
            _("Show..."), _("See which part of each frame is used, and set it yourself if it is wrong."), self.onShow
        )
        self.anotherButton = self.button(_("Another frame"), _("See the crop on another frame."), self.onAnother)
        self.automaticButton = self.button(
            _("Automatic"), _("Find the endoscope's picture in each frame."), self.onAutomatic
        )
        self.doneButton = self.button(_("Done"), _("Keep this crop."), self.onDone)
        hint = textLabel(_("The blue part is left out. If that is wrong, drag the handles of the green box."))
        self._tools = row(hint, row(self.anotherButton, self.automaticButton, self.doneButton), vertical=True)
        summary = row(self.label, self.showButton)
        summary.layout().setStretch(0, 1)
        self.stack(summary, self.status.widget, self._tools)

    def refresh(self) -> None:
        frames = self._frames()
        chosen, crop = frames.chosen({}), frames.settings["crop"]
        if self.check and (chosen != self._drawnOn or self.check.board[CROP] is None):
            self.close()
        if self.check:
            self._drawn = crop
        elif crop and crop == self._drawn and chosen != self._drawnOn:  # It means nothing on other frames.
            self._drawn = crop = None
            frames.settings.update(crop=None)
            self._form.refresh()
        automatic = _("Automatic") if frames.settings["find_lens"] else _("The whole frame")
        self.label.text = _("Your own box") if crop else automatic
        self.showButton.enabled = bool(chosen) and not self.status.busy and self.check is None
        self.automaticButton.enabled = bool(crop)
        self._tools.visible = self.check is not None

    def close(self) -> None:
        check, self.check = self.check, None
        if check:
            check.close()

    def onShow(self) -> None:
        self.host.launch(lambda: self.logic.checkCrop(self._purpose, wait=False), self._onLoaded, self.status)

    def _onLoaded(self, check: "CropCheck") -> None:
        self.host.closeCrops()
        self.check, self._drawnOn = check, self._frames().chosen({})

    def onAnother(self) -> None:
        assert self.check
        self.check.showExample(self.check.index + 1)
        self.host.update()

    def onAutomatic(self) -> None:
        assert self.check
        self.check.setCrop(None)

    def onDone(self) -> None:
        self.close()
        self.host.update()
