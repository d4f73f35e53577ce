"""Changes to what part of the scene shows. They take square maps, with images and labels stacked as channels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.augmentation.chance import happens, uniform


def _axes(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's x and y, where the frame's edges are at -1 and 1."""
    side = maps.shape[-1]
    x = (2 * torch.arange(side, device=maps.device) + 1) / side - 1
    return x, x[:, None]


def flip(maps: Tensor) -> Tensor:
    for axis in (2, 3):
        maps = torch.where(happens(maps, 0.5), maps.flip(axis), maps)
    return maps


def turn(maps: Tensor) -> Tensor:
    """Flip and transpose, which leaves each pixel as far from the lens's axis as it was."""
    return flip(torch.where(happens(maps, 0.5), maps.mT, maps))


def reframe(maps: Tensor) -> Tensor:
    """Flip, transpose and zoom in. Colour, the first three channels, is interpolated; the rest never is."""
    zoom = uniform(maps, 0.7, 1.15).clamp(max=1)
    x, y = (
        axis * torch.where(happens(maps, 0.5), zoom, -zoom) + (1 - zoom) * uniform(maps, -1, 1) for axis in _axes(maps)
    )
    transposed = happens(maps, 0.5)
    grid = torch.stack([torch.where(transposed, y, x), torch.where(transposed, x, y)], dim=-1)[:, 0]
    edge = 1 - 1 / maps.shape[-1]
    grid = grid.clamp(-edge, edge)
    colour = F.grid_sample(maps[:, :3], grid, mode="bilinear", align_corners=False)
    return torch.cat([colour, F.grid_sample(maps[:, 3:], grid, mode="nearest", align_corners=False)], dim=1)


def _inside_circle(maps: Tensor) -> Tensor:
    x, y = (axis - uniform(maps, -0.1, 0.1) for axis in _axes(maps))
    return uniform(maps, 0.9, 1.45) - (x**2 + y**2).sqrt()


def round_border(maps: Tensor) -> Tensor:
    """The share of light that passes a random circle, as Sahu et al. put on simulated frames."""
    return (_inside_circle(maps) > 0).float()


def any_border(maps: Tensor) -> Tensor:
    """Round, octagonal or none, often between the bars that a wide frame gets in a square.

    Its rim fades as real ones do, or a network would take their dimness for distance.
    """
    x, y = _axes(maps)
    octagon = (uniform(maps, 1.3, 2.4) - x.abs() - y.abs()) / 2**0.5
    bars = torch.minimum(uniform(maps, 0.55, 1.3) - y.abs(), uniform(maps, 0.9, 1.2) - x.abs())
    inside = torch.minimum(torch.where(happens(maps, 0.4), _inside_circle(maps), octagon), bars)
    return (inside / uniform(maps, 0.002, 0.06)).clamp(0, 1)
