"""CSV files that a spreadsheet opens as they were meant."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sim2real_endo.storage import atomic_path

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r']")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    # Excel needs the byte-order mark to read UTF-8. Quoting keeps a semicolon in a name from starting a new cell.
    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row in (header, *rows):
            writer.writerow(map(_as_text, row))
