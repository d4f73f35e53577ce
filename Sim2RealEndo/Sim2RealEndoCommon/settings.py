"""The values of an options class, kept in a module's parameter node so that they are saved with the scene."""

import json
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import Options, settings_of

OptionsType = TypeVar("OptionsType", bound=Options)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


class Settings(Generic[OptionsType]):
    """One parameter, `<prefix>.<option>`, holds each value that has been set, as JSON."""

    def __init__(self, parameterNode: Callable[[], Any], prefix: str, optionsType: type[OptionsType]) -> None:
        self._parameterNode = parameterNode
        self._prefix = prefix
        self.optionsType = optionsType
        self.described = {setting.name: setting for setting in settings_of(optionsType)}

    def __getitem__(self, name: str) -> Any:
        """The stored value, or the default."""
        stored = self._parameterNode().GetParameter(f"{self._prefix}.{name}")
        return json.loads(stored) if stored else self.described[name].default

    def update(self, **values: Any) -> None:
        if unknown := values.keys() - self.described.keys():
            self.optionsType.from_dict(dict.fromkeys(unknown))  # Refuses them, naming the nearest option.
        for name, value in values.items():
            setting = self.described[name]
            if value is not None and (setting.choices or setting.kind in (bool, int, float)):
                setting.clean(value)
        self.store(values)

    def store(self, values: dict[str, Any]) -> None:
        """Without checking, for what a user has half typed. `options` checks everything."""
        node = self._parameterNode()
        wasModifying = node.StartModify()
        try:
            for name, value in values.items():
                node.SetParameter(f"{self._prefix}.{name}", json.dumps(value, default=_plain))
        finally:
            node.EndModify(wasModifying)

    def values(self) -> dict[str, Any]:
        return {name: self[name] for name in self.described}

    def options(self, **overrides: Any) -> OptionsType:
        """The stored values as a checked options object. `overrides` hold for this object only."""
        values = self.values() | overrides
        for name, setting in self.described.items():
            if setting.required and values[name] in (None, "", [], ()):
                raise UserError(f'"{setting.label}" is empty. Fill it in first.')
        return self.optionsType.from_dict(values)
