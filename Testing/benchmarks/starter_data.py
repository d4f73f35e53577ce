"""The simulated frames that the starter models learn from. Every dataset has a scope of its own."""

from pathlib import Path

from steps import done, phantom_colon

from sim2real_endo import RenderOptions, SegmentOptions

SIZE = 224
PHANTOM_SEEDS = (1, 2, 3, 4)
HELD_OUT_PHANTOM_SEED = 5
# Seeds apart from those that users and the comparison tables start with.
_FIRST_SEED = 9000

# Lens, degrees across, border, and the height's share of the width (None: the lens's own).
_COLONOSCOPES = (
    ("pinhole", 90, "none", 1),
    ("c3vd", None, "octagon", None),
    ("pinhole", 120, "none", 1),
    ("fisheye", 140, "octagon", 0.86),
    ("pinhole", 105, "octagon", 0.8),
    ("fisheye", 120, "none", 1),
    ("pinhole", 140, "none", 1),
    ("c3vd", None, "none", None),
    ("fisheye", 155, "round", 1),
    ("pinhole", 130, "octagon", 0.9),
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
    """Datasets to train on, half from `ct` or all from phantoms; and those of another phantom to validate on."""
    scanned = done(SegmentOptions(input=ct, out=folder / "scan")) if ct else None

    def render(number: int, colon: Path, frames: int) -> Path:
        lens, degrees, border, aspect = _COLONOSCOPES[number // 2 % len(_COLONOSCOPES)]
        options = RenderOptions(
            colon=colon,
            out=folder / f"colon-{number}",
            path="scattered",
            frames=frames,
            seed=_FIRST_SEED + number,
            size=SIZE,
            height=aspect and round(SIZE * aspect),
            lens=lens,
            field_of_view=degrees,
            border=border,
            polyps=(0, 40, 90)[number % 3],
            **_WALLS[number % len(_WALLS)],
        )
        return done(options)

    def colon(number: int) -> Path:
        return scanned if scanned and number % 2 == 0 else _phantom(folder, number // 2)

    held_out = phantom_colon(folder, HELD_OUT_PHANTOM_SEED)
    return [render(number, colon(number), 240) for number in range(20)], [render(n, held_out, 32) for n in (22, 25)]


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
