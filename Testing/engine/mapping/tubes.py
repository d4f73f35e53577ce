"""Straight colons along z, whose coverage has a closed form."""

from itertools import pairwise

import numpy as np

from sim2real_endo.geometry import Centerline, ColonGeometry

RADIUS = 20.0


def revolve(corners, step=0.5, around=180):
    """Turn a profile of (radius, z) corners about the z axis. Normals point out if z rises."""
    corners = np.array(corners, float)
    parts = [np.linspace(a, b, round(np.linalg.norm(b - a) / step) or 1, False) for a, b in pairwise(corners)]
    radius, z = np.vstack([*parts, corners[-1:]]).T[..., None]
    angle = np.arange(around) * 2 * np.pi / around
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1).reshape(-1, 3)
    here = np.arange(len(vertices)).reshape(-1, around)
    beside = np.roll(here, -1, axis=1)
    quads = np.dstack([here[:-1], beside[:-1], beside[1:], here[1:]])
    return vertices.astype(np.float32), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)


def axis(start, end, x=0.0, radius=RADIUS):
    z = np.linspace(start, end, 50)
    return Centerline(np.column_stack([np.full(50, x), np.zeros(50), z]), np.full(50, radius))


def joined(meshes, centerlines):
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in meshes])
    triangles = np.vstack([triangles + start for (_, triangles), start in zip(meshes, starts, strict=False)])
    vertices = np.vstack([vertices for vertices, _ in meshes])
    return ColonGeometry(vertices.astype(np.float32), triangles.astype(np.int32), tuple(centerlines), "tube")


def tube(length, folds=(), height=8.0, thickness=2.0, **fineness):
    """With ring-shaped folds that begin at the given z."""
    inner, corners = RADIUS - height, [(RADIUS, 0)]
    for z in folds:
        corners += [(RADIUS, z), (inner, z), (inner, z + thickness), (RADIUS, z + thickness)]
    return joined([revolve([*corners, (RADIUS, length)], **fineness)], [axis(0, length)])


def flight(start, end, count):
    """Along the axis, looking toward rising z."""
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, 2, 3] = np.linspace(start, end, count)
    return poses
