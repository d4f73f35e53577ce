"""Patterns fixed in space, so that any wall carries them without being unwrapped.

Each tile is projected along the three axes, and a point takes the projections that face it. Distant points read a
smaller copy, so that detail fades instead of flickering.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from sim2real_endo.endoscope import patterns
from sim2real_endo.endoscope.chance import chance
from sim2real_endo.endoscope.vectors import constant

_SIDE = 1024
_LEVELS = 7
_SLOT = _SIDE + 128
# Channels hold -4 to 4 in 8 bits.
_STEPS_PER_UNIT = 32
_PLANES = ((1, 2), (2, 0), (0, 1))


@dataclass(frozen=True)
class Footprint:
    """Where each pixel lies on the wall."""

    position_mm: np.ndarray
    facing: np.ndarray
    """(3, h, w), what one stored step is worth in the projection along each axis."""
    log2_size_mm: np.ndarray


def footprint(position_mm: np.ndarray, normal: np.ndarray, size_mm: np.ndarray) -> Footprint:
    facing = np.square(np.square(np.square(normal)))
    facing *= (1 / _STEPS_PER_UNIT) / (facing.sum(axis=0) + 1e-12)
    return Footprint(position_mm, facing, np.log2(size_mm))


class Tile:
    """Four patterns, of which the last two may be the slopes of a relief."""

    def __init__(self, channels: list[np.ndarray]) -> None:
        level = np.clip(cv2.merge(channels) * _STEPS_PER_UNIT + 128.5, 0, 255).astype(np.uint8)
        self._atlas = np.zeros((_SIDE + 2, 2 * _SLOT, 4), np.uint8)
        for index in range(_LEVELS):
            left, side = 2 * (_SLOT - (_SLOT >> index)), len(level) + 2
            self._atlas[:side, left : left + side] = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
            level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def _project(self, where: Footprint, span_mm: float, shift: np.ndarray) -> list[list[np.ndarray]]:
        """Each projection's four weighted planes."""
        level = np.clip(np.floor(where.log2_size_mm + float(np.log2(_SIDE / span_mm) + 0.3)), 0, _LEVELS - 1)
        scale = np.exp2(-level)
        texel = where.position_mm * (1 / span_mm)
        texel += constant(shift)
        texel -= np.floor(texel)
        texel *= scale * _SIDE
        texel += 0.5
        left = (1 - scale) * (2 * _SLOT)
        projections = []
        for weight, (across, down) in zip(where.facing, _PLANES, strict=True):
            at = texel[across] + left, texel[down]
            read = cv2.remap(self._atlas, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            # With the top bit flipped, the stored 0 to 255 read as -128 to 127.
            planes = cv2.split(np.bitwise_xor(read, 128, out=read).view(np.int8))
            projections.append([cv2.multiply(plane, weight, dtype=cv2.CV_32F) for plane in planes])
        return projections

    def read(self, where: Footprint, span_mm: float, shift: np.ndarray) -> list[np.ndarray]:
        return _summed(*self._project(where, span_mm, shift))

    def read_relief(self, where: Footprint, span_mm: float, shift: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The first two patterns, and the relief's (3, h, w) gradient in space."""
        x, y, z = self._project(where, span_mm, shift)
        gradient = np.empty_like(where.facing)
        for out, slopes in zip(gradient, ((y[3], z[2]), (x[2], z[3]), (x[3], y[2])), strict=True):
            np.add(*slopes, out=out)
        return _summed(x[:2], y[:2], z[:2]), gradient


def _summed(x: list[np.ndarray], y: list[np.ndarray], z: list[np.ndarray]) -> list[np.ndarray]:
    for total, second, third in zip(x, y, z, strict=True):
        total += second
        total += third
    return x


@dataclass(frozen=True)
class Tiles:
    fine: Tile
    """Small vessels (0 to 4), mottling, and the slopes of the wet film."""
    coarse: Tile
    """Deep vessels (0 to 4), the field whose peaks are stains, and the slopes of wrinkles."""
    marks: Tile
    """Fibres, specks, and two unrelated fields of blotches."""


@cache
def tiles() -> Tiles:
    """The same for every look: looks scale, shift and weigh them."""
    rng = chance(0, "tiles")

    def clouds(largest_px: float, smallest_px: float, fall: float) -> np.ndarray:
        return patterns.clouds(rng, _SIDE, largest_px, smallest_px, fall)

    small, deep = patterns.vessel_trees(rng, _SIDE, 60, 210, 4.2), patterns.vessel_trees(rng, _SIDE, 22, 300, 6.5)
    pits = patterns.lobules(rng, _SIDE, 9)
    mottle = 0.85 * clouds(140, 5, 0.35) - 1.6 * (pits - pits.mean())
    film = clouds(60, 12, 1.0) + 0.5 * patterns.soften(small, 2) + 0.2 * patterns.soften(pits, 1.5)
    ridges = patterns.strands(rng, _SIDE, 26, 330) * np.clip(0.7 + 0.5 * clouds(400, 150, 1), 0.1, 2)
    wrinkles = patterns.soften(np.sqrt(ridges**2 + 0.15) + 0.45 * clouds(90, 40, 1), 2)
    fibres, specks = patterns.strands(rng, _SIDE, 4, 130), clouds(22, 9, 0.6)
    return Tiles(
        Tile([4 * small, mottle, *patterns.slopes(film)]),
        Tile([4 * patterns.soften(deep, 1), clouds(260, 4, 0.85), *patterns.slopes(wrinkles)]),
        Tile([fibres, specks, clouds(300, 14, 0.9), patterns.warp(rng, clouds(220, 4, 0.7), 120, 9)]),
    )
