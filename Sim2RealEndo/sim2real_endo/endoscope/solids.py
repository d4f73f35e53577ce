"""Made things, instruments and props alike: parts with a finish, joined into one mesh."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from sim2real_endo.endoscope.chance import chance
from sim2real_endo.endoscope.lighting import Material
from sim2real_endo.endoscope.patterns import clouds
from sim2real_endo.endoscope.raycast import Hits
from sim2real_endo.endoscope.shapes import grid_triangles
from sim2real_endo.endoscope.vectors import dot_planes, transform, turn_planes, unit, unit_planes
from sim2real_endo.geometry import arc_of

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Finish:
    colour: Colour
    """Linear reflectance."""
    metal: float = 0.0
    gloss: float = 0.3
    shininess: float = 30.0
    marking: np.ndarray | None = None
    """How much ink there is, from 0 to 1. Rows go once around the part; columns run back from its far end."""
    marking_mm: float = 1.0
    """The length after which the marking repeats."""
    ink: Colour = (0.85, 0.85, 0.85)
    soiling: float = 0.0
    """How readily blood clings, from 0 to 1."""


@dataclass(frozen=True)
class Part:
    grid_mm: np.ndarray
    finish: Finish

    def moved(self, pose: np.ndarray) -> "Part":
        return replace(self, grid_mm=transform(pose, self.grid_mm))


def _traits(grid: np.ndarray) -> np.ndarray:
    """For each vertex: the normal, the direction of the grain, mm from the far end, and turns around."""
    along = np.gradient(grid, axis=0)
    around = np.gradient(grid, axis=1)
    if np.allclose(grid[:, 0], grid[:, -1]):
        around[:, 0] = around[:, -1] = around[:, 0] + around[:, -1]
    traits = np.empty((*grid.shape[:2], 8), np.float32)
    traits[..., :3], traits[..., 3:6] = unit(np.cross(around, along)), unit(along)
    run_mm = arc_of(grid.mean(axis=1))
    traits[..., 6], traits[..., 7] = run_mm[-1] - run_mm[:, None], np.linspace(0, 1, grid.shape[1])
    return traits.reshape(-1, 8)


class Solids:
    def __init__(self, parts: list[Part]) -> None:
        grids = [part.grid_mm for part in parts]
        starts = np.cumsum([0, *(grid.size // 3 for grid in grids[:-1])]).tolist()
        meshes = [grid_triangles(*grid.shape[:2]) + start for grid, start in zip(grids, starts, strict=True)]
        self.vertices_mm = np.concatenate([grid.reshape(-1, 3) for grid in grids]).astype(np.float32)
        self.triangles = np.concatenate(meshes)
        self._traits = np.concatenate([_traits(grid) for grid in grids])
        self._owner = np.repeat(np.arange(len(parts)), [len(mesh) for mesh in meshes])
        self._finishes = [part.finish for part in parts]

    def normals(self, hits: Hits, sight: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """(3, n), each against its line of `sight`."""
        return _facing(turn_planes(turn, hits.interpolate(self.triangles, self._traits)[:3]), sight)

    def paint(self, material: Material, pixels: np.ndarray, hits: Hits, sight: np.ndarray, turn: np.ndarray) -> None:
        """Put these solids into `material` at flat `pixels`, which `hits` are for.

        `sight` is the picture of unit directions from the camera, and `turn` takes the solids' axes to the world's.
        """
        traits, sight = hits.interpolate(self.triangles, self._traits), sight.reshape(3, -1)[:, pixels]
        normal, grain = _facing(turn_planes(turn, traits[:3]), sight), turn_planes(turn, traits[3:6])
        smear = _sample(_dirt(), traits[7] * 160 + self._owner[hits.triangle] * 37, traits[6] * 5)
        # Drawn and ground surfaces scatter along their grain, which stretches a highlight into a streak.
        lean = np.clip(dot_planes(grain, sight), -0.93, 0.93)
        sheen = unit_planes(normal - grain * (0.8 * lean / np.sqrt(1 - lean**2) + 0.04 * smear))
        flat = material.flat()
        flat.normal[:, pixels] = flat.soft_normal[:, pixels] = normal
        flat.wet_normal[:, pixels] = sheen
        owner = self._owner[hits.triangle]
        for part in np.unique(owner):
            own, finish = np.flatnonzero(owner == part), self._finishes[part]
            colour, metal = np.array(finish.colour)[:, None] * (1 + 0.07 * smear[own]), finish.metal
            ink = 0.0 * smear[own]
            if finish.marking is not None:
                rows, columns = finish.marking.shape
                ink = _sample(finish.marking, traits[7, own] * rows, traits[6, own] * (columns / finish.marking_mm))
                colour = colour + ink * (np.array(finish.ink)[:, None] - colour)
            blood = np.clip(1.2 * smear[own] + finish.soiling * (2 + 2.5 * np.exp(-traits[6, own] / 15)) - 3.2, 0, 1.5)
            flat.albedo[:, pixels[own]] = colour * np.exp(blood * np.array([[-0.5], [-2.4], [-2.5]]))
            flat.metal[pixels[own]] = metal * (1 - ink)
            flat.gloss[pixels[own]] = finish.gloss * (1 - 0.8 * ink) * np.exp(0.2 * smear[own] - blood)
            flat.shininess[pixels[own]] = finish.shininess


def _facing(normal: np.ndarray, sight: np.ndarray) -> np.ndarray:
    return unit_planes(normal) * np.where(dot_planes(normal, sight) > 0, np.float32(-1), np.float32(1))


@cache
def _dirt() -> np.ndarray:
    return clouds(chance(0, "dirt"), 160, 50, 3, 0.8)


def _sample(picture: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(picture, [rows % len(picture), columns % picture.shape[1]], order=1, mode="nearest")
