"""Things left in the abdomen that look like instruments and are not: gauze, bags, clips, tubes and suture needles."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from sim2real_endo.endoscope.finishes import banded, plastic, steel
from sim2real_endo.endoscope.shapes import curve, sweep
from sim2real_endo.endoscope.solids import Finish, Part
from sim2real_endo.endoscope.vectors import look_along

_UP = (0, 0, 1)


def _crumpled(rng: np.random.Generator, length_mm: float, crease_mm: float) -> np.ndarray:
    along = np.linspace(-1, 1, 56)
    girth = np.sqrt(1.001 - along**4) * length_mm * rng.uniform(0.2, 0.4)
    grid = sweep(np.outer(along, [length_mm / 2, 0, 0]), girth, 0.4 * girth, up=_UP, sides=72)
    for sigma, depth_mm in (((7, 7, 0), 0.07 * length_mm), ((5, 1.6, 0), crease_mm)):
        noise = ndimage.gaussian_filter(rng.normal(size=grid.shape), sigma, mode="wrap")
        grid += depth_mm * (np.abs(noise / noise.std()) - 0.8)
    grid[:, -1] = grid[:, 0]
    return grid + np.array([0, 0, 2])


def _gauze(rng: np.random.Generator) -> list[Part]:
    holes = np.tile(np.pad(np.ones((2, 2), np.float32), 1), (90, 1))
    colour = (0.7, 0.64, 0.68) if rng.random() < 0.65 else (0.7, 0.4, 0.42)
    finish = Finish(colour, gloss=0, marking=holes, marking_mm=0.8, ink=(0.45, 0.3, 0.3), soiling=rng.uniform(0.3, 1))
    return [Part(_crumpled(rng, rng.uniform(22, 50), 1.0), finish)]


def _bag(rng: np.random.Generator) -> list[Part]:
    colour = [(0.7, 0.55, 0.55), (0.55, 0.55, 0.7), (0.8, 0.45, 0.4)][rng.integers(3)]
    return [Part(_crumpled(rng, rng.uniform(40, 65), 1.8), Finish(colour, 0.75, 1.5, 900, soiling=0.8))]


def _clips(rng: np.random.Generator) -> list[Part]:
    finish = steel(rng) if rng.random() < 0.6 else plastic(rng)
    bent = curve([[-4.5, 0.6, 0], [1, 0.65, 1], [4.5, 0, 0.5], [1, -0.65, 1], [-4.5, -0.6, 0]], 16)
    spots = [np.array([rng.normal(), 3.6 * clip, 0.5]) for clip in range(rng.integers(1, 5))]
    return [Part(sweep(bent + spot, 0.5, up=_UP, squareness=0.6, sides=8), finish) for spot in spots]


def _wandering(rng: np.random.Generator, length_mm: float) -> np.ndarray:
    """A line whose ends are buried."""
    lifts_mm = [-22, 1, 4, 4, 1, -22]
    return curve(
        np.column_stack([np.linspace(-0.5, 0.5, 6) * length_mm, rng.normal(0, length_mm / 9, 6), lifts_mm]), 60
    )


def _tube(rng: np.random.Generator) -> list[Part]:
    silicone = Finish((0.75, rng.uniform(0.4, 0.6), rng.uniform(0.3, 0.55)), 0.55, 2, 150, soiling=0.7)
    return [
        Part(sweep(_wandering(rng, 130), rng.uniform(1.5, 3.2), up=_UP), banded(silicone, 14, 0.08, (0.2, 0.1, 0.1)))
    ]


def _suture(rng: np.random.Generator) -> list[Part]:
    angle = np.linspace(0, np.pi, 20)
    arc = np.column_stack([8 * np.cos(angle), 8 * np.sin(angle), 1 + 0 * angle])
    thread = Finish([(0.08, 0.04, 0.25), (0.04, 0.12, 0.45), (0.7, 0.7, 0.65)][rng.integers(3)])
    return [
        Part(sweep(arc, np.linspace(0.45, 0.15, 20), up=_UP, sides=8), steel(rng)),
        Part(sweep(_wandering(rng, 70), 0.25, up=_UP, sides=6), thread),
    ]


def scatter_props(
    rng: np.random.Generator, ground_mm: Callable[[np.ndarray], np.ndarray], reach_mm: float
) -> list[Part]:
    """Lay props on the ground, whose height at (..., 2) places `ground_mm` gives."""
    parts = []
    for make, count in ((_gauze, 4), (_bag, 2), (_clips, 12), (_tube, 2), (_suture, 4)):
        for _ in range(count):
            spot = np.append(rng.uniform(-reach_mm, reach_mm, 2), 0)
            place = look_along(spot, np.array(_UP, float), rng.normal(size=3))
            for part in make(rng):
                parts.append(part.moved(place))
                grid = parts[-1].grid_mm
                grid[..., 2] += ndimage.gaussian_filter1d(ground_mm(grid[..., :2].mean(axis=1)), 3)[:, None]
    return parts
