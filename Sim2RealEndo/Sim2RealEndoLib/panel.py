"""What the parts of the module's panel share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from sim2real_endo.options.base import settings_of
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.forms import OptionsForm, toolTip
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.workers import outsideInterpreterPath
from Sim2RealEndoLib import preferences
from Sim2RealEndoLib.setupLogic import missingInSlicer

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


def taskNames() -> dict[str, str]:
    return {"depth": _("Depth"), "instruments": _("Instruments"), "translation": _("Realistic look")}


def askingConsent(message: str) -> str:
    """The engine's request for a download, without its advice for the command line."""
    return message.partition(" To agree")[0] + " " + _("Nothing of yours is sent.")


def withTorchIndex(packages: list[str]) -> list[str]:
    """For the question before installing, which must name every source."""
    index = preferences.TORCH_INDEX.get()
    return [f"{name} ({index})" if index and name.startswith("torch") else name for name in packages]


def hasSequences() -> bool:
    return slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSequenceNode") > 0


class Panel:
    """A form, in `widget`, with a status area of its own."""

    def __init__(self, host: "Sim2RealEndoWidget", margins: bool = False) -> None:
        self.host, self.logic = host, host.logic
        self.status = host.statusArea()
        self.widget = qt.QWidget()
        self.layout = qt.QFormLayout(self.widget)
        self.layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        if not margins:
            self.layout.setContentsMargins(0, 0, 0, 0)

    def stack(self, *widgets: Any) -> None:
        """One row for all, since a form misjudges the height of wrapped text in rows of its own."""
        self.layout.addRow(row(*widgets, vertical=True))

    def guarded(self, action: Callable[[], Any]) -> Callable[[], None]:
        return self.host.guarded(action, self.status)

    def button(self, text: str, help: str, action: Callable[[], Any], icon: Any = None, main: bool = False) -> Any:
        return self.host.button(text, help, action, icon, main, self.status)

    def choice(self, help: str, chosen: Callable[[], Any]) -> Any:
        box = qt.QComboBox()
        box.toolTip = toolTip(help)
        box.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        box.connect("currentIndexChanged(int)", self.guarded(lambda: self.host.refreshing or chosen()))
        return box

    def addSequenceRow(self, role: str) -> tuple[Any, Any]:
        """A label and a selector, to be shown while the scene has a sequence."""
        label = qt.QLabel(_("Sequence:"))
        help = _("Video that is loaded in Slicer. A cropped copy goes to the results folder for the model to read.")
        selector = self.host.nodeSelector(role, ["vtkMRMLSequenceNode"], help, _("None"))
        self.layout.addRow(label, selector)
        return label, selector

    def addAdvanced(self, form: OptionsForm, first: list[str], without: list[str]) -> Any:
        layout = self.host.section(_("Advanced"), collapsed=True, parentLayout=self.layout)
        reading = [setting.name for setting in settings_of(FrameOptions)]
        form.addRows(layout, first)
        form.addRemainingRows(layout, without=[*without, *reading])
        form.addRows(self.host.section(_("Reading real frames"), collapsed=True, parentLayout=layout), reading)
        return layout.parentWidget()

    def launchNetwork(self, start: Callable[[], Task], then: Callable[[Any], Any] | None = None) -> None:
        """`host.launch` for work that needs PyTorch too."""
        # The question names nothing of an outside Python, so that one is left alone.
        install = self.logic.installPackages if outsideInterpreterPath() else self.logic.installMissing
        self.host.launchWith(withTorchIndex(missingInSlicer()), install, start, then, self.status)
