"""The shapes of instruments. Each points along +z, with its hinge near the origin and its shaft running far back.

A builder draws one model of its kind from `rng`. `opening`, from 0 to 1, moves its parts and never changes their
number or their grids, so a point on an instrument can be followed from frame to frame.
"""

from collections.abc import Callable

import numpy as np

from sim2real_endo.endoscope.finishes import any_shaft, banded, machined, matte, perforated, plastic, steel
from sim2real_endo.endoscope.shapes import curve, hinged, rod, sweep
from sim2real_endo.endoscope.solids import Finish, Part

_SHAFT_MM = 380
_ALONG = np.linspace(0, 1, 12)


def _shaft(rng: np.random.Generator, radius_mm: float, end_mm: float, finish: Finish | None = None) -> Part:
    return Part(rod([-_SHAFT_MM, end_mm - 0.6, end_mm], radius_mm * np.array([1, 1, 0.9])), finish or any_shaft(rng))


def _shaft_and_joint(rng: np.random.Generator, radius_mm: float, metal: Finish) -> list[Part]:
    length_mm = radius_mm * rng.uniform(1.5, 5)
    radii = radius_mm * np.array([0.95, 0.95, 0.9, 0.6]) * rng.uniform(0.88, 1.03)
    joint = rod([-length_mm - 1, -radius_mm, 0.3 * radius_mm, radius_mm], radii, squareness=rng.uniform(0, 0.25))
    return [_shaft(rng, radius_mm, -length_mm), Part(joint, machined(rng, metal, length_mm + radius_mm))]


def _pair(rng: np.random.Generator, jaw: list[np.ndarray], angle: float, upper: Finish, lower: Finish) -> list[Part]:
    """A jaw and its mirror image, of which the lower may be fixed."""
    lower_angle = angle * (rng.random() < 0.6)
    return [
        *(Part(hinged(grid, angle), upper) for grid in jaw),
        *(Part(hinged(grid, lower_angle) * [1, -1, 1], lower) for grid in jaw),
    ]


def _jaw_path(length_mm: float, x_mm: np.ndarray | float, y_mm: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(x_mm, y_mm, length_mm * _ALONG), axis=1)


def _blunt(taper: float) -> np.ndarray:
    """Widths along a jaw that narrows by `taper` and is rounded at the tip."""
    return (1 - taper * _ALONG) * np.sqrt(1.15 - _ALONG**10) / np.sqrt(1.15)


def _grasper(rng: np.random.Generator, opening: float) -> list[Part]:
    """Windowed, curved and tapered, or thick as a vessel sealer's."""
    radius_mm, metal = rng.choice([2.5, 2.5, 2.5, 4, 5]), steel(rng)
    length_mm, style = radius_mm**0.6 * rng.uniform(7, 14), rng.integers(3)
    thickness = radius_mm * 0.45 * _blunt(rng.uniform(0.2, 0.6))
    if style == 0:
        window = radius_mm * 0.62 * np.sin(np.pi * np.clip((_ALONG - 0.15) / 0.85, 0, 1)) ** 0.4
        bar = radius_mm * np.interp(_ALONG, [0, 0.3], [0.7, 0.3])
        jaw = [sweep(_jaw_path(length_mm, x, thickness), bar, thickness, squareness=0.5) for x in (window, -window)]
    else:
        bend = _ALONG**2.5 * length_mm * rng.uniform(0, 0.3) * (style == 1)
        width = radius_mm * 0.85 * _blunt(rng.uniform(0.3, 0.75) if style == 1 else rng.uniform(0, 0.4))
        jaw = [sweep(_jaw_path(length_mm, bend, thickness), width, thickness, squareness=rng.uniform(0.1, 0.7))]
    toothed = banded(metal, rng.uniform(0.8, 1.6), 0.25, (0.12, 0.1, 0.1))
    finishes = [metal, toothed, machined(rng, metal, length_mm), matte(rng), plastic(rng, coloured=0.05)]
    upper = finishes[rng.choice(5, p=[0.3, 0.25, 0.2, 0.17, 0.08])]
    lower = upper if rng.random() < 0.75 else metal
    return _shaft_and_joint(rng, radius_mm, metal) + _pair(rng, jaw, 0.45 * opening**1.5, upper, lower)


