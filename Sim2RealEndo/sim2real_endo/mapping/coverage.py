"""Which wall a simulated flight sees."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.geometry import ColonGeometry
from sim2real_endo.mapping.patches import Patch, describe_patches, number_patches
from sim2real_endo.mapping.route import Places, Route, place_wall, plan_route
from sim2real_endo.mapping.visibility import Sight, seen_triangles
from sim2real_endo.mapping.wall import Wall, build_wall
from sim2real_endo.progress import SILENT, Progress


@dataclass(frozen=True)
class Coverage:
    wall: Wall
    seen: np.ndarray
    patch_numbers: np.ndarray
    patches: list[Patch]
    route: Route
    places: Places

    @property
    def seen_percent(self) -> float:
        return float(100 * self.wall.areas_mm2[self.seen].sum() / self.wall.areas_mm2.sum())


def find_coverage(
    geometry: ColonGeometry,
    caster: RayCaster,
    poses: np.ndarray,
    sight: Sight,
    smallest_patch_mm2: float,
    progress: Progress = SILENT,
) -> Coverage:
    """`caster` holds the geometry's surface; `poses` are camera-to-world."""
    wall = build_wall(geometry.vertices_mm, geometry.triangles)
    route = plan_route(geometry.centerlines)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:  # The poses already have a thread each.
        placing = pool.submit(place_wall, wall, caster, route)
        seen = seen_triangles(wall, caster, poses, sight, progress)
        progress.stage("Finding missed patches")
        places = placing.result()
    numbers = number_patches(wall, seen, smallest_patch_mm2)
    return Coverage(wall, seen, numbers, describe_patches(wall, caster, route, places, numbers), route, places)
