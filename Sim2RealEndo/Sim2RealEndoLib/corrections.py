"""Masks that the user has corrected, kept as a folder of `images/` and `masks/` that `train` reads."""

import hashlib
from pathlib import Path

import numpy as np

from Sim2RealEndoCommon.preferences import resultsFolder


def folder() -> Path:
    return resultsFolder() / "Corrected masks"


def count() -> int:
    return sum(1 for _file in folder().glob("images/*/[!.]*.png"))


class Corrections:
    """Safe to use in a thread. A frame is known by its pixels, so no file name and no other video can be mixed in."""

    def __init__(self) -> None:
        self._folder = folder()

    def _paths(self, group: str, rgb: np.ndarray) -> tuple[Path, Path]:
        group = hashlib.sha256(group.encode()).hexdigest()[:12]  # A dataset may name its case anything.
        name = f"{hashlib.sha256(np.ascontiguousarray(rgb).data).hexdigest()[:16]}.png"
        return self._folder / "images" / group / name, self._folder / "masks" / group / name

    def read(self, group: str, rgb: np.ndarray) -> np.ndarray | None:
        from sim2real_endo.datasets.images import read_image

        image, mask = self._paths(group, rgb)
        return read_image(mask) > 0 if image.is_file() else None

    def write(self, group: str, rgb: np.ndarray, mask: np.ndarray) -> None:
        from sim2real_endo.datasets.images import write_image

        imagePath, maskPath = self._paths(group, rgb)
        write_image(maskPath, mask)
        write_image(imagePath, rgb)  # Last, since training passes over a mask without its frame.

    def remove(self, group: str, rgb: np.ndarray) -> None:
        for path in self._paths(group, rgb):
            path.unlink(missing_ok=True)
