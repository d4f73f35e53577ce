"""Correcting a guessed motion by aligning the two frames directly, on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.warping import blur, follow, partners, sample

_NUDGE = 0.01
_DAMPING = 0.01


def slopes(maps: Tensor) -> Tensor:
    """Central differences across and down, for each pixel of one channel."""
    padded = F.pad(maps, (1, 1, 1, 1))
    across, down = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return torch.cat([across, down], dim=1) / 2


def _solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """Elimination for positive definite matrices. The library's solvers wait for the host."""
    rows = torch.cat([matrix, vector], dim=2)
    for pivot, own in enumerate(torch.eye(matrix.shape[1], device=matrix.device)[..., None]):
        row = rows[:, pivot, None] / rows[:, pivot, None, pivot, None]
        rows = rows - (rows[..., pivot, None] - own) * row
    return rows[..., -1]


@torch.no_grad()
def aligned(motion: Tensor, levels: Sequence[tuple[Tensor, Tensor, Tensor]], reach: Tensor) -> Tensor:
    """Two steps of Gauss and Newton's method for each level of detail, validity and depth, in the order given."""
    for detail, valid, depth in levels:
        count, side = len(depth), depth.shape[-1]
        typical = (depth * valid).sum((2, 3)) / valid.sum((2, 3)).clamp(min=1) + 1e-3
        nudges = _NUDGE * torch.cat([torch.ones_like(typical).expand(-1, 3), typical.expand(-1, 3)], dim=1)
        tried = F.pad(torch.diag_embed(nudges), (0, 0, 1, 0)).flatten(0, 1)
        places, _ = follow(depth.repeat_interleave(7, dim=0), tried, reach.repeat_interleave(7, dim=0))
        places = places.unflatten(0, (count, 7))
        flows_px = (places[:, 1:] - places[:, :1]) * (side / 2)
        other = partners(torch.cat([detail, valid], dim=1))
        for _ in range(2):
            warped, seen = sample(other, follow(depth, motion, reach)[0]).chunk(2, dim=1)
            gap = detail - warped
            weight = (blur(valid * seen, 3) > 0.999) / (gap.abs() + 0.05)
            change = (flows_px * slopes((detail + warped) / 2)[:, None]).sum(2).flatten(2)
            weighted = change * weight.flatten(2)
            normal = weighted @ change.mT
            normal = normal + torch.diag_embed(_DAMPING * normal.diagonal(dim1=1, dim2=2) + 1e-3)
            motion = motion + _solve(normal, weighted @ gap.flatten(2).mT).clamp(-10, 10) * nudges
    return motion
