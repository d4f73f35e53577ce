"""Files and folders that are whole or absent, and that never replace a user's own."""

import json
import os
import secrets
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sim2real_endo.errors import UserError
from sim2real_endo.own_files import BY_MARKER, CLUTTER, LOCK, PARTIAL, files_in, own_files, remove_files


def _partial_name(path: Path) -> Path:
    return path.with_name(f"{PARTIAL}{secrets.token_hex(4)}-{path.name}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending, which becomes `path` if the block succeeds."""
    partial = _partial_name(path)
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_bytes(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def read_text(path: Path, max_bytes: int) -> str:
    """A text file that the user names, with or without a byte-order mark."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is over the limit of {max_bytes / 1e6:,.0f} MB. Check that it is the right file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).") from None


def read_json(path: Path, newest_version: int | None = None) -> dict[str, Any]:
    """Read a JSON object, refusing one whose `format_version` is past `newest_version`."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(pairs)) < len(pairs):
            ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
            raise UserError(f"{path} gives {name!r} twice. Keep one.")
        return values

    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=once_each)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        advice = "Write paths with / or \\\\." if "escape" in error.msg else "Correct it, or restore it from a copy."
        raise UserError(f"{path} is not valid JSON: {error}. {advice}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold names and values between braces.")
    version = content.get("format_version", 0)
    if newest_version is not None and (not isinstance(version, int) or version > newest_version):
        raise UserError(f"{path} has format version {version}, which this release cannot read. Update Sim2RealEndo.")
    return content


def is_empty(folder: Path, ignoring: Collection[str] = ()) -> bool:
    """Whether the folder holds nothing that anyone would miss."""
    names = (entry.name for entry in folder.iterdir()) if folder.exists() else ()
    return all(name in {*CLUTTER, LOCK, *ignoring} or name.startswith(PARTIAL) for name in names)


def is_marker(path: Path) -> bool:
    """Whether we wrote this file. Other programs write a report.json too, but ours all state their format."""
    return path.is_file() and (path.suffix != ".json" or b'"format_version"' in path.read_bytes())


def check_output(folder: Path, *, overwrite: bool, marker: str) -> None:
    """Refuse a folder that holds anything, unless asked to overwrite an earlier result: one with a `marker` file."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new folder.")
    if is_empty(folder):
        return
    if not is_marker(folder / marker):
        raise UserError(f"{folder} already holds files that this command did not write. Give --out a new folder.")
    if not overwrite:
        raise UserError(f"{folder} already holds a result. Give --out a new folder, or add --overwrite to replace it.")


@contextmanager
def staged_folder(folder: Path, *, overwrite: bool, marker: str) -> Iterator[Path]:
    """Yield a hidden folder whose content replaces that of `folder` only if the block succeeds.

    The `marker` file arrives last, so a folder that has it is whole. Files that are no part of the result stay.
    """
    check_output(folder, overwrite=overwrite, marker=marker)
    existed = folder.exists()
    # Staged inside, because the folder itself may be a mount point or someone's working directory.
    staging = _partial_name(folder / "result")
    staging.mkdir(parents=True)
    try:
        yield staging
        check_output(folder, overwrite=overwrite, marker=marker)
        (folder / marker).unlink(missing_ok=True)
        earlier = own_files(folder, BY_MARKER.get(marker, ""))
        remove_files(folder, {name for name in earlier if not name.startswith(staging.name)})
        for name in sorted(files_in(staging), key=lambda name: name == marker):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(staging / name, folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


def require_space(folder: Path, size_bytes: int) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < size_bytes:
        raise UserError(
            f"This needs about {size_bytes / 1e6:,.0f} MB, and the disk that holds {folder} has {free / 1e6:,.0f} MB "
            "free. Make room, or give --out a folder on another disk."
        )
