"""Light from the tip of the endoscope: direct, bounced once between walls, and reflected by wet or metal surfaces."""

from dataclasses import dataclass, fields

import cv2
import numpy as np

from sim2real_endo.endoscope.look import LightLook
from sim2real_endo.endoscope.vectors import constant, dot_planes, turn_planes, unit_planes

_SENDERS, _RECEIVERS = 10, 30
_REFERENCE_MM = 25.0


@dataclass(frozen=True)
class Material:
    """What each pixel shows: (3, h, w) colours and world directions, and (h, w) amounts."""

    albedo: np.ndarray
    normal: np.ndarray
    soft_normal: np.ndarray
    """With the relief that shading shows."""
    wet_normal: np.ndarray
    """With the relief that highlights show."""
    gloss: np.ndarray
    shininess: np.ndarray
    metal: np.ndarray

    def flat(self) -> "Material":
        """The same memory, with pixels in one row."""
        pictures = (getattr(self, field.name) for field in fields(self))
        return Material(*(picture.reshape(*picture.shape[:-2], -1) for picture in pictures))


def illuminate(
    look: LightLook, material: Material, pose: np.ndarray, sight: np.ndarray, range_mm: np.ndarray
) -> np.ndarray:
    """(3, h, w) linear light. `sight` holds unit world directions, and `range_mm` how far along them the surface is."""
    offset_mm = sight * range_mm
    diffuse, specular, arriving = (np.zeros_like(range_mm) for _ in range(3))
    for lamp_mm in look.lamps_mm:
        beam = offset_mm - constant(pose[:3, :3] @ lamp_mm)
        squared = dot_planes(beam, beam)
        beam *= 1 / np.sqrt(squared + 1e-9)
        axial = np.maximum(dot_planes(beam, constant(pose[:3, 2])), 0.05)
        # A light guide is a few mm across, so the inverse square levels off near it.
        strength = np.exp(look.cone * np.log(axial) - look.falloff / 2 * np.log((squared + 9) / _REFERENCE_MM**2))
        arriving += strength
        diffuse += strength * np.maximum(look.wrap - dot_planes(material.soft_normal, beam), 0.02)
        beam += sight
        off_mirror = 1 + dot_planes(material.wet_normal, beam) / np.sqrt(dot_planes(beam, beam) + 1e-9)
        lobe = 1 / (1 + np.abs(off_mirror) * material.shininess * 0.5)
        specular += strength * lobe * np.square(lobe)
    diffuse *= 1 / (1 + look.wrap)
    light = material.albedo * diffuse
    if look.bounce:
        light += material.albedo * (_bounce(material, light, offset_mm, range_mm, arriving) * (look.bounce * arriving))
    if material.metal.any():
        light += material.metal * (_mirrored(material, light, pose, sight, diffuse) - light)
    light += specular * material.gloss
    light *= constant(look.colour)
    return light


def _shrunk(planes: np.ndarray, side: int) -> np.ndarray:
    return np.stack([cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in planes])


def _bounce(
    material: Material, light: np.ndarray, offset_mm: np.ndarray, range_mm: np.ndarray, arriving: np.ndarray
) -> np.ndarray:
    """Light exchanged between coarse patches of the visible wall, as a share of what arrives from the lamps.

    That share varies slowly even across the edge of a fold, so it can be enlarged without halos.
    """
    stride = max(min(range_mm.shape) // (2 * _RECEIVERS), 1)
    pictures = (offset_mm, material.normal, light, range_mm[None], arriving[None])
    offset, normal, light, reach, direct = (picture[:, ::stride, ::stride] for picture in pictures)
    sight = offset / reach
    # Light leaving a pixel's patch of wall: its brightness times its area.
    across, down = np.gradient(sight, axis=2), np.gradient(sight, axis=1)
    solid_angle = np.minimum(np.sqrt(dot_planes(across, across) * dot_planes(down, down)) * reach[0].size, 8)
    flux = light * (solid_angle * reach[0] ** 2 / np.maximum(-dot_planes(normal, sight), 0.25))
    patches = _shrunk(np.concatenate([sight, np.log(reach), normal, flux, np.log(direct)]), _RECEIVERS)
    senders, receivers = _shrunk(patches, _SENDERS).reshape(11, 1, -1), patches.reshape(11, -1, 1)
    between = senders[:3] * np.exp(senders[3]) - receivers[:3] * np.exp(receivers[3])
    squared = dot_planes(between, between) + 0.06 * np.exp(2 * senders[3])
    facing = np.maximum(dot_planes(between, receivers[4:7]), 0) * np.maximum(-dot_planes(between, senders[4:7]), 0)
    received = np.einsum("rs,cs->cr", facing / squared**2, senders[7:10, 0]) / (np.pi * _SENDERS**2)
    # The wall behind the tip is lit too, a little, and is not in the picture.
    share = received / np.exp(receivers[10, :, 0]) + 0.12 * material.albedo[:, ::8, ::8].mean(axis=(1, 2))[:, None]
    share = (share / (1 + share)).reshape(3, _RECEIVERS, _RECEIVERS)
    return np.stack([cv2.resize(cv2.GaussianBlur(plane, (0, 0), 1), range_mm.shape[::-1]) for plane in share])


def _mirrored(
    material: Material, light: np.ndarray, pose: np.ndarray, sight: np.ndarray, diffuse: np.ndarray
) -> np.ndarray:
    """What metal shows: the blurred scene where it mirrors what lies ahead, and darkness where it looks back."""
    x, y, z = turn_planes(pose[:3, :3].T, unit_planes(sight - 2 * dot_planes(sight, material.normal) * material.normal))
    side = 12
    scene = _shrunk(light * (1 - material.metal), side)
    at = [(axis + 1) * ((side - 1) / 2) for axis in (x, y)]
    seen = np.stack([cv2.remap(plane, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in scene])
    return material.albedo * (seen * np.clip(0.9 + 1.1 * z, 0.12, 1.5) + 0.06 * diffuse)
