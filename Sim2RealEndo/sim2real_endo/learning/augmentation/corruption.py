"""The six pixel-corruption perturbations of Sahu et al., on RGB in [0, 1], with a strength for each frame."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.device import constant

_BLUR_REACH = 4
_TO_YCBCR = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))
_FROM_YCBCR = ((1, 0, 1.402), (1, -0.344136, -0.714136), (1, 1.772, 0))
_DCT = tuple(
    tuple(math.cos((2 * place + 1) * wave * math.pi / 16) * (0.5 if wave else 8**-0.5) for place in range(8))
    for wave in range(8)
)
# ITU-T T.81, annex K.
_LUMA_STEPS = (
    (16, 11, 10, 16, 24, 40, 51, 61),
    (12, 12, 14, 19, 26, 58, 60, 55),
    (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62),
    (18, 22, 37, 56, 68, 109, 103, 77),
    (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101),
    (72, 92, 95, 98, 112, 100, 103, 99),
)
_CHROMA_STEPS = tuple(
    row + (99,) * (8 - len(row)) for row in ((17, 18, 24, 47), (18, 21, 26, 66), (24, 26, 56), (47, 66), (), (), (), ())
)


def _filter(images: Tensor, kernels: Tensor) -> Tensor:
    """Correlate each frame with its own (n, 1, k, k) kernel."""
    padded = F.pad(images.contiguous(), (kernels.shape[-1] // 2,) * 4, mode="reflect")
    return F.conv2d(padded.transpose(0, 1).contiguous(), kernels, groups=len(images)).transpose(0, 1)


def gaussian_noise(images: Tensor, deviation: Tensor) -> Tensor:
    return images + torch.randn_like(images) * deviation


def motion_blur(images: Tensor, length: Tensor, angle: Tensor) -> Tensor:
    """Smear along a centred line of up to 9 pixels, so that labels stay in place."""
    x = torch.arange(-_BLUR_REACH, _BLUR_REACH + 1, device=images.device)
    y = x[:, None]
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    line = (1 - across.abs()).clamp(min=0) * ((length + 1) / 2 - along.abs()).clamp(0, 1)
    return _filter(images, line / line.sum((2, 3), keepdim=True))


def _mix(images: Tensor, matrix: tuple) -> Tensor:
    return (images[:, None] * constant(matrix, images.device)[..., None, None]).sum(2)


def _quantise(planes: Tensor, table: tuple, percent: Tensor) -> Tensor:
    steps = ((constant(table, planes.device) * percent + 50) / 100).floor().clamp(1, 255)[:, :, None, None]
    dct = constant(_DCT, planes.device)
    blocks = planes.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
    waves = (dct @ blocks @ dct.T / steps).round() * steps
    return (dct.T @ waves @ dct).transpose(3, 4).reshape(planes.shape)


def jpeg(images: Tensor, quality: Tensor) -> Tensor:
    """What baseline JPEG with halved chroma loses."""
    height, width = images.shape[2:]
    percent = torch.where(quality < 50, (5000 / quality).floor(), 200 - 2 * quality)
    planes = _mix(F.pad(images, (0, -width % 16, 0, -height % 16), mode="replicate") * 255 - 128, _TO_YCBCR)
    chroma = _quantise(F.avg_pool2d(planes[:, 1:], 2), _CHROMA_STEPS, percent)
    luma = _quantise(planes[:, :1], _LUMA_STEPS, percent)
    planes = torch.cat([luma, F.interpolate(chroma, scale_factor=2, mode="bilinear")], dim=1)
    return ((_mix(planes, _FROM_YCBCR) + 128) / 255)[..., :height, :width]


def drop_pixels(images: Tensor, share: Tensor) -> Tensor:
    return images * (torch.rand_like(images[:, :1]) >= share)


def fog(images: Tensor, density: Tensor) -> Tensor:
    """Veil with light grey, in patches whose mean opacity is `density`."""
    patches = torch.rand(len(images), 1, 5, 5, device=images.device)
    opacity = density * (0.5 + F.interpolate(patches, size=images.shape[2:], mode="bilinear"))
    return images + (0.85 - images) * opacity


def emboss(images: Tensor, strength: Tensor) -> Tensor:
    slope = constant(((-2, -1, 0), (-1, 0, 1), (0, 1, 2)), images.device)
    return images + _filter(images, slope * strength)
