from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "validation", "test")
MAX_SCANS = 20_000


@dataclass(frozen=True)
class Scan:
    path: Path
    series: int | None = None
    patient: str | None = None
    """Equal for the scans of one patient. It may identify them, so it is never written."""
    split: str | None = None
