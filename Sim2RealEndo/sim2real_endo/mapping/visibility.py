"""Which triangles of the wall a flight sees.

One ray goes from the camera to each triangle that could be in the picture and has not been seen yet, so the answer
does not depend on the picture's size, and the work shrinks as the wall is seen.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from sim2real_endo.datasets.parallel import THREADS
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.vectors import dot_planes, lengths
from sim2real_endo.mapping.wall import Wall
from sim2real_endo.progress import SILENT, Progress

_CELL_MM = 8.0
_CELL_RADIUS_MM = _CELL_MM * 3**0.5 / 2
_FIRST_ROUND, _LONGEST_ROUND = 32, 512


@dataclass(frozen=True)
class Sight:
    """What counts as seeing."""

    lens: Lens
    max_distance_mm: float
    max_angle_degrees: float = 90.0
    """Between the line of sight and the wall's normal."""
    picture_mask: np.ndarray | None = None
    """False where the picture has a black surround."""

    @property
    def widest_radians(self) -> float:
        """The angle from the optical axis that nothing in the picture exceeds."""
        return float(np.arctan(np.nanmax(lengths(self.lens.pixel_rays[..., :2])))) + 0.1

    def in_picture(self, points: np.ndarray) -> np.ndarray:
        x, y = (self.lens.project(points) + 0.5).T
        inside = (x >= 0) & (x < self.lens.width) & (y >= 0) & (y < self.lens.height)
        if self.picture_mask is not None:
            inside &= self.picture_mask.take(np.where(inside, np.floor(y) * self.lens.width + x, 0).astype(np.intp))
        return inside


def reaches(caster: RayCaster, origins_mm: np.ndarray, offsets_mm: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Whether nothing lies between each origin and the centre of its triangle, which is at that offset."""
    hits = caster.cast(origins_mm, offsets_mm)
    return (hits.triangle == triangles) | (hits.distance > 0.9999)


class _Unseen:
    """Triangles grouped into cubic cells, so that a pose can pass over most of them."""

    def __init__(self, facts: np.ndarray, triangles: np.ndarray, cells: np.ndarray) -> None:
        """`facts` has each triangle's centre and outward normal."""
        self.triangles, self.facts = triangles, facts.take(triangles, axis=0)
        self.starts = np.flatnonzero(np.diff(cells, prepend=-1))
        self.counts = np.diff(self.starts, append=len(cells))
        self.cell_centres_mm = (np.floor(self.facts[self.starts, :3] / _CELL_MM) + 0.5) * _CELL_MM

    def look(self, caster: RayCaster, sight: Sight, widest: float, seen: np.ndarray, pose: np.ndarray) -> None:
        rotation, eye = pose[:3, :3], pose[:3, 3]
        to_cells = self.cell_centres_mm - eye
        ranges, along = lengths(to_cells), to_cells @ rotation[:, 2]
        outside_cone_mm = np.sqrt(np.maximum(ranges**2 - along**2, 0)) * np.cos(widest) - along * np.sin(widest)
        cells = (ranges < sight.max_distance_mm + _CELL_RADIUS_MM) & (outside_cone_mm < _CELL_RADIUS_MM)
        if not cells.any():
            return
        counts = self.counts[cells]
        near = np.arange(counts.sum()) + np.repeat(self.starts[cells] - counts.cumsum() + counts, counts)
        offsets, outward = np.split(cv2.transpose(self.facts.take(near, axis=0)), 2)
        offsets -= eye[:, None]
        ranges, triangles = np.sqrt(dot_planes(offsets, offsets)), self.triangles.take(near)
        possible = dot_planes(offsets, outward) > ranges * np.float32(np.cos(np.radians(sight.max_angle_degrees)))
        possible &= (ranges <= sight.max_distance_mm) & (rotation[:, 2] @ offsets > ranges * np.float32(np.cos(widest)))
        kept = np.flatnonzero(possible & ~seen.take(triangles))
        kept = kept.compress(sight.in_picture((rotation.T @ offsets.take(kept, axis=1)).T))
        if len(kept):
            triangles = triangles.take(kept)
            seen[triangles.compress(reaches(caster, eye, cv2.transpose(offsets.take(kept, axis=1)), triangles))] = True


def seen_triangles(
    wall: Wall, caster: RayCaster, poses: np.ndarray, sight: Sight, progress: Progress = SILENT
) -> np.ndarray:
    """For each triangle, whether any of the camera-to-world poses sees its centre."""
    progress.stage("Looking at the wall", len(poses))
    grid = np.floor(wall.centres_mm / _CELL_MM).astype(np.int64)
    grid -= grid.min(axis=0)
    cells = np.ravel_multi_index(tuple(grid.T), tuple(grid.max(axis=0) + 1))
    remaining, facts = np.argsort(cells), np.hstack([wall.centres_mm, wall.outward])
    seen = np.zeros(len(cells), bool)
    # Golden-ratio steps spread the first poses over the whole flight, and those see most of what will be seen.
    waiting = poses[np.argsort(np.arange(len(poses)) * 0.6180339887 % 1)].astype(np.float32)
    count, widest = _FIRST_ROUND, sight.widest_radians
    with ThreadPoolExecutor(min(THREADS, 4)) as pool:
        while len(waiting):
            remaining = remaining[~seen[remaining]]
            look = partial(_Unseen(facts, remaining, cells[remaining]).look, caster, sight, widest, seen)
            progress.advance(len(list(pool.map(look, waiting[:count]))))
            waiting, count = waiting[count:], min(2 * count, _LONGEST_ROUND)
    return seen
