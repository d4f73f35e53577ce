"""Where on the wall a triangle is: how far from the rectum, and how far round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sim2real_endo.endoscope.paths import untwisted_poses
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.vectors import lengths
from sim2real_endo.geometry import Centerline
from sim2real_endo.mapping.visibility import reaches
from sim2real_endo.mapping.wall import Wall

_STEP_MM = 2.0
_STRAIGHTENING_MM = 8.0


@dataclass(frozen=True)
class Gap:
    """A collapsed stretch. It has no wall, and its length is at least the straight line across it."""

    start_mm: float
    end_mm: float
    from_point_mm: list[float]
    to_point_mm: list[float]


@dataclass(frozen=True)
class Route:
    """Stations along every piece's centerline, rectum first."""

    points_mm: np.ndarray
    distances_mm: np.ndarray
    """From the rectal end, counting each gap as its straight length."""
    axes: np.ndarray
    """(n, 3, 3): the direction of travel, then the directions of 0 and of 90 degrees round the wall."""
    pieces: np.ndarray
    gaps: tuple[Gap, ...]


@dataclass(frozen=True)
class Places:
    """For each triangle of the wall."""

    stations: np.ndarray
    distances_mm: np.ndarray
    angles: np.ndarray
    """Radians, from 0 to 2 pi."""
    radii_mm: np.ndarray


def plan_route(centerlines: Sequence[Centerline]) -> Route:
    parts: list[tuple[np.ndarray, ...]] = []
    gaps, start_mm = [], 0.0
    for piece, line in enumerate(centerlines):
        if piece:
            ends = centerlines[piece - 1].points_mm[-1], line.points_mm[0]
            gaps.append(Gap(start_mm, start_mm + float(lengths(ends[1] - ends[0])), ends[0].tolist(), ends[1].tolist()))
            start_mm = gaps[-1].end_mm
        known_mm, distinct = np.unique(line.arc_mm, return_index=True)
        arc_mm = np.linspace(0, line.length_mm, int(line.length_mm / _STEP_MM) + 2)
        curve = CubicSpline(known_mm, line.points_mm[distinct])
        tangents = gaussian_filter1d(curve(arc_mm, 1), _STRAIGHTENING_MM / _STEP_MM, axis=0, mode="nearest")
        parts.append((curve(arc_mm), start_mm + arc_mm, tangents, np.full(len(arc_mm), piece)))
        start_mm += line.length_mm
    points_mm, distances_mm, tangents, pieces = map(np.concatenate, zip(*parts, strict=True))
    axes = untwisted_poses(points_mm, tangents)[:, :3, [2, 0, 1]].swapaxes(1, 2)
    return Route(points_mm, distances_mm, axes, pieces, tuple(gaps))


def _stations(wall: Wall, caster: RayCaster, route: Route) -> np.ndarray:
    """The nearest station may be in a loop that touches this one. Where it is out of sight, go by the wall."""
    stations = KDTree(route.points_mm).query(wall.centres_mm, eps=0.02, workers=-1)[1]
    origins_mm = route.points_mm.astype(np.float32).take(stations, axis=0)
    offsets_mm = wall.centres_mm - origins_mm
    in_sight = reaches(caster, origins_mm, offsets_mm, np.arange(len(stations)))
    in_sight &= np.einsum("ij,ij->i", offsets_mm, wall.outward) > 0
    links = wall.neighbours.tocoo()
    open_links = ~(in_sight[links.row] & in_sight[links.col])
    links.data = links.data * open_links
    links.eliminate_zeros()
    rim = np.unique(np.concatenate([links.row, links.col]))
    if in_sight[rim].any():
        sources = dijkstra(links, False, rim[in_sight[rim]], return_predecessors=True, min_only=True)[2]
        stations[sources >= 0] = stations[sources[sources >= 0]]
    return stations


def place_wall(wall: Wall, caster: RayCaster, route: Route) -> Places:
    stations = _stations(wall, caster, route)
    offsets_mm = wall.centres_mm - route.points_mm.astype(np.float32).take(stations, axis=0)
    along, up, side = np.einsum("nij,nj->in", route.axes.astype(np.float32).take(stations, axis=0), offsets_mm)
    # Wall beyond the end of a piece belongs to that end, not to the gap.
    lowest = route.distances_mm[np.searchsorted(route.pieces, route.pieces)]
    highest = route.distances_mm[np.searchsorted(route.pieces, route.pieces, side="right") - 1]
    distances_mm = np.clip(route.distances_mm[stations] + along, lowest[stations], highest[stations])
    return Places(stations, distances_mm, np.arctan2(side, up) % (2 * np.pi), lengths(offsets_mm))
