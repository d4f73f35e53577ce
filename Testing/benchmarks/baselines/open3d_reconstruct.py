"""Open3D's tensor pipeline on a pinhole dataset, with our frame size, keyframes and voxels. It draws no preview.

python open3d_reconstruct.py DATASET OUT [--track]

It tracks frame to frame by depth alone, with no adjustment. Under a moving light, its colour term drifts far more.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from open3d.core import Device, Tensor, float32
from open3d.t.geometry import Image, RGBDImage, VoxelBlockGrid
from open3d.t.io import read_image, write_triangle_mesh
from open3d.t.pipelines import odometry

SIDE_PX = 320


def fuse(frames, poses, matrix, voxel, reach):
    """`frames` are pairs of uint8 RGB and float32 depth."""
    grid = VoxelBlockGrid(("tsdf", "weight", "color"), (float32,) * 3, (1, 1, 3), voxel, 4, 100_000, Device("CPU:0"))
    for (rgb, depth), pose in zip(frames, poses, strict=True):
        depth, colour = Image(Tensor(depth)), Image(Tensor(rgb / np.float32(255)))
        camera = Tensor(matrix), Tensor(np.linalg.inv(pose)), 1.0, reach, 2.0
        grid.integrate(grid.compute_unique_block_coordinates(depth, *camera), depth, colour, *camera)
    return grid.extract_triangle_mesh(0.5)


def track(frames, matrix, usual_distance):
    poses, before, step = [np.eye(4)], None, np.eye(4)
    for rgb, depth in frames:
        # Its defaults suit rooms, so the wall is put about a metre away.
        frame = RGBDImage(Image(Tensor(rgb)), Image(Tensor(depth / np.float32(usual_distance))))
        if before is not None:
            with suppress(RuntimeError):  # Nothing overlapped; carry on at the same speed.
                start, method = (Tensor(matrix), Tensor(step)), odometry.Method.PointToPlane
                found = odometry.rgbd_odometry_multi_scale(frame, before, *start, 1, 6, method=method)
                step = found.transformation.numpy()
            poses.append(poses[-1] @ step)
        before = frame
    poses = np.array(poses)
    poses[:, :3, 3] *= usual_distance
    return poses


def keyframes(poses, usual_distance):
    chosen = [0]
    for index, pose in enumerate(poses):
        change = np.linalg.inv(poses[chosen[-1]]) @ pose
        turn = np.arccos(np.clip((np.trace(change) - 2) / 2, -1, 1))
        if np.linalg.norm(change[:3, 3]) / usual_distance + 0.3 * turn > 0.15:
            chosen.append(index)
    return chosen


def main(dataset, out, tracked):
    manifest = json.loads((dataset / "manifest.json").read_text())
    camera, count = manifest["camera"], manifest["frame_count"]
    kept = np.linspace(0, camera["width"] - 1, min(camera["width"], SIDE_PX)).round().astype(int)
    matrix = np.array([[camera["fx"], 0, camera["cx"]], [0, camera["fy"], camera["cy"]], [0, 0, 1]])
    matrix[:2] *= (len(kept) - 1) / kept[-1]
    ray_length = np.hypot(1, np.hypot(kept - camera["cx"], kept[:, None] - camera["cy"]) / camera["fx"])

    def read(index):
        images = (read_image(str(dataset / f"{name}/{index:06d}.png")) for name in ("rgb", "depth"))
        rgb, depth = (image.as_tensor().numpy().take(kept, 0).take(kept, 1) for image in images)
        return rgb, depth[..., 0] * np.float32(manifest["depth_unit_mm"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        samples = [(depth * ray_length)[depth > 0] for _, depth in pool.map(read, range(0, count, count // 16 + 1))]
        usual_mm = float(np.median([np.median(ranges) for ranges in samples]))
        if tracked:
            poses = track(pool.map(read, range(count)), matrix, usual_mm)
        else:
            poses = np.loadtxt(dataset / "poses.txt").reshape(-1, 4, 4)
        chosen = keyframes(poses, usual_mm)
        voxel_mm = usual_mm / (50 if len(chosen) <= 30 else 25)
        mesh = fuse(pool.map(read, chosen), poses[chosen], matrix, voxel_mm, 4 * usual_mm)
    write_triangle_mesh(str(out / "surface.ply"), mesh)
    np.savetxt(out / "poses.txt", poses.reshape(-1, 16))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--track" in sys.argv[3:])
