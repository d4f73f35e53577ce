"""What the folders of `coverage` and `reconstruct` hold. This loads nothing heavy."""

from pathlib import Path
from typing import Any

from sim2real_endo.storage import read_json

FORMAT_VERSION = 1

COVERAGE = "coverage.json"
WALL = "wall.vtp"
PATCHES = "patches.csv"
UNROLLED = "unrolled.png"
PAGE = "report.html"
SIMULATED = "A simulated flight over the segmented wall, not a patient's examination."
SEEN_COLOUR, MISSED_COLOUR, COLLAPSED_COLOUR = (236, 200, 180), (30, 100, 230), (130, 130, 130)

RECONSTRUCTION = "reconstruction.json"
PREVIEW = "preview.png"
COLOUR_ARRAY = "RGB"


def read_coverage(folder: Path) -> dict[str, Any]:
    return read_json(Path(folder, COVERAGE), FORMAT_VERSION)


def read_reconstruction(folder: Path) -> dict[str, Any]:
    return read_json(Path(folder, RECONSTRUCTION), FORMAT_VERSION)
