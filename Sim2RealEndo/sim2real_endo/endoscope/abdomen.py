"""An invented abdomen for laparoscopy: a wide floor of fat, bowel, solid organs and raw tissue under a domed wall.

It is several times life size, so that one seed holds many different views. z is up.
"""

import cv2
import numpy as np
from scipy import ndimage

from sim2real_endo.endoscope import patterns
from sim2real_endo.endoscope.chance import chance, sway
from sim2real_endo.endoscope.look import GAMMA
from sim2real_endo.endoscope.paths import FPS, Flight
from sim2real_endo.endoscope.props import scatter_props
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.shapes import curve, grid_triangles, sweep
from sim2real_endo.endoscope.solids import Solids
from sim2real_endo.endoscope.vectors import look_along, ramp, unit
from sim2real_endo.endoscope.wall import TINT, VASCULAR, Tissue, Wall, join, make_tissue
from sim2real_endo.options.render import SimulationOptions

_SIDE, _CELL_MM = 640, 0.8
_HALF_MM = (_SIDE - 1) * _CELL_MM / 2
_ROOF_MM = 170.0

# As they appear on a monitor, and how strongly their vessels show.
_FAT, _PALE_FAT = (0.95, 0.62, 0.33, 0.45), (0.93, 0.68, 0.5, 0.7)
_RAW, _MEMBRANE, _DUSKY = (0.66, 0.27, 0.27, 1.3), (0.86, 0.55, 0.54, 1.3), (0.62, 0.43, 0.46, 1.4)
_BOWEL, _PALE = (0.88, 0.55, 0.5, 0.8), (0.88, 0.7, 0.66, 1.0)
_LIVER, _GALLBLADDER = (0.5, 0.24, 0.25, 0.1), (0.72, 0.6, 0.62, 0.9)


def _dressed(tissue: Tissue, coat: np.ndarray) -> Tissue:
    tissue.traits[:, TINT], tissue.traits[:, VASCULAR] = GAMMA * np.log(coat[..., :3]), coat[..., 3]
    return tissue


