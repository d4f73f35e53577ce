"""Finding the scans under a folder, and telling which belong to one patient."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from sim2real_endo.cohort.scan import MAX_SCANS, Scan
from sim2real_endo.colon.dicom import choose_series, is_dicom, series_in, stacks
from sim2real_endo.colon.store import SHELL
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import VOLUME_ENDINGS
from sim2real_endo.progress import SILENT, Progress

_VOLUME = re.compile(f"({'|'.join(map(re.escape, VOLUME_ENDINGS))})$", re.IGNORECASE)
_POSITION = re.compile(r"supine|prone|(left|right)?[\W_]?decubitus")


def find_scans(root: Path, out: Path, labelmaps: bool = False, progress: Progress = SILENT) -> list[Scan]:
    """Every volume file and DICOM series, up to one more than a cohort may have."""
    return list(islice(_walk(root, out, labelmaps, progress), MAX_SCANS + 1))


def _walk(root: Path, out: Path, labelmaps: bool, progress: Progress) -> Iterator[Scan]:
    seen = {out.resolve()}
    unreadable: list[OSError] = []
    for name, folders, files in os.walk(root, onerror=unreadable.append, followlinks=True):
        progress.raise_if_stopped()
        folder = Path(name)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Scan(folder / name) for name in sorted(files) if _is_scan(name.lower(), labelmaps))
        yield from _series_of(folder)
    yield from (Scan(Path(error.filename)) for error in unreadable)


def _is_scan(name: str, labelmaps: bool) -> bool:
    """A segmentation beside its CT would be the same colon again, free to land in another split."""
    passed_over = (SHELL, ".seq.nrrd", ".seq.mha", *(() if labelmaps else (".seg.nrrd", ".seg.nhdr")))
    return bool(_VOLUME.search(name)) and not name.startswith(".") and not name.endswith(passed_over)


def _series_of(folder: Path) -> list[Scan]:
    """A folder that cannot be read counts as a scan: segmenting it reports the fault, and the rest go on."""
    try:
        every, damaged = series_in(list(folder.iterdir()))
    except OSError:
        return [Scan(folder)]
    series = stacks(every)
    if damaged and not series:
        return [Scan(folder)]
    return [
        Scan(folder, number if len(series) > 1 else None, one.patient_key or None)
        for number, one in enumerate(series, start=1)
    ]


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
        return (
            choose_series(scan.path, scan.series)[0].patient_key if scan.path.is_dir() or is_dicom(scan.path) else None
        )
    except (UserError, OSError):
        return None


def _path_key(path: Path) -> list[str]:
    parts = (_POSITION.sub("", _VOLUME.sub("", part).casefold()) for part in path.parts)
    return [words for part in parts if (words := " ".join(re.findall(r"[^\W_]+", part)))]
