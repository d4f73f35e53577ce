"""Masks and depth maps as other people store them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sim2real_endo.datasets.frames import DepthKind
from sim2real_endo.datasets.images import CorruptFrame, decoding, read_image
from sim2real_endo.datasets.limits import check_size
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions

_MOST_CLASSES = 32


def _read_values(path: Path) -> np.ndarray:
    """(h, w), or (h, w, 3) if the channels differ."""
    if path.suffix.lower() == ".npy":
        with decoding(path):
            values = np.load(path, mmap_mode="r").squeeze()
            height, width = values.shape
        check_size(width, height, path)
        return np.array(values)
    values = read_image(path)
    return values[..., 0] if values.ndim == 3 and (values[..., 1:] == values[..., :1]).all() else values


def read_mask(path: Path, instrument_values: tuple[int, ...] | None) -> np.ndarray:
    values = _read_values(path)
    if path.suffix.lower() == ".png":
        with decoding(path), Image.open(path) as image:
            if image.mode == "P" and (instrument_values or not _has_black(image)):
                values = np.asarray(image)
            elif image.mode in ("RGBA", "LA") and (alpha := np.asarray(image.getchannel("A"))).min() == 0:
                # Painted on a clear layer, unless black and other colours already tell the classes apart.
                coloured = np.atleast_3d(values)[alpha > 0].any(axis=1)
                if not instrument_values and coloured.size and coloured.all() == coloured.any():
                    return alpha > 127 if alpha.max() == 255 else alpha > 0
    if instrument_values:
        if values.ndim == 3:
            raise UserError(f"{path} is in colour, so --mask-values cannot name its classes. Leave that option out.")
        return np.isin(values, instrument_values)
    if values.ndim == 3:
        values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
    lowest, highest = values.min(), values.max()
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return values > max(highest / 2, 16)
    if lowest > 0 and lowest != highest:
        raise UserError(f"{path} has no background of value 0. Name the instruments' values with --mask-values.")
    if values.dtype == np.uint8 and np.count_nonzero(np.bincount(values.ravel())) > _MOST_CLASSES:
        return values > highest / 2  # Smoothed edges, not classes.
    return values > 0


def _has_black(image: Image.Image) -> bool:
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    return any(not palette[index].any() for index in np.unique(np.asarray(image)))


@dataclass(frozen=True)
class DepthEncoding:
    kind: DepthKind
    unit: float = 1.0
    ignore_from: float | None = None

    @classmethod
    def given(cls, options: FrameOptions) -> "DepthEncoding | None":
        if options.depth_unit_mm:
            return cls("mm", options.depth_unit_mm, options.depth_ignore_from)
        return cls(options.depth_kind, 1.0, options.depth_ignore_from) if options.depth_kind else None

    def read(self, path: Path) -> np.ndarray:
        stored = _read_values(path)
        if stored.ndim == 3:
            raise CorruptFrame(f"{path} is a colour picture, not depth values. Export depth with one channel.")
        depth = stored.astype(np.float32) * np.float32(self.unit)
        usable = np.isfinite(depth)
        if self.ignore_from is not None:
            usable &= stored < self.ignore_from
        if self.kind == "affine" and usable.any():
            # Here 0 is the nearest point, not a hole, and an offset changes nothing.
            depth += max(0, 1 - depth[usable].min())
        return np.where(usable & (depth > 0), depth, np.float32(0))


def quantise_depth(depth: np.ndarray, unit: float) -> np.ndarray:
    """16-bit steps of `unit`. What does not fit becomes 0, no depth, rather than a wrong depth."""
    steps = np.rint(depth / np.float32(unit))
    return np.where((depth > 0) & (steps <= 65535), np.maximum(steps, 1), 0).astype(np.uint16)
