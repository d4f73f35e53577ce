"""Carrying one frame into another's view, and SC-SfMLearner's losses on the result (Bian et al. 2019).

All of it happens in an ideal equidistant camera, into which any lens is resampled. Its picture is square, and `reach`
is the angle in radians from its axis to the middle of an edge.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.losses import frame_means, log_depth, masked_mean

_SSIM_SHARE = 0.85
_WIDEST = 1.5


def sample(maps: Tensor, places: Tensor) -> Tensor:
    """Read `maps` at (n, 2, h, w) places, whose edges are at -1 and 1."""
    return F.grid_sample(maps, places.permute(0, 2, 3, 1), align_corners=False)


def partners(rows: Tensor) -> Tensor:
    """A batch holds the first frames of its pairs, and then the second ones."""
    return rows.roll(len(rows) // 2, dims=0)


def ideal_rays(reach: Tensor, side: int) -> Tensor:
    """(n, 3, side, side) rays with z = 1, for (n, 1, 1, 1) reaches."""
    axis = (2 * torch.arange(side, device=reach.device) + 1) / side - 1
    angles = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) * reach
    angle = angles.square().sum(1, keepdim=True).sqrt().clamp(min=1e-6)
    return torch.cat([angles * (angle.clamp(max=_WIDEST).tan() / angle), torch.ones_like(angle)], dim=1)


def move(points: Tensor, motion: Tensor) -> Tensor:
    """Turn (n, 3, h, w) points by the first three of (n, 6) numbers, a rotation vector, and add the last three."""
    turn, shift = motion[..., None, None].chunk(2, dim=1)
    angle = (turn.square().sum(1, keepdim=True) + 1e-12).sqrt()
    once = torch.linalg.cross(turn, points, dim=1)
    twice = torch.linalg.cross(turn, once, dim=1)
    return points + once * (angle.sin() / angle) + twice * (2 * ((angle / 2).sin() / angle) ** 2) + shift


def follow(depth: Tensor, motion: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
    """Where each pixel's point lies in the other frame, and its depth there."""
    sideways, z = move(ideal_rays(reach, depth.shape[-1]) * depth, motion).split([2, 1], dim=1)
    off_axis = (sideways.square().sum(1, keepdim=True) + 1e-12).sqrt()
    return sideways * (torch.atan2(off_axis, z) / (off_axis * reach)), z


def blur(maps: Tensor, side: int) -> Tensor:
    """Box means, as two passes. Outside the picture counts as 0."""
    across = F.avg_pool2d(maps, (1, side), 1, (0, side // 2))
    return F.avg_pool2d(across, (side, 1), 1, (side // 2, 0))


def without_shading(images: Tensor, valid: Tensor) -> Tensor:
    """Brightness over that of its surroundings. The light moves with an endoscope, so only this much stays put."""
    grey = images.mean(1, keepdim=True)
    around, weight = blur(torch.cat([grey * valid, valid], dim=1), 7).chunk(2, dim=1)
    return (0.5 + 2 * ((grey + 0.03) / (around / weight.clamp(min=1e-3) + 0.03)).log()).clamp(0, 1) * valid


def _difference(first: Tensor, second: Tensor) -> Tensor:
    means = blur(torch.cat([first, second, first * first + second * second, first * second], dim=1), 3)
    mean_1, mean_2, squares, product = means.chunk(4, dim=1)
    crossed, squared = mean_1 * mean_2, mean_1**2 + mean_2**2
    similarity = (2 * crossed + 0.01**2) / (squared + 0.01**2)
    similarity = similarity * (2 * (product - crossed) + 0.03**2) / (squares - squared + 0.03**2)
    return torch.lerp((first - second).abs(), (1 - similarity) / 2, _SSIM_SHARE).mean(1, keepdim=True)


def view_losses(images: Tensor, valid: Tensor, depth: Tensor, motion: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
    """The photometric and the geometry-consistency loss. `motion` takes each frame's points to its partner."""
    places, z = follow(depth, motion, reach)
    others = partners(torch.cat([valid, depth * valid, images], dim=1))
    seen, their_z, warped = sample(others, places).split([1, 1, images.shape[1]], dim=1)
    shared = valid * (seen > 0.999) * (z > 0)
    disagreement = (z - their_z).abs() / (z.abs() + their_z + 1e-6)
    # Where the two depths disagree, something moved or was hidden, so colour says little.
    photometric = _difference(images * shared, warped * shared) * (1 - disagreement.detach())
    return masked_mean(photometric, shared), masked_mean(disagreement, shared)


def smoothness_loss(images: Tensor, valid: Tensor, depth: Tensor) -> Tensor:
    """Slopes of log depth, forgiven where the picture has an edge."""
    level = log_depth(depth)
    slopes = [
        frame_means(
            level.diff(dim=axis).abs() * (-images.diff(dim=axis).abs().mean(1, keepdim=True)).exp(),
            valid.narrow(axis, 1, valid.shape[axis] - 1) * valid.narrow(axis, 0, valid.shape[axis] - 1),
        )
        for axis in (2, 3)
    ]
    return (slopes[0] + slopes[1]).mean()
