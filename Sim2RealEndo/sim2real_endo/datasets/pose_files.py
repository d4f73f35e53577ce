"""Text files with a row of numbers for each frame."""

import io
from pathlib import Path

import numpy as np

from sim2real_endo.errors import UserError
from sim2real_endo.storage import write_bytes


def read_rows(path: Path, columns: int) -> np.ndarray:
    try:
        text = path.read_text(encoding="utf-8-sig").replace(",", " ")
        rows = np.loadtxt(io.StringIO(text), ndmin=2) if text.strip() else np.empty((0, columns))
    except FileNotFoundError:
        raise UserError(f"{path} is missing. Restore it from a copy.") from None
    except ValueError as error:
        raise UserError(f"{path} must be UTF-8 text with {columns} numbers a line: {error}.") from None
    if rows.shape[1] != columns or not np.isfinite(rows).all():
        raise UserError(f"{path} must have {columns} finite numbers a line, with decimal points.")
    return rows


def write_rows(path: Path, rows: np.ndarray, delimiter: str = " ") -> None:
    text = io.BytesIO()
    np.savetxt(text, rows.reshape(len(rows), -1), fmt="%.10g", delimiter=delimiter)
    write_bytes(path, text.getvalue())
