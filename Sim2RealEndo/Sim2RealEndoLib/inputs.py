"""Where the real frames of a training or a prediction come from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.tasks import Steps
from Sim2RealEndoLib.sequences import keepSequence


def isNode(value: Any) -> bool:
    return hasattr(value, "IsA")


@dataclass(frozen=True)
class RealFrames:
    """An option that holds paths, with the sequence node that is chosen beside it."""

    settings: Settings[Any]
    option: str
    sequence: Any

    def chosen(self, overrides: dict[str, Any]) -> list[Any]:
        given = overrides.get(self.option, self.settings[self.option])
        parts = list(given) if isinstance(given, list | tuple) else [given] if given else []
        if self.option in overrides or self.sequence is None:
            return parts
        return [*parts, self.sequence] if self.settings.described[self.option].many else [self.sequence]

    def paths(self, overrides: dict[str, Any]) -> Steps[list[Path]]:
        paths = []
        for part in self.chosen(overrides):
            paths.append((yield from keepSequence(part, self.reading(overrides))) if isNode(part) else existing(part))
        return paths

    def reading(self, overrides: dict[str, Any]) -> FrameOptions:
        names = (setting.name for setting in settings_of(FrameOptions))
        values = {name: overrides.get(name, self.settings[name]) for name in names}
        return FrameOptions.from_dict(values | {"crop": self.crop(overrides)})

    def crop(self, overrides: dict[str, Any]) -> Any:
        """A stored crop was drawn on the stored frames, and means nothing on others."""
        return overrides.get("crop", None if self.option in overrides else self.settings["crop"])


def existing(path: Path | str) -> Path:
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise UserError(_("{path} does not exist. Check the path.").format(path=path))
    return path
