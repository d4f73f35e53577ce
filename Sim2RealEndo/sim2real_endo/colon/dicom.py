"""Which CT series a folder of DICOM files holds.

Only the tags listed here are read, and only numbers from them are ever shown: descriptions, dates and identifiers may
name the patient.
"""

import hashlib
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.errors import UserError

_TAGS = [
    "Columns",
    "ImageOrientationPatient",
    "ImagePositionPatient",
    "ImageType",
    "Modality",
    "PatientID",
    "PatientPosition",
    "PerFrameFunctionalGroupsSequence",
    "PixelSpacing",
    "Rows",
    "SamplesPerPixel",
    "SeriesInstanceUID",
    "SeriesNumber",
    "SharedFunctionalGroupsSequence",
]
_POSTURES = {"S": "supine", "P": "prone", "DL": "on the left side", "DR": "on the right side"}
MOST_FILES = 50_000


@dataclass(frozen=True)
class Slice:
    path: Path
    frame: int
    position_mm: np.ndarray


@dataclass(frozen=True)
class Series:
    shape: tuple[int, int]
    steps_mm: np.ndarray
    """(2, 3), the move in LPS to the next row and to the next column."""
    posture: str
    patient_key: str = field(repr=False)
    """The same for series of one patient, and empty if the header does not say. It must never be written."""
    slices: list[Slice] = field(default_factory=list, repr=False)

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.steps_mm[1], self.steps_mm[0])
        return normal / np.linalg.norm(normal)

    @property
    def heights_mm(self) -> np.ndarray:
        return np.array([one.position_mm for one in self.slices]) @ self.normal

    @property
    def description(self) -> str:
        plane = ("sagittal", "coronal", "axial")[np.abs(self.normal).argmax()]
        size = f"{self.shape[1]} x {self.shape[0]}"
        text = f"{len(self.slices)} {plane} slices of {size} over {np.ptp(self.heights_mm):.0f} mm"
        tilt = np.degrees(np.arccos(min(1, np.abs(self.normal).max())))
        return ", ".join(filter(None, [text, self.posture, f"tilted {tilt:.1f} degrees" if tilt > 0.5 else ""]))


def is_dicom(path: Path) -> bool:
    if not path.is_file() or path.name.startswith("._"):
        return False
    with path.open("rb") as file:
        start = file.read(132)
    # Old archives lack the preamble, and begin with the first tag of group 8.
    return start[128:] == b"DICM" or (start[:2] == b"\x08\x00" and start[3:4] == b"\x00")


def _frames(header: Any) -> list[tuple[Any, Any, Any]]:
    """The position, orientation and pixel spacing of each frame."""
    if "PerFrameFunctionalGroupsSequence" not in header:
        return [(header.ImagePositionPatient, header.ImageOrientationPatient, header.PixelSpacing)]
    shared = header.SharedFunctionalGroupsSequence[0]
    return [
        (
            frame.PlanePositionSequence[0].ImagePositionPatient,
            (frame.get("PlaneOrientationSequence") or shared.PlaneOrientationSequence)[0].ImageOrientationPatient,
            (frame.get("PixelMeasuresSequence") or shared.PixelMeasuresSequence)[0].PixelSpacing,
        )
        for frame in header.PerFrameFunctionalGroupsSequence
    ]


def _add_file(path: Path, found: dict[tuple[int, str], list[Series]]) -> None:
    from pydicom import dcmread  # It takes as long to load as a whole scan takes to threshold.

    header = dcmread(path, stop_before_pixels=True, force=True, specific_tags=_TAGS)
    if header.get("Modality") != "CT" or "LOCALIZER" in header.get("ImageType", ()) or header.SamplesPerPixel != 1:
        return
    if "ImagePositionPatient" not in header and "PerFrameFunctionalGroupsSequence" not in header:
        return
    shape, patient = (int(header.Rows), int(header.Columns)), str(header.get("PatientID") or "")
    alike = found[int(header.get("SeriesNumber") or 0), str(header.get("SeriesInstanceUID", ""))]
    for frame, (position, orientation, spacing) in enumerate(_frames(header)):
        steps_mm = np.array(orientation, float).reshape(2, 3)[::-1] * np.array(spacing, float).reshape(2, 1)
        position_mm = np.array(position, float).reshape(3)
        if not (np.isfinite(position_mm).all() and np.linalg.norm(np.cross(*steps_mm)) > 1e-4):
            raise ValueError
        series = next((s for s in alike if s.shape == shape and np.abs(s.steps_mm - steps_mm).max() < 5e-4), None)
        if series is None:
            posture = _POSTURES.get(str(header.get("PatientPosition", ""))[2:], "")
            series = Series(shape, steps_mm, posture, patient and hashlib.sha256(patient.encode()).hexdigest())
            alike.append(series)
        series.slices.append(Slice(path, frame, position_mm))


def series_in(files: list[Path]) -> tuple[list[Series], list[Path]]:
    """The CT series in these files, in the scanner's order, and the DICOM files whose header is damaged."""
    found: dict[tuple[int, str], list[Series]] = defaultdict(list)
    damaged = []
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings and errors quote the values at fault.
        for path in filter(is_dicom, sorted(files)):
            try:
                _add_file(path, found)
            except ImportError:
                raise
            except Exception:
                damaged.append(path)
    every = [series for key in sorted(found) for series in found[key]]
    for series in every:
        series.slices[:] = [series.slices[place] for place in np.argsort(series.heights_mm, kind="stable")]
    return every, damaged


def stacks(every: list[Series]) -> list[Series]:
    """Those that are more than a single picture."""
    return [series for series in every if np.ptp(series.heights_mm) > 0.01]


def choose_series(path: Path, number: int | None) -> tuple[Series, list[Path]]:
    """The series in a folder, or else below it; or the one that a file belongs to. Also the damaged files."""
    folder = path if path.is_dir() else path.parent
    every, damaged = series_in(list(folder.iterdir()))
    if not path.is_dir():
        every = [series for series in every if any(one.path == path for one in series.slices)]
    elif not stacks(every):
        files = list(islice(folder.rglob("*"), MOST_FILES + 1))
        if len(files) > MOST_FILES:
            raise UserError(f"{path} holds over {MOST_FILES:,} files. Give the folder of one scan, or use cohort.")
        every, damaged = series_in(files)
    usable = stacks(every)
    if not usable:
        problem = "shows a single slice, not a volume" if every else "holds no CT slices in DICOM format"
        problem += f", and {damaged[0].name} is damaged" if damaged else ""
        raise UserError(f"{path} {problem}. Give the folder of a whole CT series, or a NRRD, NIfTI or MHA file.")
    if (number is None and len(usable) > 1) or (number or 1) > len(usable):
        listed = "".join(f"\n  {place}: {series.description}" for place, series in enumerate(usable, 1))
        raise UserError(f"{path} holds {len(usable)} CT series. Choose one with --series:{listed}")
    return usable[(number or 1) - 1], damaged
