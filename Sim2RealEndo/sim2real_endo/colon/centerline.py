"""A smooth path down the middle of each piece of a lumen."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sim2real_endo.colon.branches import Branches, find_ileum, lowest_chamber
from sim2real_endo.colon.chain import Link, Stretch, best_chain
from sim2real_endo.colon.chambers import Chambers, find_chambers
from sim2real_endo.colon.curves import resample
from sim2real_endo.colon.routes import END_CLEARANCE_WEIGHT, find_route
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import arc_of

Point = tuple[float, float, float]

_SMALLEST_PIECE_ML = 1.0
_MOST_PIECES = 30
_WORTH_ANY_GAP_MM = 1e5
_STEP_MM = 1.5
_LAST_STRETCH_MM = 50.0
_ROOMY_MM = 5.0
_FARTHEST_GIVEN_END_MM = 10.0


@dataclass(frozen=True)
class Piece:
    path_mm: np.ndarray
    """(n, 3), in fine steps from the rectal end."""
    cells: np.ndarray
    """The cells of the chambers that it fills."""


def _climb(chambers: Chambers, cell: int) -> list[int]:
    cells = [cell]
    while (cell := chambers.uphill[cell]) != cells[-1]:
        cells.append(cell)
    return cells


def _cells_along(chambers: Chambers, route: np.ndarray) -> list[int]:
    """From peak to peak through the doors, by neighbouring cells."""
    cells = [chambers.peaks[route[0]]]
    for chamber, door in zip(route, chambers.doors[chambers.passage_between(route[:-1], route[1:])], strict=False):
        near, far = door if chambers.chamber[door[0]] == chamber else door[::-1]
        cells += _climb(chambers, near)[::-1] + _climb(chambers, far)
    return cells


def _without_detours(cells: list[int]) -> list[int]:
    """Cut out each stretch that returns to a cell."""
    last = {cell: place for place, cell in enumerate(cells)}
    direct, place = [], 0
    while place < len(cells):
        direct.append(cells[place])
        place = last[cells[place]] + 1
    return direct


def _end_cell(chambers: Chambers, stretch: Stretch, route: np.ndarray) -> int:
    """Where to stop: the roomy cell near the end of a route that lies farthest along its last straight course."""
    centre_mm = chambers.centre_mm[route]
    back_mm = arc_of(centre_mm[::-1])[::-1]
    last = route[back_mm <= _LAST_STRETCH_MM]
    anchor_mm = resample(centre_mm[::-1], 1.0)[: int(_LAST_STRETCH_MM) + 1][-1]
    beside = chambers.passages[np.isin(chambers.passages, last).any(axis=1) & (chambers.width_mm > _ROOMY_MM)]
    room_mm = min(_ROOMY_MM, chambers.radius_mm[last].max())
    cells = np.flatnonzero(
        np.isin(chambers.chamber, np.intersect1d(np.union1d(last, beside), stretch.members))
        & (chambers.clearance_mm >= room_mm)
    )
    course = centre_mm[-1] - anchor_mm if len(route) > 1 else np.array([0, 0, 1])
    ahead_mm = chambers.points_mm[cells] @ course / np.linalg.norm(course)
    return int(cells[np.argmax(ahead_mm + END_CLEARANCE_WEIGHT * chambers.clearance_mm[cells])])


def _relax(path_mm: np.ndarray, clearance: Volume) -> np.ndarray:
    """Straighten a path while it climbs away from the wall. No point moves to where the wall is much nearer."""
    probes = np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])

    def clearance_at(points_mm: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(clearance.values, np.moveaxis(clearance.to_index(points_mm), -1, 0), order=1)

    for _ in range(6):
        path_mm = resample(path_mm, _STEP_MM)
        if len(path_mm) < 3:
            break
        for _ in range(10):
            around = clearance_at(path_mm[1:-1] + probes[:, None] * 1.5)
            room_mm, uphill = around[0], (around[1:4] - around[4:]).T / 3
            along = path_mm[2:] - path_mm[:-2]
            along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
            uphill -= along * (uphill * along).sum(axis=1, keepdims=True)
            pull = (path_mm[2:] + path_mm[:-2]) / 2 - path_mm[1:-1]
            # The narrower the lumen, the more the middle of it matters and the less a straight course.
            move = 0.8 * pull + uphill * np.clip(2.0 / (room_mm + 1e-3), 0.1, 0.8)[:, None]
            safe = clearance_at(path_mm[1:-1] + move) >= np.minimum(room_mm - 0.02, 2.5)
            path_mm[1:-1] += move * safe[:, None]
    return path_mm


def _trace(chambers: Chambers, stretch: Stretch, first: int | None, last: int | None) -> np.ndarray:
    route = stretch.route
    first = _end_cell(chambers, stretch, route[::-1]) if first is None else first
    last = _end_cell(chambers, stretch, route) if last is None else last
    ends = chambers.chamber[[first, last]]
    if (ends != route[[0, -1]]).any():
        route = find_route(chambers, stretch.members, *ends)
    cells = _climb(chambers, first) + _cells_along(chambers, route) + _climb(chambers, last)[::-1]
    return chambers.points_mm[_without_detours(cells)]


def _cell_at(chambers: Chambers, point_mm: Point | None, flag: str) -> int | None:
    if point_mm is None:
        return None
    distance_mm = np.linalg.norm(chambers.points_mm - point_mm, axis=1)
    if distance_mm.min() > _FARTHEST_GIVEN_END_MM:
        raise UserError(
            f"{flag} lies {distance_mm.min():.0f} mm from the lumen. Give a point inside it, in LPS: Slicer shows RAS, "
            "whose first two numbers have the opposite sign."
        )
    roomy = distance_mm + 100 * (chambers.clearance_mm < 2.5) * (distance_mm > 0)
    return int(roomy.argmin() if roomy.min() <= _FARTHEST_GIVEN_END_MM else distance_mm.argmin())


def _from_rectum(chambers: Chambers, stretch: Stretch, rectum: int) -> Stretch:
    """Start at the lowest chamber, which the longest route may miss, unless the bowel only dips there and goes on."""
    distance_mm = np.linalg.norm(chambers.centre_mm[stretch.route] - chambers.centre_mm[rectum], axis=1)
    nearest, arc_mm = distance_mm.argmin(), arc_of(chambers.centre_mm[stretch.route])
    on_route = distance_mm[nearest] < 2 * chambers.radius_mm[stretch.route[nearest]] + 10
    from_end_mm = min(arc_mm[nearest], arc_mm[-1] - arc_mm[nearest])
    if on_route and from_end_mm > _LAST_STRETCH_MM:
        return stretch
    return Stretch.of(chambers, stretch.members, rectum)


def _regions(chambers: Chambers, given: list[int]) -> list[np.ndarray]:
    """The chambers of each region that gets a path: the large ones, and any that holds a given end."""
    volume_ml = np.bincount(chambers.region, chambers.volume_ml)
    largest = np.argsort(-volume_ml)[:_MOST_PIECES]
    chosen = {largest[0], *largest[volume_ml[largest] >= _SMALLEST_PIECE_ML], *chambers.region[given]}
    return [np.flatnonzero(chambers.region == region) for region in sorted(chosen)]


def _ordered_stretches(
    chambers: Chambers, start: int | None, end: int | None, anus_mm: np.ndarray | None
) -> list[tuple[Stretch, bool]]:
    """The pieces, less any ileum, from the rectum or chamber `start` on; and whether each route runs backward."""
    given = [chamber for chamber in (start, end) if chamber is not None]
    regions = _regions(chambers, given)
    lowest = lowest_chamber(chambers, np.concatenate(regions))
    anus_mm = chambers.centre_mm[lowest] if anus_mm is None else anus_mm
    rectum = lowest if np.linalg.norm(chambers.centre_mm[lowest] - anus_mm) < _LAST_STRETCH_MM else None
    stretches, first = [], None
    for place, members in enumerate(regions):
        ileum = find_ileum(Branches(chambers, members), anus_mm[0], anus_mm[2])
        members = members if np.isin(given, ileum).any() else np.setdiff1d(members, ileum)
        head, tail = (chamber if chamber in members else None for chamber in (start, end))
        stretch = Stretch.of(chambers, members, head, tail)
        if head is not None:
            first = Link(place, 0)
        elif start is None and rectum is not None and rectum in members:
            stretch = stretch if tail is not None else _from_rectum(chambers, stretch, rectum)
            first = Link(place, 0 if tail is not None else stretch.end_nearest(anus_mm))
        stretches.append(stretch)
    chain = best_chain(stretches, np.full(len(stretches), _WORTH_ANY_GAP_MM), anus_mm, first)
    chain[1:] = sorted(chain[1:], key=lambda link: end in stretches[link.stretch].members)
    return [(stretches[link.stretch], link.entry == 1 and end not in stretches[link.stretch].members) for link in chain]


def trace_pieces(
    mask: Volume, start_mm: Point | None, end_mm: Point | None, anus_mm: np.ndarray | None
) -> tuple[Chambers, list[Piece]]:
    """One path for each piece of a lumen, from the rectum or `start_mm` to the cecum or `end_mm`.

    Without `anus_mm`, the lumen's lowest part is taken for the rectum.
    """
    too_small = UserError("The lumen is too small or too thin to hold a path. Check that it is the colon.")
    chambers = find_chambers(mask)
    if chambers is None:
        raise too_small
    cells = _cell_at(chambers, start_mm, "--start-mm"), _cell_at(chambers, end_mm, "--end-mm")
    start, end = (None if cell is None else int(chambers.chamber[cell]) for cell in cells)
    pieces = []
    for stretch, backward in _ordered_stretches(chambers, start, end, anus_mm):
        head = cells[0] if start in stretch.members else None
        tail = cells[1] if end in stretch.members else None
        path_mm = _trace(chambers, stretch, head, tail)
        for place, cell, point_mm in ((0, head, start_mm), (-1, tail, end_mm)):
            if cell is not None and np.linalg.norm(path_mm[place] - point_mm) < chambers.clearance_mm[cell]:
                path_mm[place] = point_mm
        if len(path_mm) > 2:
            in_region = chambers.region == chambers.region[stretch.members[0]]
            path_mm = _relax(path_mm[::-1] if backward else path_mm, chambers.clearance_map)
            pieces.append(Piece(path_mm, np.flatnonzero(in_region[chambers.chamber])))
    if not pieces:
        raise too_small
    return chambers, pieces
