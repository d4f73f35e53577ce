"""Time `render` beside untextured VTK offscreen rendering, and beside rays and PNG files alone.

python Testing/benchmarks/endoscope_speed.py COLON [--frames 1500] [--sizes 256 512 1024] [--memory]

`render` is timed as a whole process. The other two are timed without their start-up, on every tenth of its poses.
Larger frames get proportionally fewer of them, but at least 200.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import vtk
from vtk.util import numpy_support

from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.images import write_image
from sim2real_endo.endoscope.lens import lens_from_dict
from sim2real_endo.endoscope.raycast import RayCaster

NEAR_MM, FAR_MM = 0.1, 650

# A child starts out as large as its parent, so a small process in between takes the measurement.
MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e6)"
)


def run_render(colon, out, frames, size):
    """Frames a second, and peak memory in MB."""
    command = ["-m", "sim2real_endo", "render", colon, "--out", out, "--frames", frames, "--size", size]
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURED, sys.executable, *map(str, command)])
    return frames / (time.perf_counter() - start), float(peak)


def vtk_rate(colon, poses, size, out):
    reader = vtk.vtkXMLPolyDataReader(file_name=str(colon / "surface.vtp"))
    normals = vtk.vtkPolyDataNormals(input_connection=reader.output_port, splitting=False)
    renderer = vtk.vtkRenderer()
    renderer.AddActor(vtk.vtkActor(mapper=vtk.vtkPolyDataMapper(input_connection=normals.output_port)))
    window = vtk.vtkRenderWindow(off_screen_rendering=True, size=(size, size), multi_samples=0)
    window.AddRenderer(renderer)
    window.Render()
    camera, colour, depth = renderer.active_camera, vtk.vtkUnsignedCharArray(), vtk.vtkFloatArray()
    start = time.perf_counter()
    for index, pose in enumerate(poses):
        camera.position, camera.focal_point, camera.view_up = pose[:3, 3], pose[:3, 3] + pose[:3, 2], -pose[:3, 1]
        camera.view_angle, camera.clipping_range = 120, (NEAR_MM, FAR_MM)
        window.Render()
        window.GetPixelData(0, 0, size - 1, size - 1, 0, colour, 0)
        window.GetZbufferData(0, 0, size - 1, size - 1, depth)
        z_mm = NEAR_MM * FAR_MM / (FAR_MM - numpy_support.vtk_to_numpy(depth) * (FAR_MM - NEAR_MM))
        cv2.imwrite(str(out / f"{index}.png"), numpy_support.vtk_to_numpy(colour).reshape(size, size, 3)[::-1])
        cv2.imwrite(str(out / f"{index}d.png"), (z_mm * 100).astype(np.uint16).reshape(size, size)[::-1])
    return len(poses) / (time.perf_counter() - start)


def floor_rate(caster, poses, dataset, out):
    rays = lens_from_dict(json.loads((dataset / "manifest.json").read_text())["camera"]).pixel_rays
    colour = cv2.imread(str(dataset / "rgb" / "000000.png"))

    def frame(index):
        write_image(out / f"{index}d.png", (caster.look(poses[index], rays).distance.clip(0, 650) * 100).astype("u2"))
        write_image(out / f"{index}.png", colour)

    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(frame, range(len(poses))))
    return len(poses) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("colon", type=Path)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 512, 1024])
    parser.add_argument("--memory", action="store_true", help="Instead, peak memory at 1x and 10x the frames.")
    arguments = parser.parse_args()
    if arguments.memory:
        for frames in (arguments.frames, 10 * arguments.frames):
            with tempfile.TemporaryDirectory() as folder:
                rate, peak = run_render(arguments.colon, Path(folder) / "dataset", frames, arguments.sizes[0])
            print(f"{frames:,} frames: {rate:.1f} frames/s, {peak:.0f} MB")
        return
    geometry = load_geometry(arguments.colon)
    caster = RayCaster(geometry.vertices_mm, geometry.triangles)
    print(f"{len(geometry.triangles):,} triangles, {os.cpu_count()} cores, frames a second\n")
    print("| Pixels | Frames | `render` | VTK | Ratio | Rays + PNG | Share of that | Peak MB |\n" + "|---" * 8 + "|")
    for size in arguments.sizes:
        frames = max(int(arguments.frames * (256 / size) ** 2), min(200, arguments.frames))
        with tempfile.TemporaryDirectory() as name:
            folder, dataset = Path(name), Path(name) / "dataset"
            ours, peak = run_render(arguments.colon, dataset, frames, size)
            poses = np.loadtxt(dataset / "poses.txt").reshape(-1, 4, 4)[::10]
            theirs, floor = vtk_rate(arguments.colon, poses, size, folder), floor_rate(caster, poses, dataset, folder)
        figures = f"{ours:.1f} | {theirs:.1f} | {ours / theirs:.1f}x | {floor:.1f} | {ours / floor:.0%} | {peak:.0f}"
        print(f"| {size} | {frames:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