def _scissors(rng: np.random.Generator, opening: float) -> list[Part]:
    length_mm, metal = rng.uniform(12, 20), steel(rng)
    height = 1.7 * _blunt(0.65)
    path = _jaw_path(length_mm, _ALONG**2 * rng.uniform(0, 4), 0.6 * height)
    blade = sweep(path, 0.7 * _blunt(0.6), height, squareness=0.4)
    blades = [hinged(blade + np.array([side * 0.3, 0, 0]), 0.4 * opening) * [1, side, 1] for side in (1, -1)]
    return _shaft_and_joint(rng, 2.5, metal) + [Part(grid, metal) for grid in blades]


def _hook(rng: np.random.Generator, opening: float) -> list[Part]:
    cone_mm, reach_mm, curl_mm = rng.uniform(6, 18), rng.uniform(5, 10), rng.uniform(-2.5, 0.5)
    cone = rod([-cone_mm - 1, -0.6 * cone_mm, -1, 0], [2.4, 2.3, 1.1, 0.8])
    bends: list[list[float]] = [
        [0, 0, -1],
        [-0.5, 0, reach_mm / 2],
        [-1.2, 0, reach_mm - 1],
        [0.5, 0, reach_mm],
        [3.3, 0, reach_mm + curl_mm],
    ]
    return [
        _shaft(rng, 2.5, -cone_mm, matte(rng) if rng.random() < 0.6 else None),
        Part(cone, plastic(rng) if rng.random() < 0.5 else matte(rng)),
        Part(sweep(curve(bends, 18), rng.uniform(0.45, 0.75), sides=10), steel(rng)),
    ]


def _clip_applier(rng: np.random.Generator, opening: float) -> list[Part]:
    """A thick shaft with two slim, parallel prongs. As a stapler, its jaws are long and full."""
    radius_mm, metal = rng.uniform(4, 6), steel(rng)
    if rng.random() < 0.3:
        length_mm, thickness = rng.uniform(35, 60), radius_mm * 0.48 * _blunt(0.15)
        jaw = sweep(_jaw_path(length_mm, 0, thickness), radius_mm * 0.9 * _blunt(0.1), thickness, squareness=0.6)
        cartridge = banded(plastic(rng), 5, 0.1) if rng.random() < 0.5 else metal
        jaws = _pair(rng, [jaw], 0.25 * opening, machined(rng, metal, length_mm), cartridge)
    else:
        gap = radius_mm * np.interp(_ALONG, [0, 0.4], [0.35, 0.25 + 0.35 * opening])
        path = _jaw_path(rng.uniform(13, 20), _ALONG**2 * 2.5, gap)
        jaws = _pair(rng, [sweep(path, 1.5 * _blunt(0.2), 0.9 * _blunt(0.2), squareness=0.7)], 0, metal, metal)
    return _shaft_and_joint(rng, radius_mm, metal) + jaws


def _open_tube(z_mm: list[float], radius_mm: list[float], finish: Finish, bevel: float = 0.0) -> list[Part]:
    """A tube that ends at z = 0, cut at a slant, with its dark bore."""
    tube, bore = rod(z_mm, radius_mm), rod([-1, 0.05], 0.8 * radius_mm[-1])
    for grid in (tube[-3:], bore):
        grid[..., 2] += bevel * grid[..., 1]
    return [Part(tube, finish), Part(bore, Finish((0.015, 0.008, 0.008), gloss=0))]


def _suction(rng: np.random.Generator, opening: float) -> list[Part]:
    radius_mm = float(rng.choice([2.5, 2.5, 5]))
    finish = perforated(steel(rng) if rng.random() < 0.75 else matte(rng), int(rng.integers(1, 4)))
    return _open_tube([-_SHAFT_MM, -1, 0], [radius_mm, radius_mm, 0.85 * radius_mm], finish)


