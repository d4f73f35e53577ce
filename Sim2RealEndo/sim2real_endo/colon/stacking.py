"""DICOM slices placed on a regular grid by their own positions, whatever is missing, uneven or tilted."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from sim2real_endo.colon.dicom import Series, Slice, choose_series
from sim2real_endo.colon.images import check_size, damaged, image_values, open_header, to_hu
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError
from sim2real_endo.wording import counted

_WIDEST_BRIDGED_MM = 5.0
"""A longer stretch of missing slices is filled with tissue: interpolating across it would invent a wall."""
_PADDING_HU = -2048


def read_frames(path: Path) -> np.ndarray:
    """(frames, rows, columns) of one file, in Hounsfield units."""
    reader = open_header(path, "GDCMImageIO")
    if reader is None:
        raise damaged(path)
    return to_hu(image_values(reader, path))


def _read_slices(slices: list[Slice], shape: tuple[int, int]) -> list[np.ndarray]:
    paths = list(dict.fromkeys(one.path for one in slices))
    with ThreadPoolExecutor(4) as workers:
        frames = dict(zip(paths, workers.map(read_frames, paths), strict=True))
    for one in slices:
        if frames[one.path].shape[1:] != shape or one.frame >= len(frames[one.path]):
            raise damaged(one.path)
    return [frames[one.path][one.frame] for one in slices]


def _distinct(series: Series, pictures: list[np.ndarray]) -> np.ndarray:
    """Which slices to use: copies of one slice count once, and different pictures at one place are refused."""
    again = np.diff(series.heights_mm, prepend=-np.inf) < 0.01
    for place in np.flatnonzero(again):
        if not np.array_equal(pictures[place - 1], pictures[place]):
            first, second = (one.path.name for one in series.slices[place - 1 : place + 1])
            raise UserError(
                f"{first} and {second} are different pictures of the same place, so this series holds more than one "
                "scan. Put each scan's files in a folder of its own."
            )
    return np.flatnonzero(~again)


def _spacing_remarks(heights_mm: np.ndarray, usual_mm: float) -> tuple[np.ndarray, list[str]]:
    """Which steps are too long to bridge, and what the user should know."""
    steps_mm = np.diff(heights_mm)
    if np.abs(steps_mm / usual_mm - 1).max() < 0.05:
        return np.zeros(len(steps_mm), bool), []
    multiples = steps_mm / usual_mm
    unbridged = steps_mm > max(_WIDEST_BRIDGED_MM, 2.5 * np.median(steps_mm))
    if np.abs(multiples - multiples.round()).max() < 0.1:
        places = np.flatnonzero(multiples > 1.5)
        where = "; ".join(
            f"{multiples[at] - 1:.0f} between {heights_mm[at]:.1f} and {heights_mm[at + 1]:.1f} mm" for at in places[:6]
        )
        more = f"; and at {counted(len(places) - 6, 'more place')}" if len(places) > 6 else ""
        remarks = [f"Slices are missing ({where}{more}). The others were placed where they belong."]
    else:
        remarks = [
            f"The slice spacing is uneven, from {steps_mm.min():.2f} to {steps_mm.max():.2f} mm. The slices were "
            f"placed by their positions and resampled every {usual_mm:.2f} mm."
        ]
    if unbridged.any():
        remarks.append(f"{steps_mm[unbridged].sum():.0f} mm without slices was left blank, so the colon is cut there.")
    return unbridged, remarks


def read_series(path: Path, number: int | None) -> tuple[Volume, list[str]]:
    """A series as a volume, and sentences on what was missing or had to be resampled."""
    series, unreadable = choose_series(path, number)
    check_size((len(series.slices), *series.shape), path)
    pictures = _read_slices(series.slices, series.shape)
    used = _distinct(series, pictures)
    pictures, heights_mm = [pictures[place] for place in used], series.heights_mm[used]
    steps_mm = np.diff(heights_mm)
    usual_mm = float(np.percentile(steps_mm, 25, method="nearest"))
    unbridged, remarks = _spacing_remarks(heights_mm, usual_mm)
    remarks += [f"Passed over {counted(len(unreadable), 'damaged DICOM file')}."] if unreadable else []
    usual_mm = float(steps_mm[np.abs(steps_mm / usual_mm - 1) < 0.05].mean())
    count = round(np.ptp(heights_mm) / usual_mm) + 1
    step_mm = np.ptp(heights_mm) / (count - 1)

    # A tilted gantry shears the stack: each slice starts some rows away from the one before.
    first_mm = series.slices[0].position_mm
    shifts = np.array([series.slices[place].position_mm - first_mm for place in used]) @ np.linalg.pinv(series.steps_mm)
    sheared = np.abs(shifts).max() > 0.05
    low = np.floor(shifts.min(axis=0) + 0.05) if sheared else np.zeros(2)
    rows, columns = (
        (np.ceil(shifts.max(axis=0) - 0.05) - low + series.shape).astype(int).tolist() if sheared else series.shape
    )
    check_size((count, rows, columns), path)
    if sheared:
        tilt = np.degrees(np.arctan2(np.linalg.norm(shifts[-1] @ series.steps_mm), np.ptp(heights_mm)))
        remarks.append(f"The gantry was tilted by {tilt:.1f} degrees. The slices were shifted back into line.")

    @lru_cache(2)
    def placed(place: int) -> np.ndarray:
        if not sheared:
            return pictures[place]
        move = np.column_stack([np.eye(2), (shifts[place] - low)[::-1]])
        return cv2.warpAffine(pictures[place], move, (columns, rows), borderValue=_PADDING_HU)

    values = np.empty((count, rows, columns), np.int16)
    for level, height_mm in enumerate(np.linspace(heights_mm[0], heights_mm[-1], count)):
        below = min(int(np.searchsorted(heights_mm, height_mm, side="right")) - 1, len(steps_mm) - 1)
        weight = (height_mm - heights_mm[below]) / steps_mm[below]
        if min(weight, 1 - weight) * steps_mm[below] < (0.5 if unbridged[below] else 0.05) * step_mm:
            values[level] = placed(below + round(weight))
        elif unbridged[below]:
            values[level] = 0
        else:
            values[level] = cv2.addWeighted(placed(below), 1 - weight, placed(below + 1), weight, 0)
    return Volume(
        values, first_mm + low @ series.steps_mm, np.vstack([series.normal * step_mm, series.steps_mm])
    ), remarks
