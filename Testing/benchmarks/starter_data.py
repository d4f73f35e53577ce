"""The simulated frames that the starter models learn from. Every dataset has a scope of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from steps import done, phantom_colon

from sim2real_endo import RenderOptions, SegmentOptions
from sim2real_endo.colon.mesh_files import read_mesh, write_mesh

SIZE = 224
PHANTOM_SEEDS = (1, 2, 3, 4)
_MORE_PHANTOM_SEEDS = (6, 7, 8)
HELD_OUT_PHANTOM_SEED = 5
# Seeds apart from those that users and the comparison tables start with.
_FIRST_SEED = 9000

_COLON_DATASETS, _FRAMES_IN_EACH, _BENT_COPIES = 60, 200, 6

# Lens, degrees across, border, and the height's share of the width (None: the lens's own). As in the world, a
# border means a wide lens, but for `render`'s default; undistorted video and other simulators' frames have none.
_COLONOSCOPES = (
    ("c3vd", None, "octagon", None),
    ("pinhole", 120, "octagon", 1),
    ("pinhole", 90, "none", 1),
    ("fisheye", 140, "octagon", 0.86),
    ("c3vd", None, "octagon", None),
    ("pinhole", 80, "none", 0.8),
    ("pinhole", 120, "none", 1),
    ("fisheye", 150, "round", 1),
    ("pinhole", 120, "octagon", 1),
    ("c3vd", None, "octagon", None),
    ("pinhole", 95, "none", 1),
    ("fisheye", 125, "octagon", 0.92),
    ("pinhole", 100, "none", 0.75),
)
# Walls from as drawn to bare, like silicone and other simulators' are.
_WALLS = (
    {},
    {"vessels": 0.4, "residue": 0.2, "relief": 0.3, "wetness": 0.5},
    {"vessels": 1.6, "relief": 1.3, "exposure": -0.5},
    {"residue": 0, "relief": 0.1, "exposure": -1},
    {"residue": 1.5, "wetness": 1.5, "motion_blur": 2},
    {"vessels": 0.1, "residue": 0, "relief": 0.5, "wetness": 0.3, "exposure": -0.5},
    {},
)


def colon_views(folder: Path, ct: Path | None) -> tuple[list[Path], list[Path]]:
    """Datasets to train on, two thirds from `ct` or all from phantoms; and those of another phantom to validate on."""
    scanned = done(SegmentOptions(input=ct, out=folder / "scan")) if ct else None

    def render(number: int, colon: Path, frames: int) -> Path:
        lens, degrees, border, aspect = _COLONOSCOPES[number % len(_COLONOSCOPES)]
        # A flight keeps to the lumen. Its frames are too far apart for their motion to be true.
        flight = {"path": "flight", "frames_per_look": 1, "wobble": 1.3, "motion_blur": 0.1}
        options = RenderOptions(
            colon=colon,
            out=folder / f"colon-{number}",
            frames=frames,
            seed=_FIRST_SEED + number,
            size=SIZE,
            height=aspect and round(SIZE * aspect),
            lens=lens,
            field_of_view=degrees,
            border=border,
            polyps=(0, 0, 40, 0, 90)[number % 5],
            **_WALLS[number % len(_WALLS)] | (flight if number % 4 == 3 else {"path": "scattered"}),
        )
        return done(options)

    def colon(number: int) -> Path:
        if scanned and number % 3:
            copy = number // 3 % (_BENT_COPIES + 1)
            return _bent(scanned, copy) if copy else scanned
        seeds = PHANTOM_SEEDS + _MORE_PHANTOM_SEEDS
        return phantom_colon(folder, seeds[number // 3 % len(seeds)])

    held_out = phantom_colon(folder, HELD_OUT_PHANTOM_SEED)
    training = [render(number, colon(number), _FRAMES_IN_EACH) for number in range(_COLON_DATASETS)]
    return training, [render(number, held_out, 32) for number in (65, 66)]


def _bent(colon: Path, seed: int) -> Path:
    """The same folds in another body: stretched, and bent by waves too gentle to make the wall cross itself."""
    mesh = colon.with_name(f"{colon.name}-bent-{seed}.vtp")
    if not mesh.exists():
        surface, rng = read_mesh(colon / "surface.vtp"), np.random.default_rng(seed)
        points_mm = surface.vertices_mm.copy()
        for wavelength_mm in (200, 140, 100, 70, 50, 35):
            along, toward = (axis / np.linalg.norm(axis) for axis in rng.normal(size=(2, 3)))
            per_mm = 2 * np.pi / wavelength_mm
            points_mm += np.outer(np.sin(points_mm @ along * per_mm + rng.uniform(0, 7)), toward) * (0.3 / per_mm)
        write_mesh(replace(surface, vertices_mm=points_mm * rng.uniform(0.85, 1.35, 3)), mesh)
    return done(SegmentOptions(input=mesh, out=mesh.with_suffix("")))


def instrument_views(folder: Path) -> tuple[list[Path], list[Path]]:
    """To train and to validate on. Each has its own abdomen, but one in seven is a colon with its instruments."""

    def render(number: int, frames: int) -> Path:
        scene = {
            "scene": "laparoscopy",
            "field_of_view": (75, 55, 90, 65)[number % 4],
            "residue": (1, 1.6, 0.6)[number % 3],
            "exposure": (0, -0.6, 0, 0.3, -1)[number % 5],
        }
        if number % 7 == 6:
            scene = {"scene": "colon-tools", "colon": _phantom(folder, number // 7), "lens": "fisheye", "polyps": 60}
        out, seed = folder / f"instruments-{number}", _FIRST_SEED + number
        return done(RenderOptions(out=out, frames=frames, seed=seed, size=SIZE, empty_share=0.2, **scene))

    return [render(number, 150) for number in range(16)], [render(number, 32) for number in (21, 22)]


def _phantom(folder: Path, turn: int) -> Path:
    return phantom_colon(folder, PHANTOM_SEEDS[turn % len(PHANTOM_SEEDS)])
