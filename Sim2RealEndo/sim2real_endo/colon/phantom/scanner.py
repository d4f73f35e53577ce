"""A CT of the seeded patient: tissues painted with partial volume, then blurred, sliced and made noisy."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from sim2real_endo.colon.filters import blur
from sim2real_endo.colon.phantom.patient import Patient
from sim2real_endo.colon.phantom.tube import FAR_MM, Tube
from sim2real_endo.colon.volume import UPRIGHT, Volume
from sim2real_endo.options.phantom import PhantomOptions

_LOW_MM, _SIZE_MM = np.array([-178.0, -140.0, 0.0]), np.array([356.0, 290.0, 420.0])
_AIR, _LUNG, _FAT, _TISSUE, _PLASTIC, _MARROW, _CORTEX = -1000, -860, -90, 40, 150, 260, 900
_BOWEL_WALL_MM = 2.0
_BONES = (
    [(0, 84, 150, 14), (0, 62, 200, 19), (0, 62, 300, 18), (0, 72, 430, 16)],
    *([(side * 78, 20, 20, 17), (side * 84, 42, 90, 15), (side * 116, 52, 150, 11)] for side in (-1, 1)),
    *(
        [(side * 24, 92, z, 4), (side * 104, 76, z - 8, 5), (side * 150, 8, z - 30, 5)]
        for side in (-1, 1)
        for z in (372, 404)
    ),
)


@dataclass(frozen=True)
class Scan:
    ct: Volume
    lumen: Volume
    """The true lumen, on the grid of the CT."""
    depth_mm: Volume
    """The signed distance into the true lumen, on the finer grid that was painted."""


class _Canvas:
    def __init__(self, spacing_mm: np.ndarray, shape: np.ndarray) -> None:
        self.grid = Volume(np.empty(shape, np.int16), _LOW_MM, UPRIGHT * spacing_mm[:, None])
        self.z_mm, self.y_mm, self.x_mm = (
            (low + np.arange(size) * step).astype(np.float32)
            for low, size, step in zip(_LOW_MM[::-1], shape, spacing_mm, strict=True)
        )
        self.edge_mm = float(spacing_mm.mean())

    def share(self, distance_mm: np.ndarray) -> np.ndarray:
        """How much of each voxel lies where a signed distance is negative."""
        return np.clip(0.5 - distance_mm / self.edge_mm, 0, 1)

    def paint(self, voxels: np.ndarray, distance_mm: np.ndarray, hu: float | np.ndarray) -> None:
        flat = self.grid.values.ravel()
        flat[voxels] = np.round(flat[voxels] + self.share(distance_mm) * (hu - flat[voxels].astype(np.float32)))


def _paint_body(canvas: _Canvas, down: int) -> None:
    x_mm, y_mm = canvas.x_mm, canvas.y_mm[:, None]
    skin_mm = ((np.abs(x_mm / 170) ** 2.6 + np.abs((y_mm - 5) / 116) ** 2.6) ** (1 / 2.6) - 1) * 130
    picture = _AIR + canvas.share(skin_mm) * (_FAT - _AIR) + canvas.share(np.abs(skin_mm + 14) - 5) * (_TISSUE - _FAT)
    # The table is a hollow shell, on which the patient lies.
    table_mm = np.maximum(np.abs(down * (y_mm - 5) - 128 + (x_mm / 75) ** 2) - 9, np.abs(x_mm) - 150)
    canvas.grid.values[:] = picture + canvas.share(np.abs(table_mm) - 1.2) * (_PLASTIC - picture)


def _paint_lungs(canvas: _Canvas, rng: np.random.Generator) -> None:
    """Two lung bases that the top slice cuts, mottled by vessels, over the domes of the diaphragm."""
    first = int(np.searchsorted(canvas.z_mm, 345))
    x_mm, y_mm, z_mm = canvas.x_mm, canvas.y_mm[:, None], canvas.z_mm[first:, None, None]
    from_dome_mm = np.hypot(np.abs(x_mm) - 78, y_mm - 8)
    lung_mm = np.maximum(np.hypot(np.abs(x_mm) - 78, (y_mm - 12) * 0.75) - 58, 404 - (from_dome_mm / 11) ** 2 - z_mm)
    mottle = blur(rng.standard_normal(lung_mm.shape, np.float32), 1.5 / canvas.grid.spacing_mm)
    hu = (
        _LUNG
        + rng.uniform(-40, 40)
        + 45 * np.maximum(mottle / mottle.std(), -1.2)
        + 500 * (mottle > 2.4 * mottle.std())
    )
    part = canvas.grid.values[first:]
    part[:] = part + canvas.share(lung_mm) * (hu - part)


def _fluid_along(colon: Tube, down: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The level and the density of the fluid at each point of the axis. Each low stretch has a pool of its own."""
    floor_mm = down * colon.axis_mm[:, 1] + colon.radius_mm
    level_mm, fluid_hu = np.full(len(floor_mm), np.inf), np.zeros(len(floor_mm))
    density_hu = rng.uniform(350, 900)
    for bottom in np.argsort(-floor_mm)[::20]:
        surface_mm = floor_mm[bottom] - rng.uniform(0.4, 1.9) * colon.radius_mm[bottom]
        hollows = ndimage.label(floor_mm > surface_mm - 3)[0]
        hollow = hollows == hollows[bottom]
        if np.isinf(level_mm[hollow]).all() and floor_mm[bottom] > floor_mm[hollow].max() - 2:
            level_mm[hollow], fluid_hu[hollow] = surface_mm, density_hu * rng.uniform(0.85, 1.15)
    return level_mm, fluid_hu


