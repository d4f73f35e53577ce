"""Networks that change a frame's look, and CycleGAN's discriminator (Zhu et al. 2017)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from sim2real_endo.learning.networks.layers import DoublingConvolution, InstanceNorm


def _layer(convolution: nn.Module, *, normalised: bool = True) -> nn.Module:
    return nn.Sequential(convolution, nn.LeakyReLU(0.2, inplace=True), *[InstanceNorm()] * normalised)


def _halving(in_width: int, out_width: int) -> nn.Module:
    return nn.Conv2d(in_width, out_width, 4, stride=2, padding=1)


def _zeroed(convolution: nn.Conv2d) -> nn.Conv2d:
    for parameter in convolution.parameters():
        nn.init.zeros_(parameter)
    return convolution


class ColourMap(nn.Module):
    """One smooth function from colour to colour, the same at every pixel, so it cannot move anything."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            nn.Conv2d(3, width, 1), nn.Tanh(), nn.Conv2d(width, width, 1), nn.Tanh(), _zeroed(nn.Conv2d(width, 3, 1))
        )

    def forward(self, images: Tensor) -> Tensor:
        return images + self.change(4 * images - 2).float()


class Generator(nn.Module):
    """The depth paper's U-Net. A `residual` one adds to a colour map of its input, and starts by changing nothing."""

    def __init__(self, width: int, residual: bool) -> None:
        super().__init__()
        self.colour = ColourMap(8) if residual else None
        widths = (3, width, 2 * width, 4 * width, 8 * width)
        self.down = nn.ModuleList(_layer(_halving(narrow, wide)) for narrow, wide in pairwise(widths))
        self.up = nn.ModuleList(
            _layer(DoublingConvolution(wide * width, narrow * width)) for wide, narrow in ((8, 4), (8, 2), (4, 1))
        )
        last = DoublingConvolution(2 * width, 3)
        self.last = _zeroed(last) if residual else last

    def forward(self, images: Tensor) -> Tensor:
        skips = [2 * images - 1]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        maps = skips.pop()
        for layer in self.up:
            maps = torch.cat([layer(maps), skips.pop()], dim=1)
        return self.last(maps).float().tanh() / 2 + (self.colour(images) if self.colour else 0.5)


class Discriminator(nn.Sequential):
    """Scores patches. Its first layer has no norm, as in Isola et al. 2017, so that it can see overall colour."""

    def __init__(self, width: int) -> None:
        widths = (3, width, 2 * width, 4 * width, 8 * width)
        layers = [
            _layer(_halving(narrow, wide), normalised=index > 0)
            for index, (narrow, wide) in enumerate(pairwise(widths))
        ]
        super().__init__(*layers, nn.Conv2d(widths[-1], 1, 4, padding=2))

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(2 * images - 1)[..., 1:, 1:].float()
