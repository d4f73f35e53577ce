"""Calibration files, as toolboxes write them and as people type them, read into names and values."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2

from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_json, read_text

FISHEYE_NAMES = ("fisheye", "equidistant", "opencv_fisheye", "kannala_brandt")
_MAX_BYTES = 20_000_000
_SPELLINGS = {
    "width": ("imagewidth", "w"),
    "height": ("imageheight", "h"),
    "model": ("distortionmodel", "cameramodel", "lensmodel"),
    "matrix": ("cameramatrix", "k", "mtx", "intrinsicmatrix"),
    "distortion": ("distortioncoefficients", "distcoeffs", "distcoeff", "dist"),
    "skew_x": ("skewx",),
    "skew_y": ("skewy",),
}
_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in (name, *spellings)}
_TERM = re.compile(r"[fc][xy]|[kpsa]\d|[cde]|skew|xi|fisheyemodel")


def read_values(path: Path) -> dict[str, Any]:
    text = read_text(path, _MAX_BYTES)
    start = text.lstrip()
    if path.suffix.lower() == ".json" or start.startswith("{"):
        content = read_json(path)
        pairs = list((content["camera"] if isinstance(content.get("camera"), dict) else content).items())
    elif path.suffix.lower() in (".yml", ".yaml", ".xml") or start.startswith(("%YAML", "<?xml")):
        pairs = _storage_pairs(path, start)
    elif "DIRECT mapping" in text:
        pairs = _ocamcalib_pairs(path, text)
    else:
        pairs = _table_pairs(path, text)
    values = _by_name(path, pairs)
    if not values:
        raise UserError(f"{path} names no lens terms. Give width, height, fx, fy, cx and cy, each beside its name.")
    return values


def _name(spelling: str) -> str | None:
    plain = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", spelling.lower())
    return _NAMES.get(plain, plain if _TERM.fullmatch(plain) else None)


def _flattened(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """OpenCV and ROS keep a matrix under "data"; any other group is opened."""
    for name, value in pairs:
        if isinstance(value, dict) and "data" not in value:
            yield from _flattened(value.items())
        else:
            yield name, value["data"] if isinstance(value, dict) else value


def _says_fisheye(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in FISHEYE_NAMES


def _by_name(path: Path, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    pairs = list(_flattened(pairs))
    for spelling, value in pairs:
        name, value = _name(spelling), _number(value) if isinstance(value, str) else value
        if not name and re.search("dist(?!ance)|radial|tangential", spelling.lower()):
            raise UserError(f"{path} gives distortion as {spelling!r}. Name its terms k1, k2, p1, p2 and so on.")
        if name == "fisheyemodel":
            name, value = "model", "fisheye" if value else "pinhole"
        if name in values and values[name] != value:
            raise UserError(f"{path} gives {name} twice, as {values[name]} and {value}. Keep one lens to a file.")
        if name:
            values[name] = value
    if any(_says_fisheye(value) for _, value in pairs):  # Under "type", say. A pinhole has terms of the same names.
        values.setdefault("model", "fisheye")
    return values


def _storage_pairs(path: Path, text: str) -> list[tuple[str, Any]]:
    def plain(node: Any) -> Any:
        if node.isMap():
            return {key: plain(node.getNode(key)) for key in tuple(node.keys())}
        if node.isSeq():
            return [plain(node.at(index)) for index in range(node.size())]
        return node.string() if node.isString() else None if node.isNone() else node.real()

    # ROS leaves out the first line, by which OpenCV knows YAML.
    text = text if text.startswith(("%YAML", "<")) else f"%YAML:1.0\n{text}"
    try:
        storage = cv2.FileStorage(f"{text}\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        content = plain(storage.root())
    except (cv2.error, SystemError):
        raise UserError(f"{path} is not YAML or XML as OpenCV and ROS write it. Export it again.") from None
    return list(content.items()) if isinstance(content, dict) else []


def _ocamcalib_pairs(path: Path, text: str) -> list[tuple[str, Any]]:
    lines = [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    try:
        (_, *polynomial), _, (cy, cx), (c, d, e), (height, width) = ([float(word) for word in line] for line in lines)
        # Its first axis is the row, so its stretch matrix is ours mirrored, with the 1 in the other corner.
        stretch = {"c": 1 / c, "d": e / c, "e": d / c}
        terms = {f"a{power}": term * c ** (1 - power) for power, term in enumerate(polynomial)}
    except (ValueError, ZeroDivisionError):
        raise UserError(f"{path} lacks the five lines of numbers that OCamCalib writes. Export it again.") from None
    return list({"width": width, "height": height, "cx": cx, "cy": cy, **stretch, **terms}.items())


def _cells(line: str) -> list[str]:
    line = line.partition("#")[0].replace("\N{MINUS SIGN}", "-")
    # Where anything else divides the cells, or quotes hold a cell together, a comma is a decimal mark.
    divided = re.search(r"[;\t=:|]", line) or re.match(r"\s*\w+ +[-+\d]", line)
    cells = re.split(r"[;\t=:|]" if divided else r',(?=(?:[^"]*"[^"]*")*[^"]*$)', line)
    cells = line.split() if len(cells) == 1 else cells
    return [cell for cell in (cell.strip().strip("\"',").strip() for cell in cells) if cell]


def _table_pairs(path: Path, text: str) -> list[tuple[str, Any]]:
    """A name and a value to a line, or a row of names above a row of values. Titles and notes are passed over."""
    rows = [cells for cells in map(_cells, text.splitlines()) if cells]
    pairs: list[tuple[str, Any]] = []
    for number, cells in enumerate(rows):
        if sum(_name(cell) is not None for cell in cells) >= 5:
            below = [row for row in rows[number + 1 :] if any(cell[0].isdigit() for cell in row[1:])]
            if not below or any(len(row) != len(cells) for row in below):
                raise UserError(f"{path} needs one value under each of its {len(cells)} names. Fill or trim the rows.")
            pairs = [pair for row in below for pair in zip(cells, row, strict=True)]
            break
        if len(cells) == 2 and _name(cells[1]) and _is_value(cells[0]):
            cells.reverse()
        if not _name(cells[0]) and len(cells) > 1 and _is_value(cells[1]):
            pairs.append((cells[0], cells[1]))
        elif _name(cells[0]):
            if len(cells) == 1 or any(re.match(r"[-+]?\d", cell) for cell in cells[2:]):
                raise UserError(f"{path} needs one value for {cells[0]}, not {' '.join(cells[1:])!r}. Correct it.")
            pairs.append((cells[0], cells[1]))
    return pairs


def _is_value(cell: str) -> bool:
    return isinstance(_number(cell), float) or _says_fisheye(cell)


def _number(text: str) -> float | str:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text
