"""One input widget for each kind of option. A field has a `widget`, and can `read` and `show` its value."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from sim2real_endo.options.base import Setting

Changed = Callable[[], None]
_LARGEST_INT = 2**31 - 1
_LONGEST_SLIDER = 1000


def row(*widgets: Any, vertical: bool = False) -> Any:
    """Several widgets as one."""
    holder = qt.QWidget()
    layout = (qt.QVBoxLayout if vertical else qt.QHBoxLayout)(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def pathEdit(filters: int, changed: Changed) -> Any:
    edit = ctk.ctkPathLineEdit()
    edit.filters, edit.showHistoryButton = filters, False
    edit.options = ctk.ctkPathLineEdit.DontResolveSymlinks  # A virtual environment's python is a link to another.
    edit.connect("currentPathChanged(QString)", changed)
    # CTK takes an empty path for invalid, and does not report it as a change.
    edit.connect("validInputChanged(bool)", lambda isValid: None if isValid else changed())
    return edit


def typedPath(edit: Any) -> str:
    return edit.currentPath.strip().strip('"')  # "Copy as path" on Windows adds the quotes.


def _choiceText(choice: Any) -> str:
    text = str(choice).replace("-", " ")
    return text.upper() if any(map(str.isdigit, text)) else text.capitalize()


class Field:
    widget: Any
    _property: str

    def read(self) -> Any:
        return getattr(self.widget, self._property)

    def show(self, value: Any) -> None:
        setattr(self.widget, self._property, value)


class CheckField(Field):
    _property = "checked"

    def __init__(self, setting: Setting, changed: Changed) -> None:
        self.widget = qt.QCheckBox()
        self.widget.connect("toggled(bool)", changed)


class WholeNumberField(Field):
    _property = "value"

    def __init__(self, setting: Setting, changed: Changed) -> None:
        self.widget = qt.QSpinBox()
        lowest = -_LARGEST_INT if setting.minimum is None else setting.minimum
        self.widget.setRange(int(lowest), int(min(setting.maximum or _LARGEST_INT, _LARGEST_INT)))
        self.widget.connect("valueChanged(int)", changed)


class SliderField(Field):
    _property = "value"

    def __init__(self, setting: Setting, changed: Changed) -> None:
        assert setting.minimum is not None and setting.maximum is not None
        coarse = setting.maximum - setting.minimum > 20
        self.widget = ctk.ctkSliderWidget()
        self.widget.decimals = 0 if coarse else 2
        self.widget.singleStep = 1 if coarse else 0.05
        self.widget.pageStep = 10 if coarse else 0.25
        self.widget.minimum, self.widget.maximum = setting.minimum, setting.maximum
        self.widget.connect("valueChanged(double)", changed)


class ChoiceField(Field):
    def __init__(self, setting: Setting, changed: Changed) -> None:
        texts = {choice: _choiceText(choice) for choice in setting.choices} or {True: _("On"), False: _("Off")}
        texts = ({None: _("Automatic")} if setting.optional else {}) | texts
        self._choices = list(texts)
        self.widget = qt.QComboBox()
        self.widget.addItems(list(texts.values()))
        self.widget.connect("currentIndexChanged(int)", changed)

    def read(self) -> Any:
        return self._choices[self.widget.currentIndex] if self.widget.currentIndex >= 0 else None

    def show(self, value: Any) -> None:
        self.widget.currentIndex = self._choices.index(value) if value in self._choices else -1


class SeveralChoicesField(Field):
    def __init__(self, setting: Setting, changed: Changed) -> None:
        self.boxes = {choice: qt.QCheckBox(_choiceText(choice)) for choice in setting.choices}
        self.widget = row(*self.boxes.values())
        for box in self.boxes.values():
            box.connect("toggled(bool)", changed)

    def read(self) -> Any:
        return [choice for choice, box in self.boxes.items() if box.checked]

    def show(self, value: Any) -> None:
        for choice, box in self.boxes.items():
            box.checked = choice in (value or ())


class TextField(Field):
    """Text, or numbers between spaces. What is not a number is kept as typed, for the options to refuse by name."""

    def __init__(self, setting: Setting, changed: Changed) -> None:
        self._setting = setting
        self.widget = qt.QLineEdit()
        self.widget.placeholderText = _("Automatic") if setting.optional else ""
        self.widget.connect("textChanged(QString)", changed)

    def _parse(self, text: str) -> Any:
        try:
            return self._setting.kind(text)
        except ValueError:
            return text

    def read(self) -> Any:
        text = self.widget.text.strip()
        if not text and self._setting.optional:
            return None
        return [self._parse(part) for part in text.split()] if self._setting.many else self._parse(text)

    def show(self, value: Any) -> None:
        parts = value if isinstance(value, list | tuple) else [] if value is None else [value]
        self.widget.text = " ".join(map(str, parts))


class PathField(Field):
    """CTK's dialog picks files or folders but never both, so an option that takes either gets two buttons."""

    def __init__(self, setting: Setting, changed: Changed) -> None:
        filters = ctk.ctkPathLineEdit.Files if setting.metavar == "FILE" else ctk.ctkPathLineEdit.Dirs
        self.edit = pathEdit(filters, changed)
        self.widget = row(self.edit)
        if setting.metavar not in ("FILE", "DIR", "DATASET"):
            self.edit.showBrowseButton = False
            self._addButton(_("File..."), _("Choose a file, such as a video."), "getOpenFileName")
            self._addButton(_("Folder..."), _("Choose a folder."), "getExistingDirectory")

    def _addButton(self, text: str, help: str, dialog: str) -> None:
        def choose() -> None:
            if path := getattr(qt.QFileDialog, dialog)(self.widget, help, self.edit.currentPath):
                self.show(path)

        button = qt.QToolButton()
        button.text, button.toolTip = text, help
        button.connect("clicked()", choose)
        self.widget.layout().addWidget(button)

    def read(self) -> Any:
        return typedPath(self.edit) or None

    def show(self, value: Any) -> None:
        self.edit.currentPath = str(value or "")


class SeveralPathsField(Field):
    """A column of paths that always ends with an empty one."""

    def __init__(self, setting: Setting, changed: Changed) -> None:
        self._setting, self._changed = setting, changed
        self.paths: list[PathField] = []
        self.widget = row(vertical=True)
        self._addRow()

    def _addRow(self) -> None:
        self.paths.append(PathField(self._setting, lambda: self._edited()))
        self.widget.layout().addWidget(self.paths[-1].widget)

    def _edited(self) -> None:
        if self.paths[-1].read():
            self._addRow()
        self._changed()

    def read(self) -> Any:
        return [path for field in self.paths if (path := field.read())]

    def show(self, value: Any) -> None:
        paths = [value] if isinstance(value, str) else list(value or ())
        for index in range(max(len(paths), len(self.paths))):
            self.paths[index].show(paths[index] if index < len(paths) else None)


def fieldFor(setting: Setting, changed: Changed) -> Field:
    """`changed` must name no arguments, or Qt passes it the signal's."""
    plain = not (setting.many or setting.optional)
    if setting.kind is Path:
        return (SeveralPathsField if setting.many else PathField)(setting, changed)
    if setting.choices:
        return (SeveralChoicesField if setting.many else ChoiceField)(setting, changed)
    if setting.kind is bool:
        return (CheckField if plain else ChoiceField)(setting, changed)
    if plain and setting.kind is int:
        return WholeNumberField(setting, changed)
    low, high = setting.minimum, setting.maximum
    if plain and setting.kind is float and low is not None and high is not None and high - low <= _LONGEST_SLIDER:
        return SliderField(setting, changed)
    return TextField(setting, changed)
