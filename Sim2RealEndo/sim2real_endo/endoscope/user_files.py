"""The text of a calibration or path file that the user names."""

from pathlib import Path

from sim2real_endo.errors import UserError


def read_text(path: Path, max_bytes: int) -> str:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is over the limit of {max_bytes / 1e6:,.0f} MB. Check that it is the right file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).") from None
