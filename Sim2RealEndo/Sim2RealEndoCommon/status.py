"""The part of a panel that shows a task's progress, and then how it ended."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.tasks import Stage, Task

_ERROR_STYLE = "border: 1px solid #d0453a; border-radius: 3px; background: rgba(208, 69, 58, 40); padding: 6px"


def textLabel(text: str = "") -> Any:
    """A wrapping label that never takes a file's name for markup."""
    label = qt.QLabel(text)
    label.setTextFormat(qt.Qt.PlainText)
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    label.wordWrap = True
    label.minimumWidth = 100  # Or a long path widens the whole panel.
    return label


def describe(stage: Stage) -> str:
    if stage.secondsLeft is None:
        return stage.name
    if stage.secondsLeft < 90:
        return _("{stage}: {seconds:.0f} s left").format(stage=stage.name, seconds=stage.secondsLeft)
    return _("{stage}: {minutes:.0f} min left").format(stage=stage.name, minutes=stage.secondsLeft / 60)


class StatusArea:
    """Errors appear here and not in a dialog, which would interrupt whatever the user went on to do."""

    def __init__(self, reword: Callable[[str], str] = str) -> None:
        self.task: Task | None = None
        self._reword = reword
        self._ended: Callable[[Task], None] = lambda task: None
        self.label = textLabel()
        self.bar = qt.QProgressBar()
        self.cancelButton = qt.QPushButton(_("Cancel"))
        self.cancelButton.toolTip = _("Stop this work.")
        self.cancelButton.connect("clicked()", self.cancel)
        self._progress = row(self.bar, self.cancelButton)
        self.widget = row(self._progress, self.label, vertical=True)
        self.say("")

    @property
    def busy(self) -> bool:
        return self.task is not None and self.task.active

    @property
    def error(self) -> str:
        return self.label.text if self.label.styleSheet else ""

    @property
    def failure(self) -> Exception | None:
        """What ended the task, while its message is on show."""
        return self.task.error if self.task and self.label.text else None

    def say(self, text: str, isError: bool = False) -> None:
        style = _ERROR_STYLE if isError else ""
        if self.label.styleSheet != style:
            self.label.styleSheet = style
        self.label.text = self._reword(text)
        self._progress.visible = self.busy
        self.widget.visible = bool(text) or self.busy

    def follow(self, task: Task, ended: Callable[[Task], None]) -> None:
        self.release()
        self.task, self._ended = task, ended
        task.listen(self._show)

    def release(self) -> None:
        if self.task:
            self.task.forget(self._show)

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def _show(self, task: Task) -> None:
        if task.active:
            self.bar.setRange(0, task.stage.total or 0)
            self.bar.value = task.stage.done
            self.say(describe(task.stage))
        else:
            self.say(_("Cancelled.") if task.state == "stopped" else task.message, task.state == "failed")
            self._ended(task)