def _floor(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Heights in mm and coats, on a square grid."""

    def clouds(largest_mm: float, smallest_mm: float, fall: float = 1.0) -> np.ndarray:
        return patterns.clouds(rng, _SIDE, largest_mm / _CELL_MM, smallest_mm / _CELL_MM, fall)

    def lobules(diameter_mm: float) -> np.ndarray:
        lumps = patterns.lobules(rng, _SIDE, diameter_mm / _CELL_MM)
        return patterns.warp(rng, lumps, 3 * diameter_mm / _CELL_MM, 0.12 * diameter_mm / _CELL_MM)

    folds = patterns.strands(rng, _SIDE, 9, 150)
    height = 13 * clouds(170, 60) + 7 * np.sqrt(clouds(90, 45) ** 2 + 0.02)
    coat = np.empty((_SIDE, _SIDE, 4), np.float32)
    coat[:] = _MEMBRANE

    def cover(share: np.ndarray, colour: tuple[float, ...], relief_mm: np.ndarray) -> None:
        nonlocal height
        coat[:] += share[..., None] * (np.array(colour, np.float32) - coat)
        height = height + share * relief_mm

    cover(ramp(clouds(110, 8), 0.3, 1.3), _DUSKY, folds * 0.5)
    cover(ramp(clouds(110, 8) + 0.3 * folds, 0.1, 1.1), _PALE_FAT, 1.5 * lobules(8))
    cover(ramp(clouds(120, 12), 0.7, 1.5), _PALE, folds * 0.8)
    height += 1.2 * np.sqrt(folds**2 + 0.1) * ramp(clouds(120, 60), -0.7, 1)
    cover(ramp(clouds(130, 5) + 0.2 * folds, 0.45, 1.1), _RAW, 1.1 * clouds(14, 2.5, 0.8) + 0.7 * folds - 7)
    lumps = 7 * lobules(17) + 2.6 * lobules(6)
    cover(ramp(clouds(130, 25) + 0.08 * (lumps - lumps.mean()), 0.45, 0.75), _FAT, lumps)
    # Toward the rim the floor climbs to meet the roof.
    rim = ramp(np.abs(np.linspace(-_HALF_MM, _HALF_MM, _SIDE, dtype=np.float32)), _HALF_MM - 55, _HALF_MM) ** 2.5
    rim = np.maximum(rim[:, None], rim)
    cover(ramp(rim, 0.05, 0.3), _MEMBRANE, 0 * rim)
    return cv2.GaussianBlur(height + rim * (_ROOF_MM + 5 - height), (0, 0), 0.7), coat


def _sheet(height_mm: np.ndarray, facing_up: bool) -> Tissue:
    side = len(height_mm)
    x, y = np.meshgrid(*[np.linspace(-_HALF_MM, _HALF_MM, side, dtype=np.float32)] * 2)
    triangles = grid_triangles(side, side)
    return make_tissue(np.stack([x, y, height_mm], -1).reshape(-1, 3), triangles[:, :: 1 if facing_up else -1], 0)


def _body(rng: np.random.Generator, grid_mm: np.ndarray, *coats: tuple[float, ...]) -> Tissue:
    body = make_tissue(grid_mm.reshape(-1, 3), grid_triangles(*grid_mm.shape[:2]), 1)
    return _dressed(body, np.array(coats[rng.integers(len(coats))]) * rng.uniform(0.96, 1.04, 4))


def _organs(rng: np.random.Generator, height_mm: np.ndarray) -> list[Tissue]:
    def trail(steps: int, stride_mm: float, turning: float, count: int) -> np.ndarray:
        """A winding line on the floor."""
        heading = rng.uniform(0, 7) + rng.normal(0, turning, steps).cumsum()
        strides = stride_mm * np.stack([np.cos(heading), np.sin(heading)], 1)
        corners = rng.uniform(-_HALF_MM, _HALF_MM, 2) * 0.85 + strides.cumsum(0) - strides.sum(0) / 2
        ground = ndimage.map_coordinates(height_mm, ((corners + _HALF_MM) / _CELL_MM).T[::-1], order=1, mode="nearest")
        return curve(np.column_stack([corners, np.minimum(ground, 45)]), count)

    def rounded(count: int, power: float) -> np.ndarray:
        return np.sqrt(1.001 - np.abs(np.linspace(-1, 1, count)) ** power)

    organs = []
    for _ in range(13):
        path, radius_mm = trail(7, 26, 0.75, 140), rng.uniform(8, 15)
        pouches = 1 + rng.uniform(0, 0.14) * np.abs(np.sin(np.linspace(0, rng.uniform(20, 40), 140)))
        path[:, 2] += radius_mm * (1.6 * rounded(140, 4) - 1.2)
        tube = sweep(path, radius_mm * pouches * rounded(140, 12), up=(0, 0, -1), sides=40)
        organs.append(_body(rng, tube, _BOWEL, _BOWEL, _PALE, _MEMBRANE))
    for _ in range(7):
        radius_mm, swell = rng.uniform(16, 40), rounded(90, 2.4)
        lobe = sweep(
            trail(4, 0.9 * radius_mm, 0.3, 90), radius_mm * swell, 0.7 * radius_mm * swell, up=(0, 0, 1), sides=90
        )
        organs.append(_body(rng, lobe, _LIVER, _LIVER, _LIVER, _GALLBLADDER, _PALE))
    # Bands of tissue under tension, which instruments pass behind.
    for _ in range(26):
        path, waist = trail(4, rng.uniform(16, 30), 0.15, 60), 1 - 0.75 * rounded(60, 2)
        path[:, 2] += rng.uniform(12, 32) * np.sin(np.linspace(0, np.pi, 60)) - 8
        width_mm = rng.uniform(6, 22) * waist
        band = sweep(path, width_mm, rng.uniform(0.3, 0.7) * width_mm, up=(0, 0, -1), sides=48)
        band += rng.normal(0, 0.22, (1, 49, 3)) + ndimage.gaussian_filter(rng.normal(0, 3, band.shape), (2, 2, 0))
        band[:, -1] = band[:, 0]
        organs.append(_body(rng, band, _PALE_FAT, _MEMBRANE, _PALE, _FAT))
    return organs


def build_abdomen(seed: int) -> Wall:
    rng = chance(seed, "abdomen")
    height_mm, coat = _floor(rng)
    roof = _sheet(_ROOF_MM + patterns.clouds(rng, 64, 20, 5) - 4, facing_up=False)
    floor = _dressed(_sheet(height_mm, facing_up=True), coat.reshape(-1, 4))
    tissue = join([floor, _dressed(roof, np.array(_MEMBRANE)), *_organs(rng, height_mm)])

    def ground_mm(xy_mm: np.ndarray) -> np.ndarray:
        cells = np.moveaxis((xy_mm + _HALF_MM) / _CELL_MM, -1, 0)[::-1]
        return ndimage.map_coordinates(crests_mm, cells, order=1, mode="nearest")

    crests_mm = cv2.GaussianBlur(cv2.dilate(height_mm, np.ones((9, 9), np.uint8)), (0, 0), 3)
    props = Solids(scatter_props(rng, ground_mm, 0.75 * _HALF_MM))
    whole = join([tissue, make_tissue(props.vertices_mm, props.triangles, 0)])
    return Wall(RayCaster(whole.vertices_mm, whole.triangles), whole.traits, len(tissue.triangles), props)


def plan_views(caster: RayCaster, options: SimulationOptions) -> Flight:
    """A laparoscope that looks down at a slant: from anywhere, or drifting as an assistant holds it."""
    rng, count = chance(options.seed, "laparoscope"), options.frame_count
    if options.scattered:
        wander = rng.uniform(-1, 1, (count, 6)) * [1, 1, 1, 1, np.pi, 1]
    else:
        frames = np.arange(count)
        wander = np.hstack([sway(rng, frames, 2600, 2), sway(rng, frames, 500, 4) * [1, 1, 1, 0.5]])
        wander += 0.004 * options.wobble * sway(rng, frames, 40, 6)
    x, y, nearness, slant, bearing, roll = wander.T
    targets = np.column_stack([x, y, 0 * x]) * 0.72 * _HALF_MM
    slant, range_mm = 0.62 + 0.45 * slant, 72 * 1.7**nearness
    back = np.column_stack([np.sin(slant) * np.cos(bearing), np.sin(slant) * np.sin(bearing), np.cos(slant)])
    positions = np.clip(targets + back * range_mm[:, None], -0.76 * _HALF_MM, 0.76 * _HALF_MM)
    # Stay above whatever lies below or just around.
    around = np.stack(np.meshgrid([-9, 0, 9], [-9, 0, 9], [0]), -1).reshape(-1, 3)
    above = (positions * [1, 1, 0] + [0, 0, _ROOF_MM - 15])[:, None] + around
    drop_mm = caster.cast(above.reshape(-1, 3), np.broadcast_to([0, 0, -1.0], above.shape)).distance.min(axis=1)
    ground_mm = _ROOF_MM - 15 - drop_mm
    if not options.scattered:
        ground_mm = ndimage.gaussian_filter1d(ndimage.maximum_filter1d(ground_mm, 121), 15)
    positions[:, 2] = np.minimum(ground_mm + np.maximum(positions[:, 2] - 5, 16), _ROOF_MM - 15)
    down = unit(np.cross(back, [0, 0, 1])) * np.sin(roll)[:, None] * 0.6 + [0, 0, -1]
    return Flight(look_along(positions, -back, down), None, np.zeros(count, int), None if options.scattered else FPS)
