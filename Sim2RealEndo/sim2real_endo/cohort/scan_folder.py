"""Finding the scans under a folder, and telling which belong to one patient."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from sim2real_endo.cohort.scan import MAX_SCANS, Scan
from sim2real_endo.colon.dicom import list_series
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import VOLUME_ENDINGS

_VOLUME = re.compile(f"({'|'.join(map(re.escape, VOLUME_ENDINGS))})$", re.IGNORECASE)
_POSITION = re.compile(r"supine|prone|(left|right)?[\W_]?decubitus")


def find_scans(root: Path, out: Path) -> list[Scan]:
    """Every volume file and DICOM series, up to one more than a cohort may have."""
    return list(islice(_walk(root, out), MAX_SCANS + 1))


def _walk(root: Path, out: Path) -> Iterator[Scan]:
    seen = {out.resolve()}
    for name, folders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Scan(folder / name) for name in sorted(files) if _VOLUME.search(name) and not name.startswith("."))
        try:
            series = list_series(folder)
        except UserError:
            yield Scan(folder)  # Segmenting it will report the fault, and the rest go on.
            continue
        for number, one in enumerate(series, start=1):
            yield Scan(folder, number if len(series) > 1 else None, one.patient_key or None)


def guess_patients(scans: Sequence[Scan]) -> list[Scan]:
    """Fill in patients from DICOM headers, or else from the first part of the path in which the scans differ.

    Words for the position do not count as a difference. Taking two patients for one does no harm to a split.
    """
    keys = [_path_key(scan.path) for scan in scans]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*keys, strict=False))))
    return [
        dataclasses.replace(scan, patient=scan.patient or _patient_in_headers(scan) or "/".join(key[: shared + 1]))
        for scan, key in zip(scans, keys, strict=True)
    ]


def _patient_in_headers(scan: Scan) -> str | None:
    try:
        series = list_series(scan.path) if scan.path.is_dir() else []
    except UserError:
        return None
    return next((one.patient_key for one in series[(scan.series or 1) - 1 :]), None)


def _path_key(path: Path) -> list[str]:
    parts = (_POSITION.sub("", _VOLUME.sub("", part).casefold()) for part in path.parts)
    return [words for part in parts if (words := " ".join(re.findall(r"[^\W_]+", part)))]
