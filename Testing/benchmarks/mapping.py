"""Accuracy of coverage, fusion and tracking.

python Testing/benchmarks/mapping.py [coverage] [fusion] [drift] [--colon COLON ...] [--model MODEL] [--clips N]

Without --colon it makes a phantom. Fusion and tracking are compared with Open3D if that is installed. For `drift`,
give colons that the depth model was not trained on.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import sim2real_endo as engine
from engine.mapping.clips import distances_mm, drift_mm
from engine.mapping.tubes import RADIUS, flight, tube
from sim2real_endo.colon.mesh_files import read_mesh
from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.border import picture_area
from sim2real_endo.endoscope.calibration import lens_for
from sim2real_endo.endoscope.paths import plan_flight
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.clip import Clip
from sim2real_endo.mapping.reconstruction import find_tracks
from sim2real_endo.mapping.results import read_reconstruction
from sim2real_endo.mapping.visibility import Sight, seen_triangles
from sim2real_endo.mapping.wall import build_wall
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.progress import SILENT

WITHDRAWAL_MM, WITHDRAWAL_FRAMES = 100, 100
FIRST_SEED = 1000

if importlib.util.find_spec("open3d"):
    from baselines import open3d_reconstruct as open3d
else:
    open3d = None


def frames_of(clip, indices):
    """Open3D gets the same rectified frames. Also their camera matrix, and the first one's distance to the wall."""
    views = list(clip.map(lambda view: view, indices))
    return [(view.rgb, view.depth) for view in views], views[0].camera.matrix, views[0].median_distance


def coverage(_colons, _arguments, _scratch):
    lens, folded = lens_for(SimulationOptions()), tube(120, folds=(40, 80), step=0.25)
    wall, caster = build_wall(folded.vertices_mm, folded.triangles), RayCaster(folded.vertices_mm, folded.triangles)
    seen = seen_triangles(wall, caster, flight(-30, 120, 1500), Sight(lens, 100, 90, picture_area(lens, "round")))
    back, shadow = np.pi * (RADIUS**2 - 12**2), 2 * np.pi * RADIUS * 8 / np.tan(np.radians(60))
    exact = 100 * (1 - 2 * (back + shadow) / (2 * np.pi * (RADIUS * 116 + 12 * 4) + 4 * back))
    print(
        f"Tube with two folds: {np.average(100 * seen, weights=wall.areas_mm2):.2f} % seen; closed form {exact:.2f} %"
    )


def report_surface(label, points, colon):
    errors = distances_mm(points, colon, 20_000)
    mean, most, within = errors.mean(), np.percentile(errors, 95), np.mean(errors < 0.3)
    print(f"{label}: mean {mean:.3f} mm, 95th percentile {most:.3f} mm, {within:.1%} within 0.3 mm")


def fusion(colons, arguments, scratch):
    for name, folder in colons.items():
        dataset, out, colon = scratch / f"{name}-flight", scratch / f"{name}-fused", load_geometry(folder)
        engine.run(engine.RenderOptions(colon=folder, out=dataset, seed=FIRST_SEED, frames=arguments.frames))
        options = engine.ReconstructOptions(input=dataset, out=out)
        engine.run(options)
        (piece,) = read_reconstruction(out)["pieces"]
        label = f"{name}, {arguments.frames:,} frames, {piece['voxel']:.2f} mm voxels"
        report_surface(label, read_mesh(out / piece["surface"]).vertices_mm, colon)
        if open3d:
            clip = Clip(options, SILENT)
            (track,) = find_tracks(clip, SILENT)
            frames, matrix, _ = frames_of(clip, chosen := list(track.keyframes))
            mesh = open3d.fuse(frames, clip.poses[chosen], matrix, piece["voxel"], 4 * track.median_distance)
            report_surface("  the same with Open3D", mesh.vertex.positions.numpy(), colon)


