"""The camera's motion between two frames."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.alignment import slopes
from sim2real_endo.learning.networks.encoder_head import TYPICAL_DEPTH_MM
from sim2real_endo.learning.warping import blur, partners, without_shading

_SIDES, _GRID = (32, 16), 4
_USUAL_TURN, _USUAL_SHIFT_MM = 0.05, 0.05 * TYPICAL_DEPTH_MM


def _coarse_flow(maps: Tensor, side: int) -> Tensor:
    """One step of Lucas and Kanade's method to each frame's partner, from grey and validity, at a small size."""
    grey, valid = F.interpolate(maps, size=(side, side), mode="area").chunk(2, dim=1)
    inside = (valid > 0.999).float()
    own = without_shading(grey, inside)
    other = partners(own)
    slope = slopes((own + other) / 2) * (blur(inside, 3) > 0.999)
    flow = blur(slope * (own - other), 3) / (blur(slope.square(), 3) + 1e-3)
    return F.interpolate(flow, size=(_SIDES[-1],) * 2, mode="area")


def motion_cues(images: Tensor, valid: Tensor) -> Tensor:
    """What the network reads. Given plain frames, it would spend thousands of steps learning to see motion at all."""
    maps = torch.cat([images.mean(1, keepdim=True), valid], dim=1)
    small = F.interpolate(maps, size=(_SIDES[-1],) * 2, mode="area")
    return torch.cat([*(_coarse_flow(maps, side) for side in _SIDES), small], dim=1)


class PoseNetwork(nn.Module):
    """Gives a rotation vector and a shift for each frame: (n, 6). It starts by saying that nothing moved."""

    def __init__(self) -> None:
        super().__init__()
        widths = (2 * len(_SIDES) + 2, 32, 32)
        layers = [layer for pair in pairwise(widths) for layer in (nn.Conv2d(*pair, 3, 2, 1), nn.ELU())]
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.last = nn.Linear(widths[-1] * _GRID**2, 6, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, cues: Tensor) -> Tensor:
        turn, shift = self.last(self.layers(cues)).float().chunk(2, dim=1)
        motion = torch.cat([turn * _USUAL_TURN, shift * _USUAL_SHIFT_MM], dim=1)
        # The way back is the way there reversed, to first order.
        return motion - partners(motion)
