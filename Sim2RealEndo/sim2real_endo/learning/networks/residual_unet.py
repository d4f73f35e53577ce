"""The depth paper's residual U-Net (after Zhang et al. 2018)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.networks.layers import convolution_block, resize

FARTHEST_MM = 200.0


class _Block(nn.Module):
    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.first = convolution_block(in_width, in_width)
        self.second = nn.Sequential(nn.Conv2d(in_width, out_width, 3, padding=1, bias=False), nn.BatchNorm2d(out_width))
        self.shortcut = nn.Conv2d(in_width, out_width, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(self.second(self.first(maps)) + self.shortcut(maps), inplace=True)


class ResidualUNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = (width, 2 * width, 4 * width, 8 * width)
        self.down = nn.ModuleList(_Block(narrow, wide) for narrow, wide in pairwise((3, *widths)))
        self.up = nn.ModuleList(_Block(wide + narrow, narrow) for wide, narrow in pairwise(widths[::-1]))
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else images))
        maps = skips.pop()
        for block in self.up:
            skip = skips.pop()
            maps = block(torch.cat([resize(maps, skip.shape[2:], "nearest"), skip], dim=1))
        return self.last(maps).float().sigmoid() * FARTHEST_MM
