"""Command-line flags derived from an options class."""

import argparse
import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from sim2real_endo.commands import Command
from sim2real_endo.errors import UserError
from sim2real_endo.options.base import STARTER_MODELS, OutputOptions, Setting, settings_of
from sim2real_endo.storage import read_json

PROGRAM = "sim2real-endo"
_METAVARS = {int: "N", float: "X", str: "TEXT", Path: "PATH"}


class UsageError(UserError):
    pass


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str, usage: str | None = None) -> None:
        super().__init__(f"{PROGRAM} {name}", usage, description, allow_abbrev=False)
        self.add_argument("--yes", action="store_true", help="Agree beforehand to any download that is needed.")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. `{self.prog} --help` describes the command.")


def parse_command(command: Command, arguments: Sequence[str]) -> tuple[OutputOptions, argparse.Namespace]:
    """Return the command's options, and the flags that say how to run it."""
    settings = settings_of(command.options_type)
    usage = [_usage(setting) for setting in sorted(settings, key=lambda setting: not setting.positional)]
    parser = Parser(command.name, command.summary, " ".join(["%(prog)s", *filter(None, usage), "[options]"]))
    parser.add_argument("--detach", action="store_true", help="Run in the background; see `runs`.")
    parser.add_argument("--options", type=Path, metavar="FILE", help="A JSON file of options. Flags take precedence.")
    main, advanced = parser.add_argument_group("main options"), parser.add_argument_group("advanced options")
    for setting in settings:
        group = advanced if setting.advanced and not (setting.required or setting.positional) else main
        group.add_argument(setting.name if setting.positional else setting.flag, **_argument(setting))
    flags = parser.parse_intermixed_args(arguments)
    given = {setting.name: getattr(flags, setting.name) for setting in settings}
    for setting in settings:
        if setting.many and _takes_paths(setting):
            given[setting.name] = [path for pattern in given[setting.name] or () for path in _expanded(pattern)]
    values = _read_option_file(flags.options, settings) if flags.options else {}
    values |= {name: value for name, value in given.items() if value not in (None, [])}
    try:
        return command.options_type.from_dict(values), flags
    except UserError as error:
        raise UsageError(str(error)) from None


def _takes_paths(setting: Setting) -> bool:
    return setting.kind is Path or setting.names_a_model


def _expanded(pattern: str) -> list[str]:
    """Windows' shells leave wildcards to the program."""
    return [pattern] if os.path.lexists(pattern) else sorted(glob.glob(pattern.replace("[", "[[]"))) or [pattern]


def _metavar(setting: Setting) -> str:
    if setting.choices:
        return "|".join(map(str, setting.choices))
    return setting.flag if setting.positional else setting.metavar or _METAVARS[setting.kind]


def _usage(setting: Setting) -> str:
    if not (setting.required or setting.positional):
        return ""
    text = ("" if setting.positional else f"{setting.flag} ") + _metavar(setting) + ("..." if setting.many else "")
    return text if setting.required else f"[{text}]"


def _argument(setting: Setting) -> dict[str, Any]:
    help_text = setting.help
    if setting.default is not False and setting.default not in (None, (), ""):
        shown = " ".join(map(str, setting.default)) if setting.many else setting.default
        help_text += f" Default: {'on' if shown is True else shown}."
    details: dict[str, Any] = {"help": help_text.replace("%", "%%"), "default": None}
    if setting.kind is bool:
        return {**details, "action": "store_true" if setting.default is False else argparse.BooleanOptionalAction}
    # The options class checks choices, ranges and what is required, so that every interface says the same.
    details |= {"type": setting.kind if setting.kind in (int, float) else str, "metavar": _metavar(setting)}
    if setting.positional:
        return {**details, "nargs": "*" if setting.many else "?"}
    if setting.many:
        return {**details, "nargs": setting.count or "+", "action": "store" if setting.count else "extend"}
    return details


def _read_option_file(path: Path, settings: Sequence[Setting]) -> dict[str, Any]:
    values = {name.lstrip("-").replace("-", "_"): value for name, value in read_json(path).items()}

    def from_the_file(value: Any) -> Any:
        if isinstance(value, list):
            return [from_the_file(part) for part in value]
        if isinstance(value, str) and any(character < " " for character in value):
            raise UserError(f"In {path}, a backslash in {value!r} was read as an escape. Write paths with / or \\\\.")
        is_path = value and isinstance(value, str) and value not in STARTER_MODELS
        return path.parent / os.path.expanduser(value) if is_path else value

    paths = {setting.name for setting in settings if _takes_paths(setting)}
    return {name: from_the_file(value) if name in paths else value for name, value in values.items()}
