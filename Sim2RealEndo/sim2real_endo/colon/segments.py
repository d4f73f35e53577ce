"""Volumes to and from SimpleITK, and masks as Slicer's segmentation files."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError

_COLOURS = {"Lumen": "0.9 0.62 0.35", "Shell": "0.85 0.4 0.42"}


def write_volume(volume: Volume, path: Path, tags: dict[str, str] | None = None) -> None:
    """Write from a fresh image, so that nothing of an input's header comes along."""
    image = sitk.GetImageFromArray(volume.values)
    image.SetOrigin(volume.origin_mm.tolist())
    image.SetSpacing(volume.spacing_mm[::-1].tolist())
    image.SetDirection((volume.steps_mm / volume.spacing_mm[:, None])[::-1].T.ravel().tolist())
    for name, value in (tags or {}).items():
        image.SetMetaData(name, value)
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError:
        raise UserError(f"{path.name} could not be written. Check that the disk has room.") from None


def write_segment(mask: Volume, path: Path, name: str) -> None:
    tags = {
        "Segment0_ID": name,
        "Segment0_Name": name,
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Color": _COLOURS[name],
        "Segment0_Extent": " ".join(f"0 {size - 1}" for size in mask.values.shape[::-1]),
        "format_version": "1",
    }
    write_volume(mask.holding(mask.values.view(np.uint8)), path, tags)
