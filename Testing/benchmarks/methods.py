"""Self-supervised depth, `calibrate`, `fit`, smoothing and false-alarm suppression, against the simulator's truth.

python Testing/benchmarks/methods.py COLON OTHER_COLON --out DIR [--depth MODEL] [--instruments MODEL] [--only TABLE]

OTHER_COLON must be 1,200 mm long, and new to the depth model. Finished steps are kept in --out.
"""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from steps import done, main, result_of

from sim2real_endo import CalibrateOptions, FitOptions, RenderOptions, TrainOptions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.endoscope.look_file import SETTINGS, FittedLook
from sim2real_endo.evaluation.depth_scores import score_depth
from sim2real_endo.evaluation.mask_scores import score_mask
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.refine import refined
from sim2real_endo.options.refine import RefineOptions
from sim2real_endo.spreadsheet import write_csv

RAW = RefineOptions(smooth=False, suppress_false_alarms=False)
LOOKS = {"pale": (0.8, 0.95, -0.9, 2.1, 0.5, 0.06, 0.1), "dark red": (0.55, 0.7, -2.3, 1.5, 3.0, 0.0, 0.7)}


def row(*cells):
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def mean(scores, name):
    return float(np.mean([one[name] for one in scores if name in one] or [np.nan]))


def flight(given, name, colon, start_mm, length_mm, frames, **settings):
    stretch = (start_mm, start_mm + length_mm)
    return done(RenderOptions(colon=colon, out=given.out / name, frames=frames, stretch_mm=stretch, **settings))


class Remembered:
    """A model that runs once on some frames, however they are then refined."""

    def __init__(self, model, dataset):
        self.model, self.task, self.frames = model, model.task, open_frames(dataset)
        self._outputs = list(model.stream(self.frames, labels=True))

    def stream(self, frames, indices, labels):
        return (self._outputs[index] for index in indices)

    def results(self, options=RAW):
        outputs = refined(self, self.frames, options)
        return [(frame, self.model.at_full_size(frame.rgb, frame.lens, output)) for frame, output in outputs]


def depth_scores(results):
    return [score_depth(depth, frame.depth, ["median-scaled", "unscaled"], 200) for frame, depth in results]


def self_supervised(given):
    video = flight(given, "video", given.colon, 100, 400, 800, size=96, seed=11, frames_per_look=40)
    test = done(RenderOptions(colon=given.other, out=given.out / "test", frames=60, size=96, seed=12))
    shared = {"task": "depth", "sim": video, "encoder": "small", "size": 64, "steps": 500, "batch_size": 4}
    runs = {
        "Self-supervised, published losses": {"method": "self-supervised", "preset": "paper", "learning_rate": 1e-3},
        "Self-supervised": {"method": "self-supervised", "preset": "quick"},
        "Supervised": {"preset": "quick"},
    }
    scores = {"The same depth everywhere": depth_scores((one, one.depth * 0 + 1) for one in open_frames(test).stream())}
    for number, (name, settings) in enumerate(runs.items()):
        run = done(TrainOptions(out=given.out / f"run-{number}", **shared, **settings))
        scores[name] = depth_scores(Remembered(load_model(run), test).results())
    row("", "abs_rel", "rmse_log", "a1")
    for name, own in scores.items():
        row(name, *(mean(own, f"{metric} median-scaled") for metric in ("abs_rel", "rmse_log", "a1")))


def calibration(given):
    rows, random = [], np.random.default_rng(0)
    for seed, lens in enumerate(({"lens": "c3vd"}, {"field_of_view": 90}, {"lens": "fisheye"}), start=20):
        known, new = (
            flight(given, f"scope-{seed}-{count}", given.other, start, 500, count, size=128, seed=seed, **lens)
            for start, count in ((50, 10), (700, 30))
        )
        table = []
        for frame in open_frames(known).stream():
            y, x = random.permutation(np.argwhere(frame.depth > 0))[0].tolist()
            table.append([frame.index, x, y, float(frame.depth[y, x])])
        write_csv(points := known.with_suffix(".csv"), ("frame", "x", "y", "depth_mm"), table)
        out = given.out / f"calibrated-{seed}"
        result = result_of(CalibrateOptions(model=given.depth, input=known, distances=points, out=out))
        raw = Remembered(load_model(given.depth), new).results()
        errors = [depth_scores((one, depth * scale) for one, depth in raw) for scale in (1, result["scale"])]
        rows.append((lens, result["held_out_error"], *(mean(own, "abs_rel unscaled") for own in errors)))
    row("Scope", "Held-out error", "New stretch, uncalibrated", "New stretch, calibrated")
    for cells in rows:
        row(*cells)


