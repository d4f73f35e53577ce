"""Score `segment` on seeded phantoms. Seeds from 1000 are kept for this table; develop on lower ones.

python Testing/benchmarks/colon_accuracy.py [--first 1000] [--count 20]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from sim2real_endo.colon.command import segment
from sim2real_endo.colon.curves import resample
from sim2real_endo.colon.mesh_files import read_mesh
from sim2real_endo.colon.phantom.command import write_phantom
from sim2real_endo.markups import read_curves
from sim2real_endo.options.phantom import PhantomOptions
from sim2real_endo.options.segment import SegmentOptions

COLUMNS = ("dice", "surface mm", "line mm", "line max mm", "6 mm polyp mm", "pieces right")


def make_scan(seed, folder):
    """A phantom with drawn settings, saved with its axes swapped and flipped."""
    rng = np.random.default_rng([seed, 1])
    options = PhantomOptions(
        out=folder / "phantom",
        seed=seed,
        slice_mm=(1.0, 1.25, 1.0, 2.0, 1.0, 2.5)[seed % 6],
        pixel_mm=round(rng.uniform(0.7, 0.95), 2),
        noise_hu=(10, 25, 40, 50, 60)[seed % 5],
        position=str(rng.choice(["supine", "prone"])),
        tagged_fluid=bool(rng.random() < 0.75),
        collapses=int(rng.choice([0, 0, 1, 2])),
    )
    ct = sitk.ReadImage(write_phantom(options)["ct"])
    ct = sitk.Flip(sitk.PermuteAxes(ct, rng.permutation(3).tolist()), (rng.random(3) < 0.5).tolist())
    path = folder / f"scan.{rng.choice(['nrrd', 'nii', 'mha'])}"
    sitk.WriteImage(ct, path)
    return options, path


def dice(found_path, true_path):
    true = sitk.ReadImage(true_path)
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(sitk.Resample(sitk.ReadImage(found_path), true, interpolator=sitk.sitkNearestNeighbor), true)
    return overlap.GetDiceCoefficient()


def distances_to(surface, points):
    measure = vtkImplicitPolyDataDistance(input=surface.to_vtk())
    return np.abs([measure.EvaluateFunction(point) for point in np.asarray(points, float)])


def score(found, phantom):
    truth = phantom / "truth"
    ours, true = read_mesh(found / "surface.vtp"), read_mesh(truth / "surface.vtp")
    apex = json.loads((phantom / "truth.json").read_text())["polyps"][0]["apex_mm"]
    to_ours = distances_to(ours, [apex, *true.vertices_mm[::41]])
    surface_mm = (to_ours[1:].mean() + distances_to(true, ours.vertices_mm[::41]).mean()) / 2
    curves = [read_curves(folder / "centerline.mrk.json") for folder in (found, truth)]
    lines = [np.concatenate([resample(curve, 0.2) for curve in pieces]) for pieces in curves]
    line_mm = np.concatenate([KDTree(one).query(other)[0] for one, other in (lines, lines[::-1])])
    in_order = len(curves[0]) == len(curves[1]) and all(
        np.linalg.norm(one[[0, -1]] - other[[0, -1]], axis=1).max() < 20 for one, other in zip(*curves, strict=True)
    )
    overlap = dice(found / "lumen.seg.nrrd", truth / "lumen.seg.nrrd")
    return overlap, surface_mm, line_mm.mean(), line_mm.max(), to_ours[0], float(in_order)


def show(label, values):
    print(
        f"{label:46}" + "".join(f"{value:15.{4 if place == 0 else 2}f}" for place, value in enumerate(values)),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    print(f"{'seed, slice mm, noise HU':46}" + "".join(f"{name:>15}" for name in COLUMNS))
    rows, thin = [], []
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as name:
            options, scan = make_scan(seed, Path(name))
            segment(SegmentOptions(input=scan, out=Path(name, "colon")))
            rows.append(score(Path(name, "colon"), options.out))
        thin.append(options.slice_mm == 1)
        kind = f"{options.position}, {'tagged' if options.tagged_fluid else 'dry'}, {options.collapses} gaps"
        show(f"{seed}, {options.slice_mm}, {options.noise_hu:.0f}, {kind}", rows[-1])
    for label, table in (("all", np.array(rows)), ("1 mm slices", np.array(rows)[thin])):
        if len(table):
            show(f"mean, {label}", table.mean(axis=0))
            show(f"worst, {label}", [table[:, 0].min(), *table[:, 1:5].max(axis=0), table[:, 5].min()])


if __name__ == "__main__":
    main()
