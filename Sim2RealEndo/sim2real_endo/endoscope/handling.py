"""Which instruments are in a frame, and how they are held."""

import numpy as np

from sim2real_endo.endoscope.chance import chance, log_uniform, sway
from sim2real_endo.endoscope.instruments import BUILDERS
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.solids import Part, Solids
from sim2real_endo.endoscope.vectors import look_along, unit
from sim2real_endo.options.render import SCENE_INSTRUMENTS, SimulationOptions

# In a flight the same instruments stay for this many frames.
_EPISODE_FRAMES = 90
_GOLDEN = (5**0.5 - 1) / 2
_HOW_COMMON = {"grasper": 5.0, "trocar": 0.7}


class Hands:
    """Holds the instruments of one frame. Asked for a later moment, it gives the same meshes, moved."""

    def __init__(self, options: SimulationOptions, lens: Lens, wall: RayCaster, index: int) -> None:
        self._options, self._lens, self._wall = options, lens, wall
        self._episode = index if options.scattered else index // _EPISODE_FRAMES

    def instruments(self, pose: np.ndarray, index: int) -> Solids | None:
        """Their mesh in the camera's frame."""
        options = self._options
        kinds = SCENE_INSTRUMENTS[options.scene] if options.instrument == "mixed" else (options.instrument,)
        # Golden steps give even a short dataset its share of empty frames.
        if not kinds or (self._episode * _GOLDEN) % 1 >= 1 - options.empty_share:
            return None
        rng, keyhole = chance(options.seed, "instruments", self._episode), options.scene == "laparoscopy"
        weights = np.array([_HOW_COMMON.get(kind, 1.0) for kind in kinds])
        side, parts = rng.uniform(0, 2 * np.pi), []
        for _ in range(rng.choice([1, 2, 3], p=[0.55, 0.37, 0.08]) if keyhole else 1):
            opening, *motion = sway(rng, np.array([index]), 70, 5)[0]
            shape = BUILDERS[rng.choice(kinds, p=weights / weights.sum())](
                rng, float(np.clip((0.3 if keyhole else 0.6) + opening, 0, 1))
            )
            place = self._through_port if keyhole else self._through_channel
            parts += place(rng, shape, pose, side, np.array(motion))
            side += rng.uniform(1.0, 3.0)
        return Solids(parts)

    def _free(self, pose: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far directions in the camera's frame go before they meet the wall."""
        return np.minimum(self._wall.cast(pose[:3, 3], directions @ pose[:3, :3].T).distance, 250)

    def _through_channel(
        self, rng: np.random.Generator, shape: list[Part], pose: np.ndarray, side: float, motion: np.ndarray
    ) -> list[Part]:
        """Out of an opening beside the lens, most often below it, as far as the wall allows."""
        side = rng.uniform(0.3, np.pi - 0.3) if rng.random() < 0.8 else side
        mouth_mm = np.array([np.cos(side), np.sin(side), 0]) * rng.uniform(3.8, 6)
        direction = unit(np.append(rng.normal(0, 0.12, 2) - 0.02 * mouth_mm[:2] + 0.03 * motion[:2], 1))
        wanted_mm = 0.7 * _tip_mm(shape) + log_uniform(rng, 4, 16) * (1 + 0.4 * motion[2])
        # The tip may sink in a little, as one that bites or injects does.
        share = self._free(pose, (mouth_mm + direction * wanted_mm)[None])[0]
        out_mm = min(wanted_mm, max(share * wanted_mm + 1, 4))
        return _held(shape, mouth_mm + direction * out_mm, direction, rng.uniform(0, 7) + 0.6 * motion[3])

    def _through_port(
        self, rng: np.random.Generator, shape: list[Part], pose: np.ndarray, side: float, motion: np.ndarray
    ) -> list[Part]:
        """In over the picture's edge to a point in view: in the air, on the tissue, or pushed into it."""
        lens, outward = self._lens, np.array([np.cos(side), np.sin(side)])
        half = np.array([lens.width / lens.fx, lens.height / lens.fy]) / 2
        edge = outward / np.abs(outward).max()
        aim = rng.normal(0, 0.27, 2).clip(-0.6, 0.6) + 0.15 * motion[:2]
        aim += (edge - aim) * rng.choice([-0.15, rng.uniform(0.2, 0.7)], p=[0.8, 0.2])
        aim = aim.clip(-0.85, 0.85)
        tip_ray, edge_ray = np.append(aim * half, 1), np.append(edge * half, 1)
        along = np.linspace(0, 1, 7)
        rays = tip_ray + along[:, None] * (edge_ray - tip_ray)
        wall_mm = self._free(pose, rays)
        touching = rng.random() < 0.5
        hover, sunk_mm = rng.uniform(0.55, 0.95) + 0.04 * motion[2], rng.uniform(-2, 12)
        tip_mm = max(min(wall_mm[0] + sunk_mm if touching else wall_mm[0] * hover, 1.4 * np.median(wall_mm)), 30)
        # All but the last third clears the tissue. Along a straight line, 1 / z changes evenly in the picture.
        clearing = (1 / (wall_mm[2:] - 4).clip(1) - (1 - along[2:]) / tip_mm) / along[2:]
        entry_mm = max(1 / max(1 / (tip_mm * rng.uniform(0.22, 0.8)), clearing.max()), 14)
        direction = unit(tip_ray * tip_mm - edge_ray * entry_mm)
        return _held(shape, tip_ray * tip_mm, direction, rng.uniform(0, 7) + 0.6 * motion[3])


def _tip_mm(shape: list[Part]) -> float:
    return max(float(part.grid_mm[..., 2].max()) for part in shape)


def _held(shape: list[Part], tip_mm: np.ndarray, direction: np.ndarray, roll: float) -> list[Part]:
    place = look_along(tip_mm - direction * _tip_mm(shape), direction, np.array([np.cos(roll), np.sin(roll), 0.01]))
    return [part.moved(place) for part in shape]
