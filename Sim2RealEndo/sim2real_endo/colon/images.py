"""Image files through SimpleITK, whose own messages may quote a header and so never reach the user."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sim2real_endo.errors import UserError

MOST_VOXELS = 1024**3


class _Pixels:
    """Lends an image's memory to NumPy, and keeps it alive: a copy would double the memory that a CT takes."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


def open_header(path: Path, image_io: str = "") -> sitk.ImageFileReader | None:
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(image_io)
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None
    return reader


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short or damaged. Copy or export it again.")


def image_values(reader: sitk.ImageFileReader, path: Path) -> np.ndarray:
    try:
        return np.asarray(_Pixels(reader.Execute()))
    except RuntimeError:
        raise damaged(path) from None


def _nifti_is_whole(reader: sitk.ImageFileReader, path: Path) -> bool:
    voxel_bytes = int(reader.GetMetaData("bitpix")) // 8 * reader.GetNumberOfComponents()
    needed = float(reader.GetMetaData("vox_offset")) + math.prod(reader.GetSize()) * voxel_bytes
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            return file.seek(0, os.SEEK_END) >= needed
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return False


def _metaimage_is_whole(reader: sitk.ImageFileReader, path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(1 << 16)
    stated = re.search(rb"CompressedDataSize *= *(\d+)", header)
    if not stated and re.search(rb"CompressedData *= *True", header):
        return True
    voxel_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent() * reader.GetNumberOfComponents()
    return path.stat().st_size > (int(stated[1]) if stated else math.prod(reader.GetSize()) * voxel_bytes)


def whole_image_values(reader: sitk.ImageFileReader, path: Path) -> np.ndarray:
    """Refuse a file that is cut short: ITK would fill a NIfTI with zeros, and print its own complaint of an MHA."""
    name = path.name.lower()
    if name.endswith(".mha") and not _metaimage_is_whole(reader, path):
        raise damaged(path)
    with ThreadPoolExecutor(1) as worker:
        whole = worker.submit(lambda: not name.endswith((".nii", ".nii.gz")) or _nifti_is_whole(reader, path))
        values = image_values(reader, path)
    if not whole.result():
        raise damaged(path)
    return values


def check_size(size: Sequence[int], path: Path) -> None:
    if math.prod(size) > MOST_VOXELS:
        raise UserError(
            f"{path} has {math.prod(size):,} voxels, and the limit is {MOST_VOXELS:,} (1024 x 1024 x 1024). "
            "Crop it to the abdomen, or resample it."
        )


def to_hu(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.int16:
        return values
    result = np.empty(values.shape, np.int16)
    for level, picture in enumerate(values):
        result[level] = np.nan_to_num(picture.astype(np.float32), nan=-1024).clip(-32768, 32767).round()
    return result
