"""How far large frames are from those with a ray and shading for every pixel.

python Testing/benchmarks/endoscope_large_frames.py COLON
"""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from sim2real_endo.colon.store import load_geometry
from sim2real_endo.endoscope import lattice
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.options.render import SimulationOptions


def compare(simulator):
    with patch.object(lattice, "USUAL_PX", 10_000):
        every_pixel = simulator.with_options(simulator.options)
    errors_mm, decibels, wrong = [], [], 0
    for index in range(simulator.options.frames):
        view, exact = simulator.frame(index), every_pixel.frame(index)
        errors_mm.append(np.abs(view.depth_mm - exact.depth_mm)[simulator.area])
        decibels.append(cv2.PSNR(view.rgb[simulator.area], exact.rgb[simulator.area]))
        wrong += np.count_nonzero(view.polyp_mask != exact.polyp_mask) + np.count_nonzero(view.mask != exact.mask)
    errors_mm = np.concatenate(errors_mm)
    depth = f"{errors_mm.mean():.4f} | {errors_mm.max():.3f} | {1e6 * np.mean(errors_mm > 0.01):.1f}"
    print(f"| {simulator.options.scene}, {simulator.lens.width} | {depth} | {wrong} | {np.median(decibels):.0f} dB |")


options = SimulationOptions(scene="colon-tools", path="scattered", polyps=80, frames=20, seed=1000)
colonoscope = Simulator(load_geometry(Path(sys.argv[1])), options)
print("| Scene, pixels | Depth: mean, mm | Worst, mm | Over 0.01 mm, in a million | Wrong mask pixels | Colour: PSNR |")
print("|---" * 6 + "|")
for size in (512, 1024):
    compare(colonoscope.with_options(replace(options, size=size)))
compare(Simulator(None, replace(options, scene="laparoscopy", polyps=0, size=1024)))
