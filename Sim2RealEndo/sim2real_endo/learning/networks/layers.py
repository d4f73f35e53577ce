"""Layers whose stock forms leave channels-last or half precision, which costs more than the convolutions do."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PIXELS = (2, 3)


def resize(maps: Tensor, size: Sequence[int], mode: str = "bilinear") -> Tensor:
    with torch.autocast("cuda", enabled=False):  # It would work in fp32.
        return F.interpolate(maps, size=tuple(size), mode=mode)


class Standardise(nn.Module):
    """Turn RGB in [0, 1] into what encoders trained on ImageNet expect."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def convolution_block(in_width: int, out_width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(in_width, out_width, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_width), nn.ReLU(inplace=True))


class _InstanceNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        centred = maps - maps.mean(_PIXELS, keepdim=True)
        # Squares can overflow in fp16.
        wide = centred.float() if maps.dtype == torch.float16 else centred
        scale = ((wide * wide).mean(_PIXELS, keepdim=True) + 1e-5).rsqrt().to(maps.dtype)
        normal = centred * scale
        context.save_for_backward(normal, scale)
        return normal

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        normal, scale = context.saved_tensors
        along = (gradient * normal).mean(_PIXELS, keepdim=True)
        return (gradient - gradient.mean(_PIXELS, keepdim=True)).addcmul_(normal, along, value=-1).mul_(scale)


class InstanceNorm(nn.Module):
    """`nn.InstanceNorm2d`, keeping its input's layout and type."""

    def forward(self, maps: Tensor) -> Tensor:
        return _InstanceNorm.apply(maps)


class Doubling(nn.Module):
    """Double a zero-padded picture and convolve it, without ever making the doubled picture.

    Both steps are linear, so together they are one transposed convolution with stride 2.
    """

    spread: Tensor

    def __init__(self, mode: str, kernel: int) -> None:
        super().__init__()
        pixel = {"nearest": (1.0, 1.0), "bilinear": (0.25, 0.75, 0.75, 0.25)}[mode]
        # Row k: how tap k of the kernel spreads one pixel of the small picture over the large.
        taps = torch.tensor([(0.0,) * (kernel - 1 - tap) + pixel + (0.0,) * tap for tap in range(kernel)])
        self.side = taps.shape[1]
        self.register_buffer("spread", torch.kron(taps, taps), persistent=False)

    def forward(self, maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        side = self.side
        kernel = (weight.transpose(0, 1).flatten(2) @ self.spread).unflatten(2, (side, side))
        return F.conv_transpose2d(maps, kernel, bias, stride=2, padding=(side - 1) // 2, output_padding=side % 2)


class DoublingConvolution(nn.Conv2d):
    """Bilinear doubling, then a 4 x 4 convolution."""

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width, 4)
        self.doubling = Doubling("bilinear", 4)

    def forward(self, maps: Tensor) -> Tensor:
        return self.doubling(maps, self.weight, self.bias)
