"""How strong each change of colour or texture is, and how they are combined."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from sim2real_endo.learning.augmentation import corruption, intensity
from sim2real_endo.learning.augmentation.chance import happens, one_of, uniform

INTENSITY: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda images: intensity.brightness_contrast(images, uniform(images, -0.2, 0.2), uniform(images, 0.8, 1.2)),
    lambda images: intensity.posterize(images, uniform(images, 3, 6).floor()),
    lambda images: intensity.solarize(images, uniform(images, 0.5, 1)),
    lambda images: intensity.gamma(images, uniform(images, -0.4, 0.4).exp()),
    lambda images: intensity.shift_hsv(
        images, uniform(images, -0.1, 0.1), uniform(images, -0.12, 0.12), uniform(images, -0.08, 0.08)
    ),
    intensity.equalize,
    lambda images: intensity.clahe(images, uniform(images, 1, 4)),
)
CORRUPTION: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda images: corruption.gaussian_noise(images, uniform(images, 0.01, 0.05)),
    lambda images: corruption.motion_blur(images, uniform(images, 3, 9), uniform(images, 0, math.pi)),
    lambda images: corruption.jpeg(images, uniform(images, 20, 80).floor()),
    lambda images: corruption.drop_pixels(images, uniform(images, 0.01, 0.05)),
    lambda images: corruption.fog(images, uniform(images, 0.1, 0.4)),
    lambda images: corruption.emboss(images, uniform(images, 0.15, 0.5)),
)


def perturb(images: Tensor) -> Tensor:
    """One change of intensity, then one corruption."""
    return one_of(CORRUPTION, one_of(INTENSITY, images))


def perturb_keeping_shading(images: Tensor) -> Tensor:
    """For depth, whose chief cue is how light falls off: nothing that turns, flattens or veils it."""
    return one_of(CORRUPTION[:4], vary_exposure(images))


def shift_colour(images: Tensor) -> Tensor:
    return (images + uniform(images, -0.04, 0.04, channels=3)).clamp(0, 1)


def vary_exposure(images: Tensor) -> Tensor:
    """What differs between scopes: saturation, gain, white balance and response curve."""
    grey = intensity.luma(images)
    gain = (uniform(images, -0.3, 0.25) + uniform(images, -0.1, 0.1, channels=3)).exp()
    exposed = ((grey + (images - grey) * uniform(images, 0.6, 1.3)) * gain).clamp(0, 1)
    return intensity.gamma(exposed, uniform(images, -0.25, 0.25).exp())


def vary_tone(images: Tensor) -> Tensor:
    """For half the frames, what video processors do: lift dark regions and keep their hue, or even out the light."""
    brightness = intensity.luma(images) + 0.02
    regional = F.interpolate(F.avg_pool2d(brightness, images.shape[-1] // 8), images.shape[2:], mode="bilinear")
    level = (brightness**2).mean((2, 3), keepdim=True) / brightness.mean((2, 3), keepdim=True)
    lift = (level / brightness) ** uniform(images, 0, 0.35)
    evening = (level / torch.maximum(regional, brightness)) ** uniform(images, 0, 0.25)
    return torch.where(happens(images, 0.5), (images * lift * evening).clamp(0, 1), images)
