"""A small head on an encoder. Every encoder gives one map of features at about a sixteenth of the frame's size."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from sim2real_endo.learning.networks import dinov2
from sim2real_endo.learning.networks.layers import Standardise, convolution_block, resize
from sim2real_endo.learning.weights import WEIGHTS

TYPICAL_DEPTH_MM = 30.0
# A new head starts by calling little an instrument, and can grow sure within a short run.
_LOGIT_GAIN, _PRIOR_LOGIT = 4.0, -2.0
_DETAIL_WIDTHS = (16, 32, 48)


class _SmallEncoder(nn.Sequential):
    width = 96

    def __init__(self) -> None:
        halvings = [convolution_block(*pair, stride=2) for pair in pairwise((3, 16, 32, 64, self.width))]
        super().__init__(*halvings, convolution_block(self.width, self.width))


class _TransformerEncoder(nn.Module):
    _taps = (7, 11)
    width = len(_taps) * dinov2.WIDTH

    def __init__(self, size: int) -> None:
        super().__init__()
        self.published = dinov2.Dinov2(size)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.published(images, self._taps), dim=1)


class _ConvolutionalEncoder(nn.Module):
    _taps = (-2, -1)

    def __init__(self, name: str) -> None:
        import timm  # Here, since it takes seconds and the other networks do without it.

        super().__init__()
        self.published: Any = timm.create_model(WEIGHTS[name].timm_name, num_classes=0)
        self.width = sum(self.published.feature_info[index]["num_chs"] for index in self._taps)

    def forward(self, images: Tensor) -> Tensor:
        earlier, last = self.published.forward_intermediates(images, list(self._taps), intermediates_only=True)
        return torch.cat([earlier, resize(last, earlier.shape[2:])], dim=1)


def _encoder(name: str, size: int) -> _SmallEncoder | _TransformerEncoder | _ConvolutionalEncoder:
    if name == "small":
        return _SmallEncoder()
    return _TransformerEncoder(size) if name == "dinov2-small" else _ConvolutionalEncoder(name)


class _Head(nn.Module):
    """Brings features back to half the frame's size, taking edges from the frame itself on the way."""

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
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
        details = [images]
        for layer in self.detail:
            details.append(layer(details[-1]))
        maps = self.context(features)
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            detail = details.pop()
            maps = merge(torch.cat([resize(narrow(maps), detail.shape[2:]), detail], dim=1))
        # Summed in fp32, as half precision would leave visible steps in depth.
        output = (maps * self.last.weight[..., None, None]).sum(1, keepdim=True) + self.last.bias
        return resize(output, images.shape[2:])


class EncoderHead(nn.Module):
    def __init__(self, encoder: str, size: int, width: int, gives_depth: bool) -> None:
        super().__init__()
        self.gives_depth = gives_depth
        self.standardise = Standardise()
        self.encoder = _encoder(encoder, size)
        self.head = _Head(self.encoder.width, width)

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder(self.standardise(images))

    def forward(self, images: Tensor, features: Tensor | None = None) -> Tensor:
        output = self.head(self.standardise(images), self.encode(images) if features is None else features)
        return output.clamp(-8, 8).exp() * TYPICAL_DEPTH_MM if self.gives_depth else _LOGIT_GAIN * output + _PRIOR_LOGIT
