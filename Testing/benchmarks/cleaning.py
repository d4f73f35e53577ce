"""What finding the lens and erasing text wrongly remove from real frames, and how much planted text they leave.

SIM2REAL_ENDO_DATA=DATA python Testing/benchmarks/cleaning.py
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).parents[1]))

from engine.datasets.screens import LINES
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.frames import FrameOptions


def cleaning(folder, trials=60):
    data = Path(os.environ["SIM2REAL_ENDO_DATA"])
    print(
        "| Set with no text | Frames | Painted over in part | Labelled instrument outside the lens |\n|---|---|---|---|"
    )
    scenes = []
    for name in ("colonoscopy/cvc_clinicdb", "instruments/endovis15", "instruments/robustmis"):
        frames, painted, lost, labelled = open_frames(data / name), 0, 0, 0
        plain = open_frames(data / name, FrameOptions(erase_text=False))
        for frame, before in zip(frames.stream(labels=False), plain.stream(), strict=True):
            painted += not np.array_equal(frame.rgb, before.rgb)
            if before.mask is not None:
                lost, labelled = lost + (before.mask & ~frame.lens.mask).sum(), labelled + before.mask.sum()
            scenes.append(before.rgb[40:250, 70:250])
        print(f"| {name} | {len(frames)} | {painted} | {f'{lost / labelled:.2%}' if labelled else ''} |")
    rng, left = np.random.default_rng(11), {"a single image": [], "one of six frames": []}
    for trial in range(trials):
        ink = planted_text(rng, [(720, 576), (1280, 720), (1920, 1080)][trial % 3], 1 + trial % 4)
        colour = [(255, 255, 255), (235, 235, 235), (80, 255, 80), (255, 255, 0)][rng.integers(4)]
        for number in range(6):
            screen = Image.fromarray(scenes[rng.integers(len(scenes))]).resize(ink.size)
            screen.paste(colour, mask=ink)
            screen.save(folder / f"{number}.bmp")
        for shares, source in zip(left.values(), (folder / "5.bmp", folder), strict=True):
            same = open_frames(source).read(-1).rgb == np.asarray(screen)
            shares.append(same[np.asarray(ink) > 150].all(axis=1).mean())
    print("\n| Text planted on the picture of | Trials | With over 5 % of it left |\n|---|---|---|")
    for name, shares in left.items():
        print(f"| {name} | {trials} | {np.sum(np.array(shares) > 0.05)} |")


def planted_text(rng, size, line_count):
    import matplotlib

    fonts = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuS*[sfod].ttf"))
    ink, height = Image.new("L", size), int(size[1] * rng.uniform(0.018, 0.05))
    left, top = rng.integers(10, size[0] // 3), rng.integers(10, size[1] * 2 // 3)
    font = ImageFont.truetype(rng.choice(fonts), height)
    ImageDraw.Draw(ink).multiline_text(
        (left, top), "\n".join(rng.permutation(LINES)[:line_count]), 255, font, spacing=height // 3
    )
    return ink


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cleaning(Path(scratch))
