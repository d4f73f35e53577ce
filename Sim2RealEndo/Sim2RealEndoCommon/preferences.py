"""What belongs to this computer and not to a scene, kept in Slicer's application settings."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import slicer


@dataclass(frozen=True)
class Preference:
    key: str
    default: str = ""

    def get(self) -> str:
        return str(slicer.app.userSettings().value(f"Sim2RealEndo/{self.key}") or self.default)

    def set(self, value: Path | str | None) -> None:
        settings = slicer.app.userSettings()
        settings.setValue(f"Sim2RealEndo/{self.key}", str(value or "").strip().strip('"'))
        settings.sync()  # It must be found again even if Slicer crashes.


RESULTS_FOLDER = Preference("ResultsFolder")
PRETRAINED_FOLDER = Preference("WeightsFolder")


def resultsFolder() -> Path:
    """Where datasets, runs and predictions go unless a call names a folder."""
    return Path(RESULTS_FOLDER.get() or Path(slicer.app.defaultScenePath, "Sim2RealEndo")).expanduser().absolute()


def newFolder(parent: str, stem: str) -> Path:
    """A name below the results folder that nothing has yet."""
    first = resultsFolder() / parent / f"{stem}-{time.strftime('%Y-%m-%d-%H%M')}"
    others = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], others) if not folder.exists())
