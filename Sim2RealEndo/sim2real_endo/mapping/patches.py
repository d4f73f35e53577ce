"""Connected patches of missed wall, and a place from which to look at each."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.vectors import lengths
from sim2real_endo.mapping.route import Places, Route
from sim2real_endo.mapping.visibility import reaches
from sim2real_endo.mapping.wall import Wall

_SAMPLES = 48
_VIEWING_REACH_MM = 40.0
_VIEWING_SPOTS = 12


@dataclass(frozen=True)
class Patch:
    number: int
    """1 is the largest."""
    area_mm2: float
    distance_mm: float
    """From the rectal end, of `point_mm`."""
    from_mm: float
    to_mm: float
    angle_degrees: float
    piece: int
    """1 is the piece with the rectum."""
    point_mm: list[float]
    """On the patch, near its middle. LPS."""
    viewpoint_mm: list[float]
    """In the lumen, with a clear line to `point_mm`."""


def number_patches(wall: Wall, seen: np.ndarray, smallest_mm2: float) -> np.ndarray:
    """For each triangle its patch's number, by falling area; 0 if it was seen or its patch is too small."""
    missed = np.flatnonzero(~seen)
    numbers = np.zeros(len(seen), np.int32)
    count, components = connected_components(wall.neighbours[missed][:, missed], directed=False)
    areas_mm2 = np.bincount(components, wall.areas_mm2[missed], count)
    ranks = np.empty(count, np.int32)
    ranks[np.argsort(-areas_mm2, kind="stable")] = np.arange(1, count + 1)
    numbers[missed] = np.where(areas_mm2 >= smallest_mm2, ranks, 0)[components]
    return numbers


def _viewpoint(wall: Wall, caster: RayCaster, spots_mm: np.ndarray, middle: int, members: np.ndarray) -> np.ndarray:
    """Of the spots, and one straight off the wall, the one that sees the middle and most of the rest."""
    point_mm, inward = wall.centres_mm[middle], -wall.outward[middle]
    room_mm = float(caster.cast(point_mm + 0.01 * inward, inward[None]).distance[0])
    spots_mm = np.vstack([point_mm + min(0.6 * room_mm, 25.0) * inward, spots_mm]).astype(np.float32)
    sample = np.append(middle, members[:: len(members) // _SAMPLES + 1])
    offsets_mm = wall.centres_mm[sample] - spots_mm[:, None]
    origins_mm, targets = np.repeat(spots_mm, len(sample), axis=0), np.tile(sample, len(spots_mm))
    clear = reaches(caster, origins_mm, offsets_mm.reshape(-1, 3), targets).reshape(len(spots_mm), -1)
    ranges_mm = lengths(offsets_mm) + 1e-6
    facing = np.einsum("sti,ti->st", offsets_mm, wall.outward[sample]) / ranges_mm
    ahead = np.einsum("sti,si->st", offsets_mm, offsets_mm[:, 0]) > 0.5 * ranges_mm * ranges_mm[:, :1]
    shown = np.sqrt(np.maximum(facing, 0)) * (clear & ahead)
    return spots_mm[np.argmax(shown.sum(axis=1) * (shown[:, 0] > 0))]


def describe_patches(wall: Wall, caster: RayCaster, route: Route, places: Places, numbers: np.ndarray) -> list[Patch]:
    listed = np.flatnonzero(numbers)
    listed = listed[np.argsort(numbers[listed], kind="stable")]
    patches = []
    for number, members in enumerate(np.split(listed, np.cumsum(np.bincount(numbers[listed])))[1:-1], start=1):
        areas_mm2, centres_mm = wall.areas_mm2[members], wall.centres_mm[members]
        middle = members[np.argmin(lengths(centres_mm - areas_mm2 @ centres_mm / max(areas_mm2.sum(), 1e-12)))]
        distance_mm = places.distances_mm[middle]
        spots_mm = route.points_mm[np.abs(route.distances_mm - distance_mm) < _VIEWING_REACH_MM]
        viewpoint_mm = _viewpoint(wall, caster, spots_mm[:: len(spots_mm) // _VIEWING_SPOTS + 1], middle, members)
        patches.append(
            Patch(
                number=number,
                area_mm2=float(areas_mm2.sum()),
                distance_mm=float(distance_mm),
                from_mm=float(places.distances_mm[members].min()),
                to_mm=float(places.distances_mm[members].max()),
                angle_degrees=float(np.degrees(places.angles[middle])),
                piece=int(route.pieces[places.stations[middle]]) + 1,
                point_mm=wall.centres_mm[middle].tolist(),
                viewpoint_mm=viewpoint_mm.tolist(),
            )
        )
    return patches
