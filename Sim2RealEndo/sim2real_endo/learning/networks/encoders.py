"""Networks that give one map of features, at about a sixteenth of the frame's size."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from sim2real_endo.learning.networks import dinov2
from sim2real_endo.learning.networks.layers import convolution_block, resize
from sim2real_endo.learning.weights import WEIGHTS


class _SmallEncoder(nn.Sequential):
    width = 96

    def __init__(self) -> None:
        halvings = [convolution_block(*pair, stride=2) for pair in pairwise((3, 16, 32, 64, self.width))]
        super().__init__(*halvings, convolution_block(self.width, self.width))


class _TransformerEncoder(nn.Module):
    def __init__(self, size: int, taps: tuple[int, ...]) -> None:
        super().__init__()
        self.published = dinov2.Dinov2(size, taps)
        self.width = len(taps) * dinov2.WIDTH

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.published(images), dim=1)


class _ConvolutionalEncoder(nn.Module):
    _taps = (-2, -1)

    def __init__(self, name: str) -> None:
        import timm  # Here, since it takes seconds and the other networks do without it.

        super().__init__()
        published: Any = timm.create_model(WEIGHTS[name].timm_name, num_classes=0)
        self.published = published
        self.width = sum(published.feature_info[index]["num_chs"] for index in self._taps)

    def forward(self, images: Tensor) -> Tensor:
        earlier, last = self.published.forward_intermediates(images, list(self._taps), intermediates_only=True)
        return torch.cat([earlier, resize(last, earlier.shape[2:])], dim=1)


Encoder = _SmallEncoder | _TransformerEncoder | _ConvolutionalEncoder


def build_encoder(name: str, size: int, taps: tuple[int, ...]) -> Encoder:
    """`taps` are the blocks whose output a transformer gives."""
    if name == "small":
        return _SmallEncoder()
    return _TransformerEncoder(size, taps) if name == "dinov2-small" else _ConvolutionalEncoder(name)
