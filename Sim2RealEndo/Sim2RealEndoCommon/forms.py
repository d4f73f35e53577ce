"""Form rows made from an options class, and kept in step with its stored settings."""

import html
import re
from collections.abc import Iterable
from typing import Any

import qt
from slicer.i18n import translate

from Sim2RealEndoCommon.fields import Field, fieldFor
from Sim2RealEndoCommon.settings import Settings


def toolTip(text: str) -> str:
    """Rich text, which Qt wraps, and in which a user's own words stay text."""
    return f"<p>{html.escape(text)}</p>"


class OptionsForm:
    """The fields of one options class, which may be spread over several layouts."""

    def __init__(self, settings: Settings[Any]) -> None:
        self.settings = settings
        self.fields: dict[str, Field] = {}
        self._labels: dict[str, Any] = {}
        self._shown: dict[str, Any] = {}
        self._refreshing = False

    def addRows(self, layout: Any, names: Iterable[str]) -> None:
        for name in names:
            self._addRow(layout, name)
        self.refresh()

    def addRemainingRows(self, layout: Any, advanced: bool | None = None, without: Iterable[str] = ()) -> None:
        """Add every option that has no row yet, so that a new option of the engine appears by itself."""
        taken = {*self.fields, *without}
        described = self.settings.described.values()
        self.addRows(layout, [s.name for s in described if s.name not in taken and advanced in (None, s.advanced)])

    def _addRow(self, layout: Any, name: str) -> None:
        setting = self.settings.described[name]
        field = self.fields[name] = fieldFor(setting, lambda: self._store(name))
        label = self._labels[name] = qt.QLabel(translate("Sim2RealEndo", setting.label) + ":")
        field.widget.objectName = name
        self.setHelp(name, self.withLabels(translate("Sim2RealEndo", setting.help)))
        layout.addRow(label, field.widget)

    def _store(self, name: str) -> None:
        if not self._refreshing:
            self._shown[name] = self.fields[name].read()
            self.settings.store({name: self._shown[name]})

    def refresh(self) -> None:
        """Show what has changed in the settings, and leave alone what is being typed."""
        wasRefreshing, self._refreshing = self._refreshing, True
        try:
            for name, field in self.fields.items():
                value = self.settings[name]
                if name not in self._shown or self._shown[name] != value:
                    self._shown[name] = value
                    field.show(value)
        finally:
            self._refreshing = wasRefreshing

    def setLabel(self, name: str, label: str) -> None:
        """For where the option's own label would mislead. Messages then use this one too."""
        self._labels[name].text = f"{label}:"

    def setHelp(self, name: str, help: str) -> None:
        self._labels[name].toolTip = self.fields[name].widget.toolTip = toolTip(help)

    def setRowVisible(self, name: str, visible: bool) -> None:
        self._labels[name].visible = self.fields[name].widget.visible = visible

    def withLabels(self, text: str) -> str:
        """The engine's messages name command-line flags; say what this form calls them."""
        labels = {setting.flag: f'"{setting.label}"' for setting in self.settings.described.values()}
        for name, label in self._labels.items():
            labels[self.settings.described[name].flag] = f'"{label.text.removesuffix(":")}"'
        return re.sub(r"(?<![\w/\\-])--[a-z][a-z0-9-]*", lambda flag: labels.get(flag[0], flag[0]), text)
