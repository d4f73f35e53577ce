"""A list of scans as a spreadsheet or a text editor saves it."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sim2real_endo.cohort.scan import SPLITS, Scan
from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_text

_MAX_BYTES = 20_000_000
# The likeliest heading comes first, for lists that have several.
_HEADINGS = {
    "path": ("path", "filepath", "ctpath", "scanpath", "filename", "file", "folder", "input", "ct", "scan"),
    "patient": tuple(
        who + how
        for who in ("patient", "subject", "participant", "mrn", "pid", "case")
        for how in ("", "id", "number", "no", "nr", "code", "name")
    ),
    "split": ("split", "partition", "subset"),
    "series": ("series",),
}
_SPLIT_SPELLINGS = {**{split: split for split in SPLITS}, "training": "train", "val": "validation", "testing": "test"}

Rows = list[tuple[int, list[str]]]


def read_scan_list(path: Path) -> list[Scan]:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise UserError(f"{path} is neither a folder of scans nor a CSV list. Save a spreadsheet as CSV UTF-8.")
    columns, rows = _find_table(path, read_text(path, _MAX_BYTES))
    return [_scan(path, line, columns, cells) for line, cells in rows]


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip().strip('"') for cell in row]
            if any(cells) and not (
                cells[0].startswith("#") and not any(cells[1:]) and not _to_path(path, cells[0]).exists()
            ):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}, is not CSV: {error}. Check its quotation marks.") from None


def _headings(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def _find_table(path: Path, text: str) -> tuple[dict[str, int], Rows]:
    """The row that names the most known columns is the header, whatever the separator and whatever stands above it."""
    best: tuple[dict[str, int], Rows] = ({}, [])
    for delimiter in ",;\t|":
        rows = list(_rows(path, text, delimiter))
        for position, (_, cells) in enumerate(rows[:20]):
            headings = _headings(cells)
            found = {
                key: [headings.index(name) for name in names if name in headings] for key, names in _HEADINGS.items()
            }
            columns = {key: places[0] for key, places in found.items() if places}
            if "path" in columns and len(columns) > len(best[0]):
                best = columns, [row for row in rows[position + 1 :] if _headings(row[1]) != headings]
    if best[0]:
        return best
    lines = [(line, cells) for line, cells in _rows(path, text, "\t")]
    if lines and all(len(cells) == 1 for _, cells in lines) and _to_path(path, lines[0][1][0]).exists():
        return {"path": 0}, lines
    raise UserError(f"{path} has no column headed path. Add that heading above the scans' files or folders.")


def _to_path(listing: Path, text: str) -> Path:
    return Path(os.path.abspath(listing.parent / os.path.expanduser(text.replace("\\", "/"))))


def _patient_key(text: str) -> str:
    """Equal for every spelling of one patient. A spreadsheet drops leading zeros from some cells and not others."""
    plain = re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(plain.split()).lstrip("'0") or "0"


def _scan(path: Path, line: int, columns: dict[str, int], cells: list[str]) -> Scan:
    values = {key: cells[place] if place < len(cells) else "" for key, place in columns.items()}
    where = f"{path}, line {line},"
    for key in ("path", "patient"):
        if values.get(key) == "":
            raise UserError(f"{where} has no {key}. Fill in every row, or remove those that are not scans.")
    split, series, patient = values.get("split", ""), values.get("series", ""), values.get("patient")
    if split and split.casefold() not in _SPLIT_SPELLINGS:
        raise UserError(f"{where} has the split {split!r}. Use train, validation or test, or leave it empty.")
    if series and not re.fullmatch(r"0*[1-9]\d{0,5}([.,]0+)?", series):
        raise UserError(f"{where} has the series {series!r}. Use its number as `segment` lists it, or leave it empty.")
    if patient and re.fullmatch(r"\d([.,]\d+)?E\+\d+", patient):
        raise UserError(f"{where} has the patient {patient}, a number that lost its digits. Format the column as text.")
    return Scan(
        _to_path(path, values["path"]),
        int(float(series.replace(",", "."))) if series else None,
        patient and _patient_key(patient),
        _SPLIT_SPELLINGS.get(split.casefold()),
    )