def withdrawals(colons, count, scratch):
    """Stretches spread evenly along each colon, none across a gap, each with its own look and wobble."""
    seed = FIRST_SEED
    for name, folder in colons.items():
        ends = np.cumsum([0, *(line.length_mm for line in load_geometry(folder).centerlines)])
        spans = zip(ends[:-1] + 5, ends[1:] - WITHDRAWAL_MM - 5, strict=True)
        starts = np.concatenate([np.arange(first, last) for first, last in spans])
        for start in starts[((np.arange(count) + 0.5) * len(starts) / count).astype(int)]:
            seed, stretch, clip = seed + 1, (start, start + WITHDRAWAL_MM), scratch / f"{name}-{start:.0f}"
            colon = load_geometry(folder)
            options = SimulationOptions(seed=seed, stretch_mm=stretch, frames=2 * WITHDRAWAL_FRAMES)
            poses = plan_flight(colon, RayCaster(colon.vertices_mm, colon.triangles), options).poses
            np.savetxt(path := clip.with_suffix(".txt"), poses[WITHDRAWAL_FRAMES:].reshape(-1, 16))
            engine.run(engine.RenderOptions(colon=folder, out=clip, seed=seed, path_file=path))
            yield f"{name} at {start:.0f} mm", clip


def followed(options, truth):
    """The drift at the last frame as a percentage of the withdrawal; infinite unless it is one piece, end to end."""
    try:
        engine.run(options)
    except UserError:
        return np.inf
    piece = read_reconstruction(options.out)["pieces"][0]
    if (piece["frames"][0], piece["frames"][-1]) != (0, len(truth) - 1):
        return np.inf
    poses = np.loadtxt(options.out / piece["track"]).reshape(-1, 4, 4)
    return 100 * drift_mm(poses, truth[piece["frames"]])[-1] / WITHDRAWAL_MM


def drift(colons, arguments, scratch):
    rows = []
    for label, clip in withdrawals(colons, arguments.clips, scratch):
        truth, depth = open_frames(clip).poses, Path(f"{clip}-depth")
        engine.run(engine.PredictOptions(model=arguments.model, input=clip, out=depth))
        row = {}
        for kind, source in (("true depth", clip), ("predicted depth", depth)):
            options = engine.ReconstructOptions(input=source, estimate_poses=True, out=Path(f"{source}-surface"))
            row[kind] = followed(options, truth)
            if open3d:
                poses = open3d.track(*frames_of(Clip(options, SILENT), range(len(truth))))
                row[f"Open3D, {kind}"] = 100 * drift_mm(poses, truth)[-1] / WITHDRAWAL_MM
        rows.append(row)
        print(f"{label}: " + "; ".join(f"{kind} {percent:.1f} %" for kind, percent in row.items()), flush=True)
    for kind in rows[0]:
        percents = np.array([row[kind] for row in rows])
        print(
            f"{kind}: median drift {np.median(percents):.1f} %, worst {percents.max():.1f} %, "
            f"under 5 % in {np.sum(percents < 5)} of {len(rows)}, broken in {np.isinf(percents).sum()}"
        )


def main():
    parts = {"coverage": coverage, "fusion": fusion, "drift": drift}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--colon", type=Path, nargs="+", default=[])
    parser.add_argument("--model", default="starter-depth")
    parser.add_argument("--clips", type=int, default=6, help="withdrawals in each colon")
    parser.add_argument("--frames", type=int, default=1500, help="of the flight that is fused")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, colons = Path(folder), {colon.name: colon for colon in arguments.colon}
        if not colons:
            scan = engine.run(engine.PhantomOptions(out=scratch / "scan", seed=FIRST_SEED))["ct"]
            colons = {"phantom": Path(engine.run(engine.SegmentOptions(input=scan, out=scratch / "phantom"))["out"])}
        for part in arguments.parts:
            parts[part](colons, arguments, scratch)


if __name__ == "__main__":
    main()
