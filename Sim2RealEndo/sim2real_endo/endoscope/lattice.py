"""The wall in a large frame, from few rays.

A triangle covers many pixels there, and inverse depth is linear across it. So rays go to a coarse lattice, whose
spacing is halved until it is one pixel. A new point is interpolated where the wall runs straight through the points
around it, and gets a ray of its own everywhere else.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.endoscope.canvas import USUAL_PX, Canvas
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.raycast import Hits
from sim2real_endo.endoscope.wall import Wall

# Stored points lie within this of the wall, and rounding their z takes this much of it for each length of their ray.
_PROMISED_MM, _ROUNDING_MM = 0.02, 0.005
# Of the lesser bend at its ends, a gap's middle sags by an eighth on a smooth curve, and by half at a crease.
_SAG = 0.2
# Shading forgives more: this share of the depth, and this much of a normal or of any other trait.
_SMOOTH_DEPTH, _SMOOTH_TRAITS = 0.04, 0.3
_AROUND_GAP = np.ones((4, 3), np.uint8)
_AROUND_CELL = np.ones((2, 2), np.uint8)


@dataclass(frozen=True)
class WallView:
    depth_mm: np.ndarray
    """For each pixel; inf where there is no wall."""
    added: np.ndarray
    """Whether each pixel shows a polyp or a prop."""
    canvas_depth_mm: np.ndarray
    traits: np.ndarray
    """On the canvas."""
    hits: Hits | None = None
    """On the canvas, if all of it had rays."""


@dataclass(frozen=True)
class _Halving:
    """One step: a new row between each two."""

    slack: np.ndarray
    """For each old point, the second difference of z that counts as straight."""
    rays: np.ndarray
    """(n, 3), of the new points."""


def _slack_mm(ray_length: np.ndarray) -> np.ndarray:
    """What is interpolated is seldom off by half of the second differences around it."""
    return np.clip(1.5 * (_PROMISED_MM - _ROUNDING_MM * ray_length), 0, _PROMISED_MM) / ray_length


def _nearness(wall: Wall, hits: Hits) -> np.ndarray:
    """Inverse depth, negative on polyps, so that their outlines count as bends."""
    nearness = 1 / np.maximum(hits.distance, 1e-6)
    return np.negative(nearness, out=nearness, where=hits.triangle >= wall.first_added)


def _depth_mm(nearness: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return 1 / np.abs(nearness)


def _bend(plane: np.ndarray) -> np.ndarray:
    return np.abs(cv2.Laplacian(plane, -1, borderType=cv2.BORDER_REPLICATE))


class Lattice:
    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        halvings = max(round(math.log2(math.sqrt(lens.width * lens.height) / USUAL_PX)), 0)
        stride = 2**halvings
        self.canvas = Canvas.coarser_than(lens) if halvings else Canvas(lens)
        beyond = ((0, (1 - lens.height) % stride), (0, (1 - lens.width) % stride), (0, 0))
        rays = np.pad(lens.pixel_rays, beyond, "reflect", reflect_type="odd")
        rays[np.isnan(rays[..., 0])] = 1
        self._halvings: list[_Halving] = []
        for _ in range(2 * halvings):
            rays = rays.swapaxes(0, 1)
            between, rays = rays[1::2].reshape(-1, 3), np.ascontiguousarray(rays[::2])
            self._halvings.insert(0, _Halving(_slack_mm(np.linalg.norm(rays, axis=-1)), between))
        self._rays = rays
        across, down = lens.width / self.canvas.lens.width, lens.height / self.canvas.lens.height
        self._from_canvas = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]]) / stride

    def look(self, wall: Wall, pose: np.ndarray) -> WallView:
        # Threads, needles and the frayed bands of an abdomen could slip between the lattice's rays.
        if wall.props or not self._halvings:
            return self._from_every_ray(wall, pose)
        hits = wall.caster.look(pose, self._rays)
        coarse, traits = _nearness(wall, hits), hits.interpolate(wall.caster.triangles, wall.traits)
        fine = self._refined(wall, pose, coarse)
        uneven = (_bend(coarse) > _SMOOTH_DEPTH * coarse) | (np.max([*map(_bend, traits)], axis=0) > _SMOOTH_TRAITS)
        cells = cv2.dilate(uneven.view(np.uint8), _AROUND_CELL, anchor=(0, 0))
        pixels = np.flatnonzero(self._on_canvas(cells, cv2.INTER_NEAREST, shift=-0.5) > 0)
        hits = wall.caster.look(pose, self.canvas.rays.reshape(-1, 3).take(pixels, axis=0))
        depth_mm, traits = _depth_mm(self._on_canvas(coarse)), np.stack([*map(self._on_canvas, traits)])
        depth_mm.ravel()[pixels] = hits.distance
        traits.reshape(len(traits), -1)[:, pixels] = hits.interpolate(wall.caster.triangles, wall.traits)
        return WallView(_depth_mm(fine), fine < 0, depth_mm, traits)

    def _from_every_ray(self, wall: Wall, pose: np.ndarray) -> WallView:
        shaded = wall.caster.look(pose, self.canvas.rays)
        framed = wall.caster.look(pose, self._lens.pixel_rays) if self._halvings else shaded
        traits = shaded.interpolate(wall.caster.triangles, wall.traits)
        return WallView(framed.distance, framed.triangle >= wall.first_added, shaded.distance, traits, shaded)

    def _refined(self, wall: Wall, pose: np.ndarray, nearness: np.ndarray) -> np.ndarray:
        for halving in self._halvings:
            bend = cv2.Sobel(nearness, -1, 0, 2, ksize=1)
            bent = np.abs(bend) > halving.slack * np.square(nearness)
            # A fold's rim fades out toward its ends, so a bend makes its neighbours suspect too.
            doubtful = np.flatnonzero(cv2.dilate(bent.view(np.uint8), _AROUND_GAP, anchor=(1, 1))[:-1].view(bool))
            lesser = cv2.max(cv2.min(bend[:-1], bend[1:]), cv2.min(cv2.max(bend[:-1], bend[1:]), 0))
            between = cv2.addWeighted(nearness[:-1] + nearness[1:], 0.5, lesser, -_SAG, 0)
            between.ravel()[doubtful] = _nearness(wall, wall.caster.look(pose, halving.rays.take(doubtful, axis=0)))
            rows = np.empty((2 * len(nearness) - 1, nearness.shape[1]), np.float32)
            rows[::2], rows[1::2] = nearness, between
            nearness = cv2.transpose(rows)
        return nearness[: self._lens.height, : self._lens.width]

    def _on_canvas(self, plane: np.ndarray, interpolation: int = cv2.INTER_LINEAR, shift: float = 0) -> np.ndarray:
        matrix, size = self._from_canvas + np.array([0, 0, shift]), self.canvas.ray_length.shape[::-1]
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
