"""Exact rays against a triangle mesh, on Embree. Casting releases the GIL and is safe from several threads."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore import EmbreeDevice
from embreex.rtcore_scene import EmbreeScene

from sim2real_endo.endoscope.vectors import unit
from sim2real_endo.errors import UserError

# Off the axes, along which a ray would graze the faces of a mesh made from voxels.
_PROBES = unit(np.array([[7, 2, 1], [-1, 7, 2], [2, -1, 7], [-7, -1, 2], [2, -7, -1], [-1, 2, -7], [4, 5, -6.0]]))


@dataclass(frozen=True)
class Hits:
    distance: np.ndarray
    """In lengths of the ray's direction; inf for a miss."""
    triangle: np.ndarray
    """-1 for a miss."""
    u: np.ndarray
    """The weight of the triangle's second corner."""
    v: np.ndarray
    """The weight of its third."""

    def interpolate(self, triangles: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(channels, *shape) from float32 (vertices, channels). It is finite but means nothing at a miss."""
        if not self.triangle.size:
            return np.empty((values.shape[1], *self.u.shape), np.float32)
        corners = triangles.take(self.triangle.ravel(), axis=0)
        first, second, third = (cv2.transpose(values.take(corners[:, corner], axis=0)) for corner in range(3))
        for other, weight in ((second, self.u), (third, self.v)):
            other -= first
            other *= weight.ravel()
        first += second
        first += third
        return first.reshape(-1, *self.u.shape)

    def select(self, where: np.ndarray) -> "Hits":
        """The hits at the given flat positions."""
        return Hits(*(values.ravel()[where] for values in (self.distance, self.triangle, self.u, self.v)))


@cache
def _device() -> EmbreeDevice:
    return EmbreeDevice()


def _check_mesh(vertices_mm: np.ndarray, triangles: np.ndarray) -> None:
    if not (vertices_mm.size and triangles.size):
        raise UserError("The surface is empty. Run `segment` again, and look at its preview.")
    shaped = vertices_mm.shape[1:] == triangles.shape[1:] == (3,)
    if not (shaped and np.isfinite(vertices_mm).all() and triangles.min() >= 0 and triangles.max() < len(vertices_mm)):
        raise UserError("The surface is damaged: its triangles need three finite corners each. Run `segment` again.")


class RayCaster:
    def __init__(self, vertices_mm: np.ndarray, triangles: np.ndarray) -> None:
        _check_mesh(vertices_mm, triangles)
        self.vertices_mm = np.ascontiguousarray(vertices_mm, np.float32)
        self.triangles = np.ascontiguousarray(triangles, np.int32)
        # Scanners put the patient metres from the origin, where float32 is coarse.
        self._centre_mm = self.vertices_mm[:: 1 + len(vertices_mm) // 1000].mean(axis=0, dtype=float)
        self._scene = EmbreeScene(_device(), robust=True)
        TriangleMesh(self._scene, (self.vertices_mm - self._centre_mm).astype(np.float32), self.triangles)
        # The first cast builds the tree, which must not happen in two threads at once.
        self.cast(self._centre_mm, _PROBES)

    def cast(self, origins_mm: np.ndarray, directions: np.ndarray) -> Hits:
        """Cast (..., 3) finite directions from one origin, or each from its own."""
        shape = directions.shape[:-1]
        directions = np.ascontiguousarray(directions, np.float32).reshape(-1, 3)
        origins = (origins_mm - self._centre_mm).astype(np.float32).reshape(-1, 3)
        found = self._scene.run(np.broadcast_to(origins, directions.shape), directions, output=1)
        missed = np.flatnonzero(found["primID"] < 0)
        found["tfar"][missed], found["u"][missed], found["v"][missed] = np.inf, 0, 0
        return Hits(*(found[name].reshape(shape) for name in ("tfar", "primID", "u", "v")))

    def look(self, pose: np.ndarray, rays: np.ndarray) -> Hits:
        """What (..., 3) float32 rays in the camera's frame meet. The distance is z, and a NaN ray is a miss."""
        blind = np.isnan(rays[..., 0])
        if not blind.any():
            turned = cv2.transform(rays.reshape(1, -1, 3), pose[:3, :3]).reshape(rays.shape) if rays.size else rays
            return self.cast(pose[:3, 3], turned)
        hits = self.look(pose, np.nan_to_num(rays, nan=1))
        hits.distance[blind], hits.triangle[blind] = np.inf, -1
        return hits

    def face_normals(self, triangle: np.ndarray) -> np.ndarray:
        """(..., 3), pointing out of the lumen."""
        first, second, third = np.moveaxis(self.vertices_mm[self.triangles[triangle]], -2, 0)
        return unit(np.cross(second - first, third - first))

    def in_lumen(self, points_mm: np.ndarray) -> np.ndarray:
        """Whether each of (n, 3) points sees the wall's inner face in most directions. Small holes do not matter."""
        probes = np.broadcast_to(_PROBES, (len(points_mm), *_PROBES.shape))
        hits = self.cast(np.repeat(points_mm, len(_PROBES), axis=0), probes)
        inner = (hits.triangle >= 0) & ((self.face_normals(hits.triangle) * probes).sum(axis=-1) > 0)
        return inner.mean(axis=1) > 0.5

    def move_tip(self, start_mm: np.ndarray, goal_mm: np.ndarray, clearance_mm: float = 1.5) -> np.ndarray:
        """Move toward the goal, sliding along any wall in the way and never passing through it."""
        position = np.array(start_mm, float)
        step = np.asarray(goal_mm, float) - position
        for _ in range(3):
            length = float(np.linalg.norm(step))
            if length < 1e-6:
                break
            hit = self.cast(position, step[None] / length)
            if hit.triangle[0] < 0:
                return position + step
            normal = self.face_normals(hit.triangle)[0]
            steepness = max(abs(float(normal @ step)) / length, 1e-3)
            share = float(np.clip((hit.distance[0] - clearance_mm / steepness) / length, 0, 1))
            position += step * share
            step = (step - normal * (normal @ step)) * (1 - share)
        return position
