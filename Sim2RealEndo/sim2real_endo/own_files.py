"""The names of the files that each kind of result has. Replacing a result removes these, and nothing else.

Each is a regular expression for a path inside the result, with forward slashes.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

PARTIAL = ".partial-"
"""Begins the name of a file or folder that is still being written."""
LOCK = ".lock"
"""Held by the command that is writing a folder."""
CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
"""What file managers leave in a folder that its owner thinks is empty."""

COLON = r"report\.json|preview\.png|(lumen|shell)\.seg\.nrrd|centerline\.mrk\.json|(surface|shell)\.(stl|obj|ply|vtp)"
LAYOUTS = (
    r"(c3vd|simcol3d|paper)/manifest\.json|c3vd/(\d+_color\.png|\d+_depth\.tiff|pose\.txt)|paper/(images|depth)/\d+\.png"
    r"|simcol3d/(Frames_S1/(FrameBuffer|Depth)_\d+\.png|Saved(Position|RotationQuaternion)_S1\.txt|cam\.txt)"
)
# A bare name such as "rgb" is a link to frames that were moved to another disk.
DATASET = (
    r"manifest\.json|poses\.txt|(lens|preview)\.png|video\.webm"
    rf"|(rgb|depth|mask|polyp_mask|normals|flow)(/\d+\.(png|flo))?|{LAYOUTS}"
)
PREDICTIONS = r"(manifest|source)\.json|overlay\.webm|(depth|mask|rgb)(/.+\.png)?|overlay(/.+\.jpg)?"
JOB = (
    r"(config|status)\.json|events\.jsonl|log\.txt|stop|\.lock"
    r"|(translation/)?(provenance\.json|(model|checkpoint|stages/[^/]+)\.safetensors)"
    r"|previews/(latest|step_\d+)\.png|tensorboard/events\.out\.tfevents\.[^/]+"
    rf"|translated/(sim|validation)-\d+/({DATASET})"
)
COHORT = (
    r"cohort\.json|index\.html|(scans|key)\.csv|\.lock"
    rf"|colons/scan-\d+/({COLON})|datasets/\w+/scan-\d+/({DATASET})|jobs/\w+/scan-\d+/({JOB})"
)
BY_MARKER = {
    "report.json": COLON,
    "manifest.json": r"dropped\.png",
    "reconstruction.json": r"piece-\d+(-no-unit)?(\.ply|-poses\.txt)",
    "look.json": r"lens\.json",
    "gathered.json": r"wheels/[^/]+\.whl|weights/[^/]+\.safetensors",
}
"""For results that are written in one go, the files that a replacement may lack."""


def files_in(folder: Path) -> Iterator[str]:
    """The path of every file and link inside, at any depth. Links are not followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from (f"{entry.name}/{name}" for name in files_in(Path(entry)))
            else:
                yield entry.name


def is_own(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, name)) or f"/{PARTIAL}" in f"/{name}"


def own_files(folder: Path, pattern: str) -> set[str]:
    return {name for name in files_in(folder) if is_own(name, pattern)}


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Remove these files, and the subfolders that this leaves empty."""
    parents: set[Path] = set()
    for name in names:
        (folder / name).unlink(missing_ok=True)
        parents.update(Path(name).parents[:-1])
    for parent in sorted(parents, reverse=True):
        if (left := set(os.listdir(folder / parent))) <= CLUTTER:
            for name in left:
                (folder / parent / name).unlink()
            (folder / parent).rmdir()
