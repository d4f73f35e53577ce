"""The seven pixel-intensity perturbations of Sahu et al., on RGB in [0, 1], with a strength for each frame."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.device import constant

_LEVELS = 256
_TILES = 8


def luma(images: Tensor) -> Tensor:
    return (images * constant((0.299, 0.587, 0.114), images.device).view(3, 1, 1)).sum(1, keepdim=True)


def brightness_contrast(images: Tensor, brightness: Tensor, contrast: Tensor) -> Tensor:
    return images * contrast + brightness


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = torch.exp2(8 - bits).round()
    return ((images * 255).round() / step).floor() * step / 255


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.where(images >= threshold, 1 - images, images)


def gamma(images: Tensor, exponent: Tensor) -> Tensor:
    return images**exponent


def shift_hsv(images: Tensor, hue_turns: Tensor, saturation_shift: Tensor, value_shift: Tensor) -> Tensor:
    red, green, blue = images.chunk(3, dim=1)
    value = images.amax(1, keepdim=True)
    chroma = (value - images.amin(1, keepdim=True)).clamp(min=1e-8)
    not_red = torch.where(value == green, (blue - red) / chroma + 2, (red - green) / chroma + 4)
    sector = torch.where(value == red, (green - blue) / chroma, not_red) + 6 * hue_turns
    saturation = (chroma / value.clamp(min=1e-4) + saturation_shift).clamp(0, 1)
    turn = (sector + constant((5, 3, 1), images.device).view(3, 1, 1)) % 6
    return (value + value_shift).clamp(0, 1) * (1 - saturation * torch.minimum(turn, 4 - turn).clamp(0, 1))


def _levels(images: Tensor) -> Tensor:
    return (images * 255).round().clamp(0, 255).long()


def _histograms(levels: Tensor) -> Tensor:
    counts = torch.zeros(*levels.shape[:-1], _LEVELS, device=levels.device)
    return counts.scatter_add_(-1, levels, torch.ones_like(levels, dtype=counts.dtype))


def equalize(images: Tensor) -> Tensor:
    """Equalise each channel's histogram."""
    levels = _levels(images).flatten(2)
    running = _histograms(levels).cumsum(-1)
    darkest = running.gather(-1, levels.amin(-1, keepdim=True))
    table = (running - darkest) / (levels.shape[-1] - darkest).clamp(min=1)
    return table.gather(-1, levels).view(images.shape)


def clahe(images: Tensor, clip_limit: Tensor) -> Tensor:
    """Equalise luma in 8 x 8 tiles with limited contrast, blending between tiles (Zuiderveld 1994)."""
    count, _, side, _ = images.shape
    brightness = luma(images)
    tile = -(-side // _TILES)
    spare = tile * _TILES - side
    tiles = _levels(F.pad(brightness, (0, spare, 0, spare), mode="reflect")).view(count, _TILES, tile, _TILES, tile)
    counts = _histograms(tiles.transpose(2, 3).flatten(3))
    clipped = torch.minimum(counts, (clip_limit * tile**2 / _LEVELS).floor().clamp(min=1))
    tables = ((clipped + (counts - clipped).mean(-1, keepdim=True)).cumsum(-1) / tile**2).flatten(1)

    place = (torch.arange(side, device=images.device) / tile - 0.5).clamp(0, _TILES - 1)
    before, share = place.long(), place.frac()
    neighbours = ((before, 1 - share), ((before + 1).clamp(max=_TILES - 1), share))
    levels, equalised = _levels(brightness), torch.zeros_like(brightness)
    for row, row_share in neighbours:
        for column, column_share in neighbours:
            entry = (row[:, None] * _TILES + column) * _LEVELS + levels
            equalised += tables.gather(1, entry.flatten(1)).view(levels.shape) * (row_share[:, None] * column_share)
    return images + (equalised - brightness)
