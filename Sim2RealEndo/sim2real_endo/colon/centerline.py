"""A smooth path down the middle of each piece of a lumen."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sim2real_endo.colon.branches import Branches, find_ileum, pelvic_floor_mm
from sim2real_endo.colon.chain import Stretch, best_chain
from sim2real_endo.colon.chambers import END_CLEARANCE_WEIGHT, Chambers
from sim2real_endo.colon.curves import resample
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError

Point = tuple[float, float, float]

_SMALLEST_PIECE_ML = 1.0
_MOST_PIECES = 30
_STEP_MM = 1.5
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


def _tip(chambers: Chambers, cells: list[int]) -> int:
    """The cell of the last chamber that is best to end at, going on the way that `cells` lead."""
    peak = cells[-1]
    heading = chambers.points_mm[peak] - chambers.points_mm[cells[max(0, len(cells) - 20)]]
    heading /= max(np.linalg.norm(heading), 1e-9)
    roomy = chambers.clearance_mm >= min(5.0, chambers.clearance_mm[peak])
    candidates = np.flatnonzero((chambers.chamber == chambers.chamber[peak]) & roomy)
    ahead_mm = (chambers.points_mm[candidates] - chambers.points_mm[peak]) @ heading
    return int(candidates[np.argmax(ahead_mm + END_CLEARANCE_WEIGHT * chambers.clearance_mm[candidates])])


def _relax(path_mm: np.ndarray, clearance: Volume) -> np.ndarray:
    """Straighten a path while it climbs away from the wall. No point moves to where the wall is much nearer."""
    probes = np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])

    def clearance_at(points_mm: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(clearance.values, np.moveaxis(clearance.to_index(points_mm), -1, 0), order=1)

    for _ in range(8):
        path_mm = resample(path_mm, _STEP_MM)
        if len(path_mm) < 3:
            break
        for _ in range(12):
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


def _trace(chambers: Chambers, route: np.ndarray, first: int | None, last: int | None) -> np.ndarray:
    cells = _cells_along(chambers, route)
    if last is None:
        last = _tip(chambers, cells)
    cells = cells + _climb(chambers, last)[::-1]
    if first is None:
        first = _tip(chambers, cells[::-1])
    return chambers.points_mm[_without_detours(_climb(chambers, first) + cells)]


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


def _stretches(chambers: Chambers, given: list[int]) -> tuple[list[Stretch], np.ndarray]:
    """The pieces, less any ileum, and where the anus is likely to be."""
    volume_ml = np.bincount(chambers.region, chambers.volume_ml)
    largest = np.argsort(-volume_ml)[:_MOST_PIECES]
    regions = {
        largest[0],
        *largest[volume_ml[largest] >= _SMALLEST_PIECE_ML],
        *chambers.region[chambers.chamber[given]],
    }
    everything = np.flatnonzero(np.isin(chambers.region, list(regions)))
    floor_mm = pelvic_floor_mm(chambers, everything)
    anus_mm = chambers.centre_mm[everything[np.abs(chambers.centre_mm[everything, 2] - floor_mm).argmin()]]
    stretches = []
    for region in sorted(regions):
        members = np.flatnonzero(chambers.region == region)
        ileum = find_ileum(Branches(chambers, members), anus_mm[0], floor_mm)
        stretches.append(Stretch.of(chambers, np.setdiff1d(members, ileum)))
    return stretches, anus_mm


def trace_pieces(chambers: Chambers, start_mm: Point | None, end_mm: Point | None) -> list[Piece]:
    """One path for each piece, from the rectum or `start_mm` to the cecum or `end_mm`."""
    start, end = _cell_at(chambers, start_mm, "--start-mm"), _cell_at(chambers, end_mm, "--end-mm")
    stretches, anus_mm = _stretches(chambers, [cell for cell in (start, end) if cell is not None])
    region_of_cell = chambers.region[chambers.chamber]
    regions = [chambers.region[stretch.members[0]] for stretch in stretches]
    first, last = (None if cell is None else regions.index(region_of_cell[cell]) for cell in (start, end))
    origin_mm = anus_mm if start is None else chambers.points_mm[start]
    chain = best_chain(stretches, np.full(len(stretches), 1e5), origin_mm)
    chain.sort(key=lambda link: (link.stretch != first, link.stretch == last))
    pieces = []
    for link in chain:
        stretch = stretches[link.stretch]
        head, tail = start if link.stretch == first else None, end if link.stretch == last else None
        route = chambers.longest_route(
            stretch.members, *(None if c is None else chambers.chamber[c] for c in (head, tail))
        )
        if head is None and tail is None and link.entry:
            route = route[::-1]
        path_mm = _trace(chambers, route, head, tail)
        for place, cell, point_mm in ((0, head, start_mm), (-1, tail, end_mm)):
            if cell is not None and np.linalg.norm(path_mm[place] - point_mm) < chambers.clearance_mm[cell]:
                path_mm[place] = point_mm
        if len(path_mm) > 1:
            cells = np.flatnonzero(region_of_cell == regions[link.stretch])
            pieces.append(Piece(_relax(path_mm, chambers.clearance_map), cells))
    return pieces
