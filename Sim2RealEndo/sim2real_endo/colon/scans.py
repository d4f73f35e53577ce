"""Reading CTs and label maps, and refusing what is neither."""

from pathlib import Path

import numpy as np

from sim2real_endo.colon.dicom import is_dicom
from sim2real_endo.colon.images import check_size, open_header, to_hu, whole_image_values
from sim2real_endo.colon.stacking import read_series
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError


def _read_image(path: Path) -> tuple[Volume, dict[str, str]]:
    """A volume, with any layers along a fourth axis, and its header."""
    reader = open_header(path) if path.is_file() else None
    if reader is None:
        problem = "is not a volume that can be read, or its header is damaged" if path.exists() else "does not exist"
        raise UserError(f"{path} {problem}. Give a DICOM folder, or a NRRD, NIfTI or MHA file.")
    size = reader.GetSize()
    if len(size) < 3 or min(size[:3]) < 2 or np.prod(size[3:]) > 1:
        shape = " x ".join(map(str, size))
        raise UserError(f"{path} is not a 3D volume: it is {shape}. Give one whole CT scan.")
    check_size((*size, reader.GetNumberOfComponents()), path)
    values = whole_image_values(reader, path)
    values = values.reshape(size[2::-1] + values.shape[len(size) :])
    axes = np.reshape(reader.GetDirection(), (len(size),) * 2)[:3, :3] * reader.GetSpacing()[:3]
    volume = Volume(values, np.array(reader.GetOrigin()[:3]), axes.T[::-1])
    if not 0.05 <= volume.spacing_mm.min() <= volume.spacing_mm.max() <= 20:
        spacing = " x ".join(f"{step:g}" for step in volume.spacing_mm[::-1])
        raise UserError(f"{path} has voxels of {spacing} mm, which no CT has. Correct the spacing in its header.")
    return volume, {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.startswith("Segment")}


def _check_hu(ct: Volume, path: Path) -> None:
    some = ct.values[::3, ::5, ::5]
    if some.min() >= 0 and len(np.unique(some)) < 20:
        raise UserError(f"{path} holds labels, not Hounsfield units. If it marks the lumen, add --labelmap.")
    tissue = some[some > -500]
    if some.min() > -700 or (len(tissue) and not -250 < np.median(tissue) < 250):
        raise UserError(
            f"The values of {path} run from {some.min():,} to {some.max():,} and are not Hounsfield units, where "
            "air is -1,000 and soft tissue near 0. Export the CT again without windowing or rescaling."
        )


def read_ct(path: Path, series: int | None = None) -> tuple[Volume, list[str]]:
    """A CT as 16-bit Hounsfield units, and sentences on what was missing from it or had to be mended."""
    if path.is_dir() or is_dicom(path):
        ct, remarks = read_series(path, series)
    else:
        ct, remarks = _read_image(path)[0], []
        if ct.values.ndim > 3:
            raise UserError(f"{path} has {ct.values.shape[3]} values to a voxel, and a CT has one. Give the CT itself.")
        ct = ct.holding(to_hu(ct.values))
    _check_hu(ct, path)
    return ct, remarks


def _named_segment(header: dict[str, str], label: int | None, path: Path) -> tuple[int, int]:
    """The layer and the value of the lumen in one of Slicer's segmentations."""
    prefixes = [key.removesuffix("Name") for key in header if key.endswith("_Name")]
    places = {
        prefix: (int(header.get(prefix + "Layer", 0)), int(header.get(prefix + "LabelValue", 1))) for prefix in prefixes
    }
    if label is not None:
        chosen = [prefix for prefix in prefixes if places[prefix][1] == label]
    else:
        names = {prefix: header[prefix + "Name"].strip().lower() for prefix in prefixes}
        chosen = next(
            filter(None, ([p for p in prefixes if names[p] == name] for name in ("lumen", "colon"))), prefixes
        )
    if len(chosen) != 1:
        raise UserError(f"{path} has {len(prefixes)} segments and none is plainly the lumen. Name that one Lumen.")
    return places[chosen[0]]


def read_mask(path: Path, label: int | None = None) -> Volume:
    """The lumen in a label map or a segmentation, as true and false."""
    volume, header = _read_image(path)
    values = volume.values
    if any(key.endswith("_Name") for key in header):
        layer, label = _named_segment(header, label, path)
        values = values[..., layer] if values.ndim > 3 else values
    elif values.ndim > 3:
        raise UserError(f"{path} has {values.shape[3]} values to a voxel. Give a label map with one.")
    mask = values != 0 if label is None else values == label
    if not mask.any():
        what = "is empty" if label is None else f"has no voxel of value {label}"
        raise UserError(f"{path} {what}. Give a label map that marks the lumen.")
    if label is None and np.ptp(marked := values[mask]) != 0:
        labels = np.unique(marked[:: 1 + len(marked) // 2_000_000])
        if labels[0] < 0 or len(labels) > 255 or (labels % 1).any():
            raise UserError(f"{path} holds intensities, not labels. If it is a CT, leave out --labelmap.")
        listed = ", ".join(f"{value:g}" for value in labels[:20])
        raise UserError(f"{path} has several labels ({listed}). Say which is the lumen with --label.")
    return volume.holding(mask)
