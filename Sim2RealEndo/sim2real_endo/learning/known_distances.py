"""A table of distances that the user measured, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.datasets.images import IMAGE_ENDINGS
from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_text

_MAX_BYTES = 1_000_000
_LONGEST_MM = 500
_UNITS_MM = {"mm": 1.0, "millimetres": 1.0, "millimeters": 1.0, "cm": 10.0, "m": 1000.0}
_SPELLINGS = {
    "frame": ("framenumber", "frameno", "frameindex", "image", "file", "filename"),
    "x": ("x1", "u"),
    "y": ("y1", "v"),
    "x2": (),
    "y2": (),
    "distance": (),
    "depth": ("z",),
    "length": ("size", "width", "diameter"),
}
_COLUMNS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in (name, *spellings)}
_HEADING = re.compile(rf"({'|'.join(_COLUMNS)})(?:in)?(px|pixels?|{'|'.join(_UNITS_MM)})?")
_AMOUNT = re.compile(r"(\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")
_MEASURES = ("distance", "depth", "length")


@dataclass(frozen=True)
class KnownDistance:
    line: int
    frame: int
    pixels: tuple[tuple[float, float], ...]
    """None for the middle of the picture, one for a point, or the two ends of a length."""
    mm: float
    along_axis: bool
    """Whether it is z, rather than a straight line to the point."""


def read_known_distances(path: Path, frame_names: Sequence[str]) -> list[KnownDistance]:
    columns, rows = _table(path)
    by_key: dict[str, set[int]] = {}
    for index, name in enumerate(frame_names):
        for spelling in (name, name.rpartition("/")[2]):
            by_key.setdefault(_frame_key(spelling), set()).add(index)
    known = []
    for line, row in rows:
        try:
            known.append(_known(line, columns, row, by_key))
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
    return known


def _table(path: Path) -> tuple[dict[str, tuple[int, str]], list[tuple[int, list[str]]]]:
    """Each column's place and unit, and the rows below the heading. The heading shows what divides the cells."""
    text = read_text(path, _MAX_BYTES)
    for divider in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=divider, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for place, (_, heading) in enumerate(rows):
            matches = [_HEADING.fullmatch(re.sub(r"[\W_]", "", cell.lower())) for cell in heading]
            found = [(_COLUMNS[match[1]], (at, match[2] or "")) for at, match in enumerate(matches) if match]
            columns = dict(found)
            if "frame" not in columns or not columns.keys() & _MEASURES:
                continue
            if len(columns) < len(found):
                raise UserError(f"{path} has two columns that mean the same. Keep one of each.")
            # Passing over a point's columns would put every point in the middle of the picture.
            others = [cell for cell, match in zip(heading, matches, strict=True) if cell and not match]
            if others and "x" not in columns:
                raise UserError(f"{path} has a column {others[0]!r} but no x and y. Add those two, even if empty.")
            if places := [cell for cell in others if re.search(r"(?i)(?<![a-z])[xy](?![a-z])", cell)]:
                raise UserError(f"{path} has a column {places[0]!r}. Name pixels x and y, and another end x2 and y2.")
            below = [(line, row) for line, row in rows[place + 1 :] if any(row) and row != heading]
            below = [(line, row) for line, row in below if not row[0].startswith("# ")]
            width = max(at for at, cell in enumerate(heading) if cell) + 1
            if long := [line for line, row in below if any(row[width:])]:
                raise UserError(f"{path}, line {long[0]}: there are more cells than headings. Write decimals as 12.5.")
            return columns, below
    raise UserError(f"{path} has no heading that names frame and distance_mm. Start it with frame,x,y,distance_mm.")


def _frame_key(name: str) -> str:
    name = name.replace("\\", "/").removeprefix("'").casefold()
    stem, dot, ending = name.rpartition(".")
    name = stem if dot + ending in (*IMAGE_ENDINGS, ".0", ".00") else name
    return name.lstrip("0") or "0" if name.isdigit() else name


def _known(
    line: int, columns: dict[str, tuple[int, str]], row: list[str], by_key: dict[str, set[int]]
) -> KnownDistance:
    cells = {name: row[at] for name, (at, _) in columns.items() if at < len(row) and row[at]}
    frames = by_key.get(_frame_key(cells.get("frame", "")), set())
    if len(frames) != 1:
        raise UserError(
            f"{len(frames) or 'no'} frames are named {cells.get('frame', '')!r}. Give a file's path within the "
            "folder, or a video frame's number, counted from 0."
        )
    measures = [name for name in _MEASURES if name in cells]
    if len(measures) != 1:
        raise UserError("it needs one distance, depth or length. Fill in one, or delete the row.")
    (measure,) = measures
    given = [name for name in ("x", "y", "x2", "y2") if name in cells]
    allowed = {"distance": (0, 2, 4), "depth": (0, 2), "length": (4,)}[measure]
    if given != ["x", "y", "x2", "y2"][: len(given)] or len(given) not in allowed:
        raise UserError("a point needs x and y, and a length needs x2 and y2 as well. Fill them in.")
    places = [_pixel(name, cells[name]) for name in given]
    mm = _millimetres(cells[measure], columns[measure][1])
    return KnownDistance(line, min(frames), tuple(zip(places[::2], places[1::2], strict=True)), mm, measure == "depth")


def _amount(cell: str) -> tuple[float, str]:
    if not (match := _AMOUNT.fullmatch(cell.lower())):
        raise UserError(f"{cell!r} is not a positive number. Correct it, or delete the row.")
    return float(match[1].replace(",", ".")), match[2]


def _pixel(name: str, cell: str) -> float:
    value, unit = _amount(cell)
    if re.match(r"[1-9][.,]\d{3}(?!\d)", cell) or unit not in ("", "px"):
        raise UserError(f"{name} is {cell!r}, which is unclear. Give whole pixels, with no thousands separator.")
    return value


def _millimetres(cell: str, column_unit: str) -> float:
    value, unit = _amount(cell)
    if (unit := unit or column_unit) not in _UNITS_MM:
        raise UserError(f"{cell!r} has no known unit. End the column's heading in mm or cm, as in distance_mm.")
    if not 0 < (mm := value * _UNITS_MM[unit]) <= _LONGEST_MM:
        raise UserError(f"{mm:g} mm is not between 0 and {_LONGEST_MM} mm. Check the number and its unit.")
    return mm
