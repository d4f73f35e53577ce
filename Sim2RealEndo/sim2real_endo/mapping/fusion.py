"""Many depth maps averaged into one signed distance field, held only near the wall (Curless and Levoy, 1996)."""

import math

import cv2
import numpy as np

from sim2real_endo.errors import UserError
from sim2real_endo.mapping.surface import GRAZING_COSINE, ColouredSurface
from sim2real_endo.mapping.surface_nets import SIDE, Field, block_keys, block_positions, extract_surface
from sim2real_endo.mapping.views import View, sample

MAX_VOXELS = 60_000_000
_OFFSETS = np.indices((SIDE,) * 3, np.float32).reshape(3, -1).T
_BLOCKS_AT_ONCE = 1024
_FADE_PX = 12
_ONES = np.ones((1, 3))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.transform(a * b, _ONES)


class Volume:
    """Lengths are in the poses' unit. `band` is how far from the wall, in voxels, a depth map has a say."""

    def __init__(self, voxel: float, band: float, reach: float, origin: np.ndarray) -> None:
        # Plain floats, because NumPy's own would turn every picture into float64.
        self.voxel, self.band, self.reach, self.origin = float(voxel), float(band), float(reach), origin
        self._slots: dict[int, int] = {}
        self._sums = np.zeros((5, 4096, SIDE**3), np.float32)
        """Weight; then distance, red, green and blue, each times the weight."""

    def measure(self, view: View, pose: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """What a view adds, as blocks and their sums. It changes nothing, so that threads may call it at once."""
        camera, depth = view.camera, view.depth / np.float32(self.voxel)
        to_grid = np.vstack([np.column_stack([pose[:3, :3], (pose[:3, 3] - self.origin) / self.voxel]), [0, 0, 0, 1]])
        points = camera.points(depth)
        across, down = (cv2.split(cv2.Sobel(points, -1, dx, 1 - dx, ksize=1)) for dx in (1, 0))
        normals = [down[i - 2] * across[i - 1] - down[i - 1] * across[i - 2] for i in range(3)]
        length = np.sqrt(sum(part * part for part in normals)) + np.float32(1e-20)
        normals = [part / length for part in normals]
        inward = cv2.merge(normals)
        ranges, heights = np.sqrt(_dot(points, points)) + np.float32(1e-6), -_dot(inward, points)
        cosines = heights / ranges
        usable = cv2.erode(((cosines > GRAZING_COSINE) & (depth > 0)).view(np.uint8), None) > 0
        usable &= ranges < self.reach / self.voxel
        # A view's say fades toward its edges, or each of them would leave a step where two views disagree.
        fading = np.minimum(cv2.distanceTransform(np.pad(usable, 1).view(np.uint8), cv2.DIST_L1, 3), _FADE_PX)[
            1:-1, 1:-1
        ]
        weights = fading * cosines * (self.reach / self.voxel / ranges) ** 2
        planes, colours = cv2.merge([*normals, heights]), cv2.cvtColor(view.rgb, cv2.COLOR_RGB2RGBA)
        depth_and_weight = cv2.merge([depth, weights])

        keys = self._blocks_near(points, inward, usable, to_grid)
        to_camera, parts = np.linalg.inv(to_grid), []
        for chunk in np.split(keys, range(_BLOCKS_AT_ONCE, len(keys), _BLOCKS_AT_ONCE)) if len(keys) else ():
            corners = block_positions(chunk) @ to_camera[:3, :3].T + to_camera[:3, 3]
            offsets = (_OFFSETS @ to_camera[:3, :3].T).astype(np.float32)
            x, y, z = (corners[:, axis, None].astype(np.float32) + offsets[:, axis] for axis in range(3))
            scale = np.float32(camera.focal) / np.maximum(z, np.float32(1e-3))
            pixels = cv2.merge([x * scale + np.float32(camera.cx), y * scale + np.float32(camera.cy)])
            nx, ny, nz, height = cv2.split(sample(planes, pixels, cv2.INTER_NEAREST))
            wall_z, weight = cv2.split(sample(depth_and_weight, pixels, cv2.INTER_NEAREST))
            # Distance to the pixel's own plane, which unlike distance along the ray does not depend on the view.
            distance = nx * x + ny * y + nz * z + height
            behind = np.maximum(-distance, (z - wall_z) / 2) / np.float32(self.band)
            weight *= np.clip(2 - 2 * behind, 0, 1) * (z > 1e-3)
            sums = np.empty((5, *weight.shape), np.float32)
            sums[0], sums[1] = weight, weight * np.minimum(distance, self.band)
            for channel, values in enumerate(cv2.split(sample(colours, pixels, cv2.INTER_NEAREST))[:3], start=2):
                np.multiply(weight, values, out=sums[channel])
            parts.append((chunk, sums))
        return parts

    def _blocks_near(
        self, points: np.ndarray, inward: np.ndarray, usable: np.ndarray, to_grid: np.ndarray
    ) -> np.ndarray:
        chosen = np.flatnonzero(usable[::2, ::2])
        points, inward = (part[::2, ::2].reshape(-1, 3).take(chosen, axis=0) for part in (points, inward))
        rotation, eye = to_grid[:3, :3].T.astype(np.float32), to_grid[:3, 3].astype(np.float32)
        points, inward = points @ rotation + eye, inward @ rotation
        steps = np.linspace(-self.band, self.band, 1 + math.ceil(2 * self.band / SIDE), dtype=np.float32)
        keys = np.concatenate([block_keys(points + step * inward + np.float32(0.5)) for step in steps])
        keys = np.sort(keys[np.diff(keys, prepend=-1) != 0])
        return keys[np.diff(keys, prepend=-1) != 0]

    def add(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for keys, sums in parts:
            slots = [self._slots.setdefault(key, len(self._slots)) for key in keys.tolist()]
            if len(self._slots) * SIDE**3 > MAX_VOXELS:
                raise UserError(f"This surface needs over {MAX_VOXELS:,} voxels. Lower --detail, or use fewer frames.")
            if len(self._slots) > self._sums.shape[1]:
                self._sums = np.pad(self._sums, ((0, 0), (0, self._sums.shape[1] // 2), (0, 0)))
            self._sums[:, slots] += sums

    def surface(self) -> ColouredSurface:
        sums = self._sums[:, : len(self._slots)]
        surface = extract_surface(Field(np.fromiter(self._slots, np.int64), sums[0], sums[1], sums[2:]))
        return ColouredSurface(surface.vertices * self.voxel + self.origin, surface.triangles, surface.colours)
