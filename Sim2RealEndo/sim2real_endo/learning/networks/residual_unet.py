"""The depth paper's residual U-Net (after Zhang et al. 2018)."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.networks.layers import Doubling, resize

FARTHEST_MM = 200.0


class Block(nn.Module):
    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(in_width, in_width, 3, padding=1, bias=False)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(in_width),
            nn.ReLU(inplace=True),
            nn.Conv2d(in_width, out_width, 3, padding=1, bias=False),
            nn.BatchNorm2d(out_width),
        )
        self.shortcut = nn.Conv2d(in_width, out_width, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(self.rest(self.first(maps)) + self.shortcut(maps), inplace=True)


class JoiningBlock(Block):
    """A block on a doubled coarse map and a skip, side by side. Doing the coarse part at its own size saves a quarter
    of the whole network's arithmetic.
    """

    def __init__(self, coarse_width: int, skip_width: int) -> None:
        super().__init__(coarse_width + skip_width, skip_width)
        self.widths = [coarse_width, skip_width]
        self.doubling = Doubling("nearest", 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:  # type: ignore[override]
        on_coarse, on_skip = self.first.weight.split(self.widths, dim=1)
        first = F.conv2d(skip, on_skip, padding=1) + self.doubling(coarse, on_coarse)
        on_coarse, on_skip = self.shortcut.weight.split(self.widths, dim=1)
        shortcut = F.conv2d(skip, on_skip) + resize(F.conv2d(coarse, on_coarse), skip.shape[2:], "nearest")
        return F.relu(self.rest(first) + shortcut, inplace=True)


class ResidualUNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = (width, 2 * width, 4 * width, 8 * width)
        self.down = nn.ModuleList(Block(narrow, wide) for narrow, wide in pairwise((3, *widths)))
        self.up = nn.ModuleList(JoiningBlock(wide, narrow) for wide, narrow in pairwise(widths[::-1]))
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else images))
        maps = skips.pop()
        for block in self.up:
            maps = block(maps, skips.pop())
        return self.last(maps).float().sigmoid() * FARTHEST_MM
