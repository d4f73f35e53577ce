"""The file that says what one of our folders is, and whether it is whole."""

import json
import shutil
from pathlib import Path
from typing import Any

from sim2real_endo.errors import UserError
from sim2real_endo.own_files import DATASET, PARTIAL, PREDICTIONS, own_files, remove_files
from sim2real_endo.storage import check_output, is_empty, read_json, write_json

MANIFEST = "manifest.json"
SOURCE_FILE = "source.json"
FORMAT_VERSION = 1
FORMAT_PREFIX = "sim2real-endo/"
EXPORTING = "exporting"
"""Set while a dataset is whole but its copies in other layouts are not, so that it can be both read and resumed."""


def format_of(folder: Path) -> str | None:
    """'dataset', 'predictions' and so on, or None for a folder that is not ours."""
    path = folder / MANIFEST
    if not path.is_file() or FORMAT_PREFIX.encode() not in path.read_bytes():
        return None
    return str(read_json(path).get("format", "")).removeprefix(FORMAT_PREFIX)


def heading(kind: str) -> dict[str, Any]:
    return {"format": FORMAT_PREFIX + kind, "format_version": FORMAT_VERSION}


def read_manifest(folder: Path, kind: str, required: tuple[str, ...]) -> dict[str, Any]:
    if format_of(folder) != kind:
        raise UserError(f"{folder} is not a {kind} folder: it has no {MANIFEST} that says so. Check the path.")
    manifest = read_json(folder / MANIFEST, FORMAT_VERSION)
    if not manifest.get("complete"):
        raise UserError(f"{folder} is unfinished. Run the command that made it again, and it will carry on.")
    if missing := [name for name in required if name not in manifest]:
        raise UserError(f"{folder / MANIFEST} lacks {', '.join(missing)}. Restore it from a copy.")
    return manifest


def refuse_nesting(folder: Path, source: Path) -> None:
    if source.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"The output folder {folder} holds the input. Give --out another folder.")


def refuse_foreign(folder: Path, kind: str) -> None:
    """Many programs write a manifest.json, so that name alone does not make a folder ours to replace."""
    if format_of(folder) != kind:
        check_output(folder, overwrite=False, marker="")


def is_job(folder: Path) -> bool:
    return (folder / "events.jsonl").is_file()


def clear_frames(folder: Path, manifest: dict[str, Any]) -> None:
    """Remove the files of the dataset or the predictions that `manifest` describes, but for the manifest."""
    own = own_files(folder, DATASET if format_of(folder) == "dataset" else PREDICTIONS) - {MANIFEST}
    if "names" in manifest:  # Predictions are named after their frames, so only this list tells them from others.
        frames = {"", *manifest["names"]}
        own = {name for name in own if name.partition("/")[2].rpartition(".")[0] in frames or PARTIAL in name}
    remove_files(folder, own)


def start_folder(folder: Path, kind: str, plan: dict[str, Any], overwrite: bool) -> dict[str, Any]:
    """Mark a folder as unfinished and return its manifest. An unfinished one with the same plan is kept as it is."""
    manifest = json.loads(json.dumps({**heading(kind), "complete": False, **plan}))
    refuse_foreign(folder, kind)
    if (folder / MANIFEST).is_file():
        earlier = read_json(folder / MANIFEST)
        if earlier.pop(EXPORTING, False):
            earlier["complete"] = False
        if all(earlier.get(name) == value for name, value in manifest.items()):
            for leftover in list(folder.rglob(f"{PARTIAL}*")):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
            return earlier
        # An attempt that failed before its first frame left nothing to lose.
        check_output(folder, overwrite=overwrite or is_empty(folder, {MANIFEST, SOURCE_FILE}), marker=MANIFEST)
        # In this order, a kill leaves a folder that is neither taken for whole nor resumed.
        write_json(folder / MANIFEST, {**heading(kind), "complete": False})
        clear_frames(folder, earlier)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / MANIFEST, manifest)
    return manifest
