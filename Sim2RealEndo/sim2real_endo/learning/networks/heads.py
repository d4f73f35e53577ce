"""From a frame in [0, 1] and an encoder's features to one number for each pixel."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.networks.layers import Standardise, convolution_block, resize

_DETAIL_WIDTHS = (16, 32, 48)
_SHADING_CUES = 5
# Below this, brightness is mostly noise.
_BLACK = 0.03


def _in_fp32(layer: nn.Linear, maps: Tensor) -> Tensor:
    """Apply it to each pixel. Half precision would leave visible steps in depth."""
    return (maps[:, None] * layer.weight[..., None, None]).sum(2) + layer.bias[:, None, None]


class DetailHead(nn.Module):
    """Brings features back to half the frame's size, taking edges from the frame itself on the way."""

    taps = (7, 11)

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.detail = nn.ModuleList(convolution_block(*pair, stride=2) for pair in pairwise((3, *_DETAIL_WIDTHS)))
        self.context = nn.Sequential(
            convolution_block(feature_width, width, kernel=1),
            convolution_block(width, width),
            convolution_block(width, width, dilation=2),
        )
        widths = (width, 64, 32, 16)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1, bias=False) for wide, narrow in pairwise(widths))
        self.merge = nn.ModuleList(
            convolution_block(narrow + detail, narrow)
            for narrow, detail in zip(widths[1:], _DETAIL_WIDTHS[::-1], strict=True)
        )
        self.last = nn.Linear(widths[-1], 1)

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        details = [self.standardise(images)]
        for layer in self.detail:
            details.append(layer(details[-1]))
        maps = self.context(features)
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            detail = details.pop()
            maps = merge(torch.cat([resize(narrow(maps), detail.shape[2:]), detail], dim=1))
        return resize(_in_fp32(self.last, maps), images.shape[2:])


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = convolution_block(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.change(maps)


class _Steered(nn.Module):
    """A residual block that the whole frame scales and shifts, since the lens and the exposure act on all of it."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.change = convolution_block(width, width, dilation=dilation)
        self.steer = nn.Linear(width, 2 * width)
        for parameter in self.steer.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor) -> Tensor:
        # Of unit length, or each gain would swell the next block's, and training would blow up.
        whole = F.normalize(F.layer_norm(maps.mean((2, 3)), maps.shape[1:2]), dim=1)
        gain, shift = self.steer(whole).to(maps.dtype)[..., None, None].chunk(2, dim=1)
        return maps + self.change(maps) * (1 + gain) + shift


def _shading_cues(images: Tensor) -> Tensor:
    """Log brightness against the lit wall's, two hues, plain brightness, and the distance from the centre."""
    brightness = images.mean(1, keepdim=True)
    # Weighted by itself, so that a black border does not count.
    lit = brightness.square().mean((2, 3), keepdim=True) / (brightness.mean((2, 3), keepdim=True) + 1e-4)
    logs = ((images + _BLACK) / (lit + _BLACK)).log()
    level = logs.mean(1, keepdim=True)
    across = torch.linspace(-1, 1, images.shape[-1], device=images.device).square()
    off_centre = (across + across[:, None] - 2 / 3).expand_as(level)
    return torch.cat([1.5 * level, 6 * (logs[:, ::2] - level), 3 * (brightness - 0.4), 2 * off_centre], dim=1)


class ShadingHead(nn.Module):
    """A U-Net on how the light falls off, which takes the encoder's features in at its narrowest."""

    # A transformer's middle blocks know more of shape than its last, which know what things are.
    taps = (3, 5, 7)

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        widths = (width // 4, width // 2, width)
        self.down = nn.ModuleList(convolution_block(*pair, stride=2) for pair in pairwise((_SHADING_CUES, *widths)))
        self.features = convolution_block(feature_width, width, kernel=1)
        self.context = nn.Sequential(*(_Steered(width, dilation) for dilation in (1, 2, 4, 1)))
        self.narrow = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(_Residual(narrow) for narrow in widths[1::-1])
        self.last = nn.Linear(widths[0], 4)
        self.last.weight.data *= 0.1
        nn.init.zeros_(self.last.bias)

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        skips = [_shading_cues(resize(images, [8 * side for side in features.shape[2:]]))]
        skips[0] = skips[0].contiguous(memory_format=torch.channels_last)
        for layer in self.down:
            skips.append(layer(skips[-1]))
        maps = self.context(skips.pop() + self.features(features))
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            skip = skips.pop()
            maps = merge(resize(narrow(maps), skip.shape[2:]) + skip)
        return resize(F.pixel_shuffle(_in_fp32(self.last, maps), 2), images.shape[2:])