def scan(patient: Patient, options: PhantomOptions, rng: np.random.Generator) -> Scan:
    pixel_mm = options.pixel_mm or (2.0 if options.quick else 0.9)
    slice_mm = options.slice_mm or (2.0 if options.quick else 1.0)
    # A thick slice is the mean of an odd number of thin ones, the middle one of which holds its truth.
    thin = 1 if slice_mm <= 1.4 * pixel_mm else 3
    shape = (_SIZE_MM[::-1] / (slice_mm, pixel_mm, pixel_mm)).astype(int)
    canvas = _Canvas(np.array([slice_mm / thin, pixel_mm, pixel_mm]), shape * (thin, 1, 1))
    down = 1 if options.position == "supine" else -1
    _paint_body(canvas, down)
    _paint_lungs(canvas, rng)
    for controls in _BONES:
        near = Tube.through(controls).distances(canvas.grid)
        canvas.paint(near.voxels, near.outline_mm, _CORTEX)
        canvas.paint(near.voxels, near.outline_mm + 2, _MARROW)

    bowel = [tube.distances(canvas.grid) for tube in (patient.stomach, *patient.small_bowel, patient.ileum)]
    colon = [tube.distances(canvas.grid) for tube in patient.pieces]
    for near in (*bowel, *colon):
        canvas.paint(near.voxels, near.outline_mm - _BOWEL_WALL_MM, _TISSUE)
    tagged_hu = 450 if options.tagged_fluid else _TISSUE
    contents = [(_TISSUE, 80), (tagged_hu, 20), (tagged_hu, 90), (_AIR, 100)]
    for near, (fluid_hu, gas_percent) in zip(bowel, contents, strict=True):
        level_mm = np.percentile(down * near.y_mm[near.lumen_mm < 0], gas_percent)
        canvas.paint(near.voxels, near.lumen_mm, _AIR + canvas.share(level_mm - down * near.y_mm) * (fluid_hu - _AIR))

    depth = np.full(canvas.grid.values.shape, -FAR_MM, np.float32)
    for piece, near in zip(patient.pieces, colon, strict=True):
        levels_mm, densities_hu = _fluid_along(piece, down, rng)
        fluid = canvas.share(levels_mm[near.station] - down * near.y_mm) * options.tagged_fluid
        canvas.paint(near.voxels, near.lumen_mm, _AIR + fluid * (densities_hu[near.station] - _AIR))
        depth.ravel()[near.voxels] = np.maximum(depth.ravel()[near.voxels], -near.lumen_mm)
    near = patient.catheter.distances(canvas.grid)
    # Its tip is open, so that the rectum and the outside air are one space.
    shaft = near.station > 0
    canvas.paint(near.voxels[shaft], near.outline_mm[shaft] - 1.3, _PLASTIC)
    canvas.paint(near.voxels, near.outline_mm, _AIR)

    sharp = blur(canvas.grid.values, np.array([0.4, 0.5, 0.5]) / np.maximum(canvas.grid.spacing_mm, 0.9))
    grid = Volume(
        np.empty(shape, np.int16), canvas.grid.to_mm([thin // 2, 0, 0]), canvas.grid.steps_mm * [[thin], [1], [1]]
    )
    grain = cv2.getGaussianKernel(3, 0.5, cv2.CV_32F)
    for level in range(shape[0]):
        # A scanner's noise is shared between neighbouring pixels.
        noise = cv2.sepFilter2D(rng.standard_normal(shape[1:], np.float32), -1, grain, grain) / (grain**2).sum()
        picture = sharp[level * thin : (level + 1) * thin].mean(axis=0, dtype=np.float32)
        grid.values[level] = np.round(picture + options.noise_hu * noise)
    return Scan(grid, grid.holding(depth[thin // 2 :: thin] > 0), canvas.grid.holding(depth))
