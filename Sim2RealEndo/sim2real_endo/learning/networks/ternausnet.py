"""TernausNet-11 (Iglovikov and Shvets 2018): a U-Net on VGG11."""

import torch
from torch import Tensor, nn

from sim2real_endo.learning.networks.layers import Standardise


def _convolution(in_width: int, out_width: int) -> list[nn.Module]:
    return [nn.Conv2d(in_width, out_width, 3, padding=1), nn.ReLU(inplace=True)]


def _doubling(in_width: int, middle_width: int, out_width: int) -> nn.Module:
    doubling = nn.ConvTranspose2d(middle_width, out_width, 3, stride=2, padding=1, output_padding=1)
    return nn.Sequential(*_convolution(in_width, middle_width), doubling, nn.ReLU(inplace=True))


class _VGG11(nn.Module):
    """Laid out so that its weights have their published names."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential()
        in_width = 3
        for stage in ((1,), (2,), (4, 4), (8, 8), (8, 8)):
            for multiple in stage:
                self.features.extend(_convolution(in_width, multiple * width))
                in_width = multiple * width
            self.features.append(nn.MaxPool2d(2))
        for layer in self.features:
            if isinstance(layer, nn.Conv2d):  # With no norm layers, the default start fades to nothing.
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, maps: Tensor) -> list[Tensor]:
        skips = []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                skips.append(maps)
            maps = layer(maps)
        return [*skips, maps]


class TernausNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.encoder = _VGG11(width)
        half = width // 2
        stages = ((16, 16, 8), (24, 16, 8), (24, 16, 4), (12, 8, 2), (6, 4, 1))
        self.up = nn.ModuleList(_doubling(*(half * multiple for multiple in stage)) for stage in stages)
        self.last = nn.Sequential(*_convolution(3 * half, half), nn.Conv2d(half, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        skips = self.encoder(self.standardise(images))
        maps = skips.pop()
        for stage in self.up:
            maps = torch.cat([stage(maps), skips.pop()], dim=1)
        return self.last(maps).float()
