"""A hollow shape as a tree of chambers joined by their widest passages.

The shape is sampled in cells of about 2 mm. Each cell drains toward more clearance, and the cells that reach the same
peak form a chamber. Of the passages between chambers, the tree keeps the widest that are needed to connect them, so a
route through it prefers the lumen to any narrower hole where two loops touch. Millions of voxels become a few thousand
chambers, on which the anatomy is judged and the centerline is found.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from sim2real_endo.colon.filters import blur, pool, sample
from sim2real_endo.colon.volume import Volume, cut_out, extent_of

CELL_MM = 1.9


def cell_factors(volume: Volume) -> np.ndarray:
    """Voxels to a cell, along each axis. At most 6, so that a cell's count of voxels fits a byte."""
    return np.clip(np.round(CELL_MM / volume.spacing_mm), 1, 6).astype(int)


@dataclass(frozen=True)
class Chambers:
    voxels: np.ndarray
    """(cells, 3), the voxel that each cell was sampled at."""
    points_mm: np.ndarray
    """(cells, 3)."""
    clearance_mm: np.ndarray
    """(cells,), the distance to the wall."""
    uphill: np.ndarray
    """(cells,), the neighbour that each cell drains to; a peak drains to itself."""
    chamber: np.ndarray
    """(cells,)."""
    peaks: np.ndarray
    """(chambers,), the cell with the most clearance."""
    doors: np.ndarray
    """(passages, 2), the cells on either side of the widest spot between two chambers."""
    opening_mm2: np.ndarray
    """(passages,), the area over which the two chambers meet."""
    clearance_map: Volume
    cell_ml: float

    @cached_property
    def centre_mm(self) -> np.ndarray:
        return self.points_mm[self.peaks]

    @cached_property
    def radius_mm(self) -> np.ndarray:
        return self.clearance_mm[self.peaks]

    @cached_property
    def volume_ml(self) -> np.ndarray:
        return np.bincount(self.chamber) * self.cell_ml

    @cached_property
    def passages(self) -> np.ndarray:
        """(passages, 2), the chambers that each joins; the lower number comes first."""
        return self.chamber[self.doors]

    @cached_property
    def width_mm(self) -> np.ndarray:
        """(passages,), as a radius."""
        return self.clearance_mm[self.doors].min(axis=1)

    @cached_property
    def _passage_numbers(self) -> sparse.csr_array:
        return self._graph(np.arange(len(self.doors)), np.arange(1, len(self.doors) + 1))

    def passage_between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(first) == 0:
            return np.zeros(0, int)
        return self._passage_numbers[np.minimum(first, second), np.maximum(first, second)] - 1

    def _graph(self, passages: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        first, second = self.passages[passages].T.astype(np.int32)
        return sparse.csr_array((weights, (first, second)), shape=(len(self.peaks),) * 2)

    @cached_property
    def widest_passages(self) -> np.ndarray:
        """The passages of the tree."""
        tree = csgraph.minimum_spanning_tree(self._graph(np.arange(len(self.doors)), 1 / self.width_mm.astype(float)))
        return self.passage_between(*tree.nonzero())

    def graph_of(self, passages: np.ndarray, cost_per_mm: np.ndarray | float = 1.0) -> sparse.csr_array:
        """Distances between the centres of the chambers that these passages join, both ways."""
        first, second = self.centre_mm[self.passages[passages].T]
        graph = self._graph(passages, np.linalg.norm(first - second, axis=1) * cost_per_mm)
        return graph + graph.T

    @cached_property
    def tree(self) -> sparse.csr_array:
        return self.graph_of(self.widest_passages)

    @cached_property
    def region(self) -> np.ndarray:
        """(chambers,), the same number for chambers that are connected."""
        return csgraph.connected_components(self.tree, directed=False)[1]


def distance_inside(solid: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The exact Euclidean distance transform, visiting only the cells inside: a colon fills a twentieth of its box."""
    inside = np.flatnonzero(solid)
    squared = np.zeros(solid.size, np.float32)
    squared[inside] = np.inf
    for stride, step_mm in zip(solid.strides, spacing_mm, strict=True):
        best = squared[inside]
        active, shift = np.arange(len(inside)), 1
        while len(active := active[best[active] > (cost := np.float32((shift * step_mm) ** 2))]):
            cells = inside[active]
            nearest = np.minimum(squared[cells - shift * stride], squared[cells + shift * stride]) + cost
            best[active] = np.minimum(best[active], nearest)
            shift += 1
        squared[inside] = best
    squared[inside] = np.sqrt(best)
    return squared.reshape(solid.shape)


def _clearance(mask: np.ndarray, factors: np.ndarray, spacing_mm: np.ndarray, present: np.ndarray) -> np.ndarray:
    count = pool(mask.view(np.uint8), factors, np.add)
    share = blur(count * np.uint8(255 // factors.prod()), 0.8)
    full = 255 // factors.prod() * factors.prod()
    # A speck of noise in open lumen is not a wall.
    solid = ((count == factors.prod()) | ((share > 0.96 * full) & (count >= factors.prod() - 1))) & present
    clearance_mm = distance_inside(solid, spacing_mm)
    # The share of lumen round a cell ranks those that the wall cuts, and evens out the steps of the grid.
    cells = np.flatnonzero(present)
    cell_mm = spacing_mm.min()
    clearance_mm.ravel()[cells] = np.maximum(clearance_mm.ravel()[cells] - cell_mm, 0) + (
        (share.ravel()[cells] + np.float32(1)) * (cell_mm / full)
    )
    return clearance_mm


def find_chambers(mask: Volume) -> Chambers | None:
    """Divide a mask into chambers. None if no cell lies in it."""
    factors = cell_factors(mask)
    if not (present := sample(mask.values, factors)).any():
        return None
    low, high = extent_of(present)
    fine = cut_out(mask.values, (low - 1) * factors, (high + 1) * factors)
    return divide(mask, low - 1, fine, cut_out(present, low - 1, high + 1))


def divide(grid: Volume, low: np.ndarray, fine: np.ndarray, present: np.ndarray) -> Chambers:
    """The chambers of the cells `present`, which start at cell `low` of a grid and have a border of absent ones.

    `fine` is the mask of the same box, in voxels.
    """
    factors = cell_factors(grid)
    clearance_map = Volume(
        _clearance(fine, factors, grid.spacing_mm * factors, present),
        grid.to_mm(low * factors + (factors - 1) / 2),
        grid.steps_mm * factors[:, None],
    )
    cells = np.flatnonzero(present)
    index = np.stack(np.unravel_index(cells, present.shape), axis=1)
    # Ties are broken at random, so that an even tube is a row of chambers and not one long one.
    clearance_mm = clearance_map.values.ravel()[cells] + np.random.default_rng(0).random(len(cells), np.float32) / 500
    number = np.zeros(present.size, np.int32)
    number[cells] = np.arange(len(cells))
    sampled_at = (index * factors + factors // 2) @ np.array(fine.strides)

    uphill, steepest, links = np.arange(len(cells)), np.zeros(len(cells), np.float32), []
    for axis in range(3):
        # Neighbours are linked only if every voxel between them is open, so that no thin wall is missed.
        linked = present.ravel()[cells + present.strides[axis]]
        for shift in range(1, factors[axis]):
            linked &= fine.ravel()[sampled_at + shift * fine.strides[axis]]
        first = np.flatnonzero(linked)
        second = number[cells[first] + present.strides[axis]]
        links.append((first, second))
        slope = (clearance_mm[second] - clearance_mm[first]) / np.float32(clearance_map.spacing_mm[axis])
        for source, target, rise in ((first, second, slope), (second, first, -slope)):
            better = np.flatnonzero(rise > steepest[source])
            uphill[source[better]], steepest[source[better]] = target[better], rise[better]

    peak = uphill
    while not np.array_equal(peak, higher := peak[peak]):
        peak = higher
    is_peak = uphill == np.arange(len(cells))
    chamber = (is_peak.cumsum() - 1)[peak]
    doors, contacts = _widest_doors(links, chamber, clearance_mm)
    return Chambers(
        voxels=(index + low) * factors + factors // 2,
        points_mm=clearance_map.to_mm(index),
        clearance_mm=clearance_mm,
        uphill=uphill,
        chamber=chamber,
        peaks=np.flatnonzero(is_peak),
        doors=doors,
        opening_mm2=contacts * float(clearance_map.spacing_mm.mean()) ** 2,
        clearance_map=clearance_map,
        cell_ml=clearance_map.voxel_ml,
    )


def _widest_doors(
    links: list[tuple[np.ndarray, np.ndarray]], chamber: np.ndarray, clearance_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of neighbouring chambers, the widest link between them and the number of links."""
    crossings = [np.flatnonzero(chamber[first] != chamber[second]) for first, second in links]
    first, second = (
        np.concatenate([link[side][at] for link, at in zip(links, crossings, strict=True)]) for side in (0, 1)
    )
    swap = chamber[first] > chamber[second]
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    pair = chamber[first] * (chamber.max() + 1) + chamber[second]
    width_um = (np.minimum(clearance_mm[first], clearance_mm[second]) * 1000).astype(np.int64)
    order = np.argsort((pair << 20) - width_um)
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    return np.stack([first[order[starts]], second[order[starts]]], axis=1), np.diff(starts, append=len(order))
