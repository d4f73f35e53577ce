"""Fusion and tracking by Open3D's tensor pipeline, on the same rectified frames, for mapping.py to compare with."""

from contextlib import suppress

import numpy as np
from open3d.core import Device, Tensor, float32
from open3d.t.geometry import Image, RGBDImage, VoxelBlockGrid
from open3d.t.pipelines import odometry

# Its defaults suit rooms, so the wall is put about a metre away.
USUAL_DISTANCE = 1.0


def fuse(clip, track, voxel):
    grid = VoxelBlockGrid(("tsdf", "weight", "color"), (float32,) * 3, (1, 1, 3), voxel, 4, 100_000, Device("CPU:0"))
    reach = 4 * track.median_distance
    for view in clip.map(lambda view: view, list(track.keyframes)):
        depth, colour = Image(Tensor(view.depth)), Image(Tensor(view.rgb / np.float32(255)))
        camera = Tensor(view.camera.matrix), Tensor(np.linalg.inv(clip.poses[view.index])), 1.0, reach, 2.0
        grid.integrate(grid.compute_unique_block_coordinates(depth, *camera), depth, colour, *camera)
    return grid.extract_triangle_mesh(0.5).vertex.positions.numpy()


def track(clip):
    """Frame to frame, by depth alone: under a moving light, its colour term makes it drift far more."""
    poses, before, step, scale = [np.eye(4)], None, np.eye(4), None
    for view in clip.map(lambda view: view, clip.indices):
        scale = scale or view.median_distance / USUAL_DISTANCE
        frame = RGBDImage(Image(Tensor(view.rgb)), Image(Tensor(view.depth / np.float32(scale))))
        if before is not None:
            with suppress(RuntimeError):  # Nothing overlapped; carry on at the same speed.
                start = Tensor(view.camera.matrix), Tensor(step)
                found = odometry.rgbd_odometry_multi_scale(
                    frame, before, *start, 1, 6, method=odometry.Method.PointToPlane
                )
                step = found.transformation.numpy()
            poses.append(poses[-1] @ step)
        before = frame
    return np.array(poses)