def fit(given):
    border = np.array([[0.2, 0], [0.8, 0], [1, 0.3], [1, 0.7], [0.8, 1], [0.2, 1], [0, 0.7], [0, 0.3]])
    rows = []
    for number, (name, values) in enumerate(LOOKS.items()):
        lens, path = Lens("fisheye", 160, 128, 70, 70, 79.5, 63.5), given.out / f"look-{number}.json"
        FittedLook("colon", lens, border, dict(zip(SETTINGS, values, strict=True))).write(path)
        views = {"path": "scattered", "frames": 100, "size": 160, "seed": 30 + number}
        frames = done(RenderOptions(colon=given.other, out=given.out / f"frames-{number}", look=path, **views))
        found = result_of(FitOptions(input=frames, colon=given.colon, out=given.out / f"fitted-{number}"))
        cells = [f"{found['settings'][one]:.2f} ± {found['uncertainty'][one]:.2f}" for one in SETTINGS]
        rows += [(f"{name}: true", *map(str, values)), ("fitted", *cells)]
    for cells in (("", *SETTINGS), *rows):
        row(*cells)


def flicker(results, lens):
    """How much the error in log depth at one point of the wall changes from a frame to the next."""
    errors = [np.log(np.where(one.depth * depth > 0, depth / one.depth.clip(1e-3), np.nan)) for one, depth in results]
    changes = []
    for (frame, _), (later, _) in pairwise(results):
        step = np.linalg.inv(later.pose) @ frame.pose
        pixels = lens.project(lens.pixel_rays * frame.depth[..., None] @ step[:3, :3].T + step[:3, 3])
        pixels = np.nan_to_num(pixels, nan=-9).astype(np.float32)
        there = cv2.remap(errors[later.index], pixels, None, cv2.INTER_LINEAR, borderValue=np.nan)
        changes.append(np.nanmean(np.abs(there - errors[frame.index])))
    return float(np.mean(changes))


def refinement(given):
    depth, instruments = load_model(given.depth), load_model(given.instruments)
    clips = [
        Remembered(depth, flight(given, f"clip-{mm}", given.other, 200 * mm, mm, 24, size=160, seed=40 + mm))
        for mm in (2, 3, 5)
    ]

    def surgery(seed, **settings):
        out = given.out / f"surgery-{seed}"
        return Remembered(
            instruments, done(RenderOptions(scene="laparoscopy", out=out, size=160, seed=seed, **settings))
        )

    videos = [surgery(seed, path="flight", frames=24) for seed in range(50, 55)]
    stills = [surgery(seed, frames=60) for seed in range(60, 63)]
    row("", "abs_rel", "Flicker", "Dice, video", "Dice, stills", "False alarms, stills")
    for name, options in (("Raw", RAW), ("Smoothed", replace(RAW, smooth=True)), ("Default", RefineOptions())):
        depths = [clip.results(options) for clip in clips]
        moving, still = (
            [score_mask(mask, frame.mask) for one in group for frame, mask in one.results(options)]
            for group in (videos, stills)
        )
        flickers = [flicker(own, lens_from_dict(clip.frames.camera)) for own, clip in zip(depths, clips, strict=True)]
        error = mean([score for own in depths for score in depth_scores(own)], "abs_rel median-scaled")
        scores = error, np.mean(flickers), mean(moving, "dice"), mean(still, "dice"), mean(still, "false alarm")
        row(name, *(f"{score:.4f}" for score in scores))


def measure():
    tables = {table.__name__: table for table in (self_supervised, calibration, fit, refinement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("colon", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--depth", default="starter-depth")
    parser.add_argument("--instruments", default="starter-instruments")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for name in given.only:
        tables[name](given)


if __name__ == "__main__":
    main(measure)
