"""Options declare each default, range and help text once; flags, forms and saved files derive from them."""

import dataclasses
import difflib
import math
import numbers
import os
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from sim2real_endo.errors import UserError

STARTER_MODELS = ("starter-depth", "starter-instruments")
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def option(
    default: Any = MISSING,
    *,
    help: str,
    label: str = "",
    minimum: float | None = None,
    maximum: float | None = None,
    positional: bool = False,
    advanced: bool = True,
    metavar: str = "",
) -> Any:
    """Declare a field of an `Options` class.

    Its type is bool, int, float, str, Path or a Literal, or a tuple of one of those, with or without `| None`.
    Forms show it under "Advanced" unless `advanced` is false.
    """
    details = {
        "help": help,
        "label": label,
        "minimum": minimum,
        "maximum": maximum,
        "positional": positional,
        "advanced": advanced,
        "metavar": metavar,
    }
    return dataclasses.field(default=default, metadata=details)


@dataclass(frozen=True)
class Setting:
    """All that a flag or a form field needs to know of one option."""

    name: str
    kind: type
    choices: tuple[Any, ...]
    many: bool
    count: int | None
    """The length of a tuple that has a fixed one."""
    optional: bool
    """Whether None is allowed. It usually means that the preset or the data decides."""
    required: bool
    default: Any
    help: str
    label: str
    minimum: float | None
    maximum: float | None
    positional: bool
    advanced: bool
    metavar: str

    @property
    def names_a_model(self) -> bool:
        """A model is named by text, which is a path unless it is a starter's name."""
        return self.kind is str and (self.metavar or self.name.upper()) == "MODEL"

    @property
    def flag(self) -> str:
        return (self.metavar or self.name.upper()) if self.positional else "--" + self.name.replace("_", "-")

    def clean(self, value: Any) -> Any:
        """Return `value` as this setting's type, or refuse it."""
        if value is None and self.optional:
            return None
        if not self.many:
            return self._clean_one(value)
        values = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        if self.count not in (None, len(values)):
            raise UserError(f"{self.flag} takes {self.count} values, not {len(values)}.")
        if self.required and not values:
            raise UserError(f"{self.flag} needs at least one value.")
        return tuple(map(self._clean_one, values))

    def _clean_one(self, value: Any) -> Any:
        accepted: Any = {int: numbers.Integral, float: numbers.Real, Path: (str, os.PathLike)}.get(self.kind, self.kind)
        wrong_type = not isinstance(value, accepted) or (isinstance(value, bool) and self.kind is not bool)
        if wrong_type or (self.kind is Path and value == "") or (self.kind is float and not math.isfinite(value)):
            raise UserError(f"{self.flag} must be {_KIND_NAMES[self.kind]}, not {value!r}.")
        if self.choices and value not in self.choices:
            raise UserError(f"{self.flag} must be one of {', '.join(map(str, self.choices))}, not {value!r}.")
        if self.minimum is not None and value < self.minimum:
            raise UserError(f"{self.flag} must be at least {self.minimum:,}, not {value:,}.")
        if self.maximum is not None and value > self.maximum:
            raise UserError(f"{self.flag} must be at most {self.maximum:,}, not {value:,}.")
        # Absolute, so that a worker or a resumed run means the same file.
        return Path(os.path.abspath(os.path.expanduser(value))) if self.kind is Path else self.kind(value)


def _describe(field: dataclasses.Field, hint: Any) -> Setting:
    optional = get_origin(hint) in (Union, types.UnionType)
    if optional:
        (hint,) = (part for part in get_args(hint) if part is not type(None))
    many, count = get_origin(hint) is tuple, None
    if many:
        parts = get_args(hint)
        hint, count = parts[0], None if parts[-1] is Ellipsis else len(parts)
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    required = field.default is MISSING
    details = {**field.metadata, "label": field.metadata["label"] or field.name.replace("_", " ").capitalize()}
    kind = type(choices[0]) if choices else hint
    default = None if required else field.default
    return Setting(field.name, kind, choices, many, count, optional, required, default, **details)


def settings_of(options_type: type) -> tuple[Setting, ...]:
    hints = get_type_hints(options_type)
    return tuple(_describe(field, hints[field.name]) for field in dataclasses.fields(options_type))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return str(value) if isinstance(value, Path) else value


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checks and converts its values when built, so an options object that exists is valid."""

    def __post_init__(self) -> None:
        for setting in settings_of(type(self)):
            object.__setattr__(self, setting.name, setting.clean(getattr(self, setting.name)))
        self.check()

    def check(self) -> None:
        """Raise `UserError` for values that contradict each other."""

    def to_dict(self) -> dict[str, Any]:
        return {setting.name: _plain(getattr(self, setting.name)) for setting in settings_of(type(self))}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        settings = {setting.name: setting for setting in settings_of(cls)}
        for name in values:
            if name not in settings:
                nearest = difflib.get_close_matches(name, settings, n=1)
                advice = f"Did you mean {nearest[0]!r}?" if nearest else "--help lists them."
                raise UserError(f"There is no option {name!r}. {advice}")
        missing = [setting.flag for name, setting in settings.items() if setting.required and name not in values]
        if missing:
            raise UserError(f"Missing {' and '.join(missing)}. --help describes the command.")
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """The options of every command that writes a folder."""

    out: Path = option(help="The folder to write.", label="Output folder", advanced=False, metavar="DIR")
    overwrite: bool = option(False, help="Replace an earlier result in that folder.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.overwrite:
            self._refuse_to_replace_inputs()

    def require_inputs(self) -> None:
        """For work that would find a missing input only later, or out of sight."""
        for flag, path in self._inputs():
            if not path.exists():
                raise UserError(f"{path} does not exist. Check the path given as {flag}.")

    def _refuse_to_replace_inputs(self) -> None:
        for _, path in self._inputs():
            if path.resolve().is_relative_to(self.out.resolve()):
                raise UserError(f"Overwriting {self.out} could delete the input {path}. Give --out a new folder.")

    def _inputs(self) -> Iterator[tuple[str, Path]]:
        for setting in settings_of(type(self)):
            if setting.name != "out" and (setting.kind is Path or setting.names_a_model):
                value = getattr(self, setting.name)
                parts = value if isinstance(value, tuple) else (value,)
                yield from ((setting.flag, Path(part)) for part in parts if part and part not in STARTER_MODELS)