def _trocar(rng: np.random.Generator, opening: float) -> list[Part]:
    """A ribbed or smooth sleeve, sometimes with an instrument or its own point coming through."""
    radius_mm, ribbed = rng.uniform(3.8, 7.5), rng.random() < 0.5
    finish = [steel(rng), plastic(rng, coloured=0.2), matte(rng)][rng.choice(3, p=[0.4, 0.35, 0.25])]
    ribs_mm = np.arange(-70.0, -14, 1.5)
    radii = radius_mm + 0.6 * ribbed * (np.arange(len(ribs_mm)) % 2)
    parts = _open_tube(
        [-_SHAFT_MM, *ribs_mm, -10, 0], [radius_mm, *radii, radius_mm, 0.92 * radius_mm], finish, rng.uniform(0, 0.9)
    )
    content, out_mm = rng.random(), rng.uniform(15, 45)
    if content < 0.35:
        parts += [Part(part.grid_mm + np.array([0, 0, out_mm]), part.finish) for part in _hook(rng, opening)]
    elif content < 0.55:
        parts.append(Part(rod([-5, 4, 16], [0.8 * radius_mm, 0.75 * radius_mm, 0.4]), plastic(rng)))
    return parts


def _sheath(rng: np.random.Generator, radius_mm: float) -> Part:
    finish = plastic(rng, coloured=0.35)
    if rng.random() < 0.4:
        finish = banded(finish, rng.uniform(4, 12), rng.uniform(0.1, 0.4), plastic(rng, coloured=1).colour)
    return _shaft(rng, radius_mm, 0, finish)


def _forceps(rng: np.random.Generator, opening: float) -> list[Part]:
    """Two cups on a coil, bare or coated."""
    radius_mm, metal = rng.uniform(0.95, 1.4), steel(rng)
    width = radius_mm * np.interp(_ALONG, [0, 0.3, 0.5, 0.75, 0.9, 1], [0.45, 0.5, 0.9, 1, 0.75, 0.25])
    cup = sweep(_jaw_path(rng.uniform(3.5, 5.5), 0, 0.5 * width), width, 0.55 * width)
    coil = banded(steel(rng), 0.55, 0.3, (0.05, 0.04, 0.04)) if rng.random() < 0.45 else plastic(rng, coloured=0.8)
    return [
        _shaft(rng, radius_mm, -4.5, coil),
        Part(rod([-5, -0.5, 0.6], radius_mm * np.array([1, 0.95, 0.6])), machined(rng, metal, 5)),
        *(Part(hinged(cup, 0.85 * opening) * [1, side, 1], metal) for side in (1, -1)),
    ]


def _snare(rng: np.random.Generator, opening: float) -> list[Part]:
    length_mm, angle = rng.uniform(10, 24) * (0.4 + 0.6 * opening), np.linspace(0.02, 2 * np.pi - 0.02, 48)
    along = (1 - np.cos(angle)) / 2
    across = np.sin(angle) * along**0.45 * length_mm * rng.uniform(0.25, 0.42)
    loop = np.stack([across, along**2 * length_mm * rng.uniform(-0.2, 0.2), along * length_mm - 0.5], axis=1)
    wire = banded(steel(rng), 0.5, 0.3, (0.1, 0.1, 0.1))
    return [_sheath(rng, rng.uniform(1.0, 1.3)), Part(sweep(loop, rng.uniform(0.17, 0.27), sides=8), wire)]


def _needle(rng: np.random.Generator, opening: float) -> list[Part]:
    radius_mm, metal, out_mm = rng.uniform(1.0, 1.25), steel(rng), 1.5 + 4.5 * opening
    return [
        _sheath(rng, radius_mm),
        Part(rod([-1, 1.2, 1.8], radius_mm * np.array([0.8, 0.8, 0.45])), metal),
        Part(rod([0, out_mm, out_mm + 1.5], [0.32, 0.32, 0.04]), metal),
    ]


BUILDERS: dict[str, Callable[[np.random.Generator, float], list[Part]]] = {
    "forceps": _forceps,
    "snare": _snare,
    "needle": _needle,
    "grasper": _grasper,
    "hook": _hook,
    "scissors": _scissors,
    "clip-applier": _clip_applier,
    "suction": _suction,
    "trocar": _trocar,
}
