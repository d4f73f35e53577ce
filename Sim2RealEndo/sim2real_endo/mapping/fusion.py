"""Many depth maps averaged into one signed distance field, held only near the wall (Curless and Levoy, 1996)."""

import math

import cv2
import numpy as np

from sim2real_endo.endoscope.vectors import dot_planes
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.surface import GRAZING_COSINE, ColouredSurface
from sim2real_endo.mapping.surface_nets import SIDE, Field, block_keys, block_positions, extract_surface
from sim2real_endo.mapping.views import View

MAX_VOXELS = 60_000_000
_OFFSETS = np.indices((SIDE,) * 3).reshape(3, -1)
_BLOCKS_AT_ONCE = 1024
_FADE_PX = 12


class _Wall:
    """The wall as one view has it: for each pixel a tangent plane, a weight and a colour. Lengths are in voxels."""

    def __init__(self, view: View, voxel: float, reach: float) -> None:
        self._camera = camera = view.camera
        self._depth, self._colours = view.depth / np.float32(voxel), cv2.split(view.rgb)
        nearness = (self._depth > 0) / np.clip(self._depth, 1e-6, np.inf)
        self._planes = planes = np.empty_like(camera.rays)
        """The vector whose product with any point of the plane is 1."""
        for axis in (0, 1):
            cv2.Sobel(nearness, -1, 1 - axis, axis, planes[axis], 1, camera.focal / 2, 0, cv2.BORDER_CONSTANT)
        planes[2] = nearness - planes[0] * camera.rays[0] - planes[1] * camera.rays[1]
        self._heights = 1 / np.sqrt(dot_planes(planes, planes) + np.float32(1e-20))
        nearness /= camera.ray_lengths
        cosines, closeness = self._heights * nearness, nearness * (reach / voxel)
        usable = cv2.erode((cosines > GRAZING_COSINE).view(np.uint8), None) & (closeness > 1)
        usable[[0, -1]] = usable[:, [0, -1]] = 0
        # A view's say fades toward its edges, or each of them would leave a step where two views disagree.
        fading = cv2.min(cv2.distanceTransform(usable, cv2.DIST_L1, 3, dstType=cv2.CV_8U), _FADE_PX)
        self._weights = fading * cosines * np.square(closeness)

    def blocks(self, rotation: np.ndarray, eye: np.ndarray, band: float) -> np.ndarray:
        """The keys of those within `band` of the wall."""
        rows, columns = np.nonzero(self._weights[::2, ::2] > 0)
        chosen = 2 * (rows * self._camera.width + columns)
        points, normals = (
            rotation.astype(np.float32) @ (directions.reshape(3, -1).take(chosen, axis=1) * lengths.take(chosen))
            for directions, lengths in ((self._camera.rays, self._depth), (self._planes, self._heights))
        )
        points += (eye[:, None] + 0.5).astype(np.float32)
        steps = np.linspace(-band, band, 1 + math.ceil(2 * band / SIDE), dtype=np.float32)
        keys = np.concatenate([block_keys(points + step * normals) for step in steps])
        keys = np.sort(keys.compress(np.diff(keys, prepend=-1) != 0))
        return keys[np.diff(keys, prepend=-1) != 0]

    def sums(self, voxels: np.ndarray, band: float) -> np.ndarray:
        """(blocks, 5, voxels), for (3, blocks, voxels) positions in the camera's frame."""
        camera = self._camera
        # What falls outside the picture reads its edge, where the weight is 0.
        x, y = np.rint(camera.project(voxels))
        at = (y.clip(0, camera.height - 1) * camera.width + x.clip(0, camera.width - 1)).astype(np.intp)
        # Distance to the pixel's own plane, which unlike distance along the ray does not depend on the view.
        distance = (1 - dot_planes(self._planes.reshape(3, -1).take(at, axis=1), voxels)) * self._heights.take(at)
        behind = np.maximum(-distance, (voxels[2] - self._depth.take(at)) * 0.5)
        weight = self._weights.take(at) * np.clip(2 - behind * (2 / band), 0, 1)
        values = distance.clip(-np.inf, band), *(channel.take(at) for channel in self._colours)
        return np.stack([weight, *(weight * value for value in values)], axis=1)


class Volume:
    """Lengths are in the poses' unit. `band` is how far from the wall, in voxels, a depth map has a say."""

    def __init__(self, voxel: float, band: float, reach: float, origin: np.ndarray) -> None:
        # Plain floats, because NumPy's own would turn every picture into float64.
        self.voxel, self.band, self.reach, self.origin = float(voxel), float(band), float(reach), origin
        self._slots: dict[int, int] = {}
        self._sums = np.zeros((1024, 5, SIDE**3), np.float32)
        """For each block: weight; then distance, red, green and blue, each times the weight."""

    def measure(self, view: View, pose: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """What a view adds, as blocks and their sums. It changes nothing, so that threads may call it at once."""
        wall = _Wall(view, self.voxel, self.reach)
        rotation, eye = pose[:3, :3], (pose[:3, 3] - self.origin) / self.voxel
        keys, offsets = wall.blocks(rotation, eye, self.band), (rotation.T @ _OFFSETS).astype(np.float32)
        parts = []
        for start in range(0, len(keys), _BLOCKS_AT_ONCE):
            chunk = keys[start : start + _BLOCKS_AT_ONCE]
            corners = (rotation.T @ (block_positions(chunk) - eye).T).astype(np.float32)
            parts.append((chunk, wall.sums(corners[..., None] + offsets[:, None], self.band)))
        return parts

    def add(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for keys, sums in parts:
            slots = [self._slots.setdefault(key, len(self._slots)) for key in keys.tolist()]
            if len(self._slots) * SIDE**3 > MAX_VOXELS:
                raise UserError(f"This surface needs over {MAX_VOXELS:,} voxels. Lower --detail, or use fewer frames.")
            if len(self._slots) > len(self._sums):
                self._sums.resize((len(self._slots) * 5 // 4, *self._sums.shape[1:]), refcheck=False)
            self._sums[slots] += sums

    def surface(self) -> ColouredSurface:
        sums = self._sums[: len(self._slots)].swapaxes(0, 1)
        surface = extract_surface(Field(np.fromiter(self._slots, np.int64), sums[0], sums[1], sums[2:]))
        return ColouredSurface(surface.vertices * self.voxel + self.origin, surface.triangles, surface.colours)
