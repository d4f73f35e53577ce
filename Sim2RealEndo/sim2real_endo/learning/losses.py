"""Losses over (n, channels, h, w) batches. `valid` is 1 where a pixel counts and 0 elsewhere."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.device import constant

_FRAME = (1, 2, 3)
_WINDOW = tuple(math.exp(-((offset / 1.5) ** 2) / 2) for offset in range(-5, 6))
_NEAREST_MM = 0.01


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    return (values * valid).sum() / (valid.sum() * values.shape[1]).clamp(min=1)


def frame_means(values: Tensor, valid: Tensor) -> Tensor:
    return (values * valid).sum(_FRAME, keepdim=True) / valid.sum(_FRAME, keepdim=True).clamp(min=1)


def _local_means(maps: Tensor) -> Tensor:
    """Means under an 11 x 11 Gaussian window, wherever the window is whole."""
    window = constant(_WINDOW, maps.device) / sum(_WINDOW)
    channels = maps.shape[1]
    # Channels-first keeps this from cuDNN, whose TF32 is too coarse for variances.
    across = F.conv2d(maps.contiguous(), window.view(1, 1, 1, -1).repeat(channels, 1, 1, 1), groups=channels)
    return F.conv2d(across, window.view(1, 1, -1, 1).repeat(channels, 1, 1, 1), groups=channels)


def _local_moments(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    products = torch.cat([first, second, first * first, second * second, first * second], dim=1)
    mean_1, mean_2, square_1, square_2, product = _local_means(products).chunk(5, dim=1)
    return mean_1, mean_2, square_1 - mean_1**2, square_2 - mean_2**2, product - mean_1 * mean_2


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """The mean structural similarity (Wang et al. 2004) of pictures in [0, 1]."""
    mean_1, mean_2, variance_1, variance_2, covariance = _local_moments(first, second)
    brightness = (2 * mean_1 * mean_2 + 0.01**2) / (mean_1**2 + mean_2**2 + 0.01**2)
    return (brightness * (2 * covariance + 0.03**2) / (variance_1 + variance_2 + 0.03**2)).mean()


def mse_ssim_loss(predicted: Tensor, truth: Tensor, valid: Tensor, ssim_weight: float) -> Tensor:
    """The depth paper's loss, on depth in [0, 1]."""
    error = masked_mean((predicted - truth) ** 2, valid)
    return error + ssim_weight * (1 - ssim(predicted * valid, truth * valid)) if ssim_weight else error


def log_depth(depth: Tensor) -> Tensor:
    return depth.clamp(min=_NEAREST_MM).log()


def log_depth_loss(predicted: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    """Error in log depth, mostly forgiving each frame's scale, and in its slopes (Li and Snavely 2018)."""
    error = log_depth(predicted) - log_depth(truth)
    scale_error = frame_means(error, valid)
    loss = masked_mean((error - scale_error).abs(), valid) + 0.15 * scale_error.abs().mean()
    for stride in (1, 2, 4, 8):
        coarse, known = error[..., ::stride, ::stride], valid[..., ::stride, ::stride]
        across = masked_mean(coarse.diff(dim=3).abs(), known[..., 1:] * known[..., :-1])
        down = masked_mean(coarse.diff(dim=2).abs(), known[..., 1:, :] * known[..., :-1, :])
        loss = loss + 0.25 * (across + down)
    return loss


def cross_entropy(logits: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    return masked_mean(F.binary_cross_entropy_with_logits(logits, truth, reduction="none"), valid)


def jaccard_loss(logits: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    """One less the batch's soft intersection over union. `truth` must be 0 or 1: soft targets push it to all ones."""
    predicted, truth = logits.sigmoid() * valid, truth * valid
    both = (predicted * truth).sum()
    return 1 - (both + 1) / (predicted.sum() + truth.sum() - both + 1)


def least_squares(scores: Tensor, wanted: float) -> Tensor:
    return ((scores - wanted) ** 2).mean()


def structure_loss(source: Tensor, translated: Tensor) -> Tensor:
    """One less the local correlation of coarse brightness: colour and fine texture may change, folds may not."""
    pool = max(1, source.shape[-1] // 64)
    first, second = (F.avg_pool2d(images.mean(1, keepdim=True), pool) for images in (source, translated))
    _, _, variance_1, variance_2, covariance = _local_moments(first, second)
    floor = 0.01**2
    return 1 - ((covariance + floor) * ((variance_1 + floor) * (variance_2 + floor)).rsqrt()).mean()


def sliced_wasserstein(first: Tensor, second: Tensor, directions: Tensor) -> Tensor:
    """The mean distance between two equally large sets of (n, d) points, along each of (d, k) unit directions."""
    return ((first @ directions).sort(dim=0).values - (second @ directions).sort(dim=0).values).abs().mean()
