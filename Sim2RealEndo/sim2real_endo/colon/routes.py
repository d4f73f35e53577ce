"""The way from one end of a piece of bowel to the other, as a row of chambers."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from sim2real_endo.colon.chambers import Chambers
from sim2real_endo.geometry import arc_of

# An end is worth going to only if the way gained exceeds this many times the clearance lost. Above 1, so that a path
# stops at the centre of a rounded end.
END_CLEARANCE_WEIGHT = 1.5
_SHORT_LOOP_MM = 130.0
"""Two ways that part and meet again within this length run through the same stretch of lumen."""
_NECK_RATIO = 0.6
_NECK_COST_MM = 500.0
_LEAST_GAIN_MM = 60.0
_NARROWEST_WAY_MM = 1.3


def _backtrack(previous: np.ndarray, end: int) -> np.ndarray:
    route = [end]
    while previous[route[-1]] >= 0:
        route.append(previous[route[-1]])
    return np.array(route[::-1])


def _farthest(chambers: Chambers, graph: sparse.csr_array, source: int, end: int | None = None) -> np.ndarray:
    """The shortest route from `source` to `end`, or to the chamber that is farthest away."""
    reach_mm, previous = csgraph.dijkstra(graph, indices=source, return_predecessors=True)
    score = np.where(np.isfinite(reach_mm), reach_mm + END_CLEARANCE_WEIGHT * chambers.radius_mm, -1)
    return _backtrack(previous, int(score.argmax()) if end is None else end)


def _longest(
    chambers: Chambers, graph: sparse.csr_array, inside: int, start: int | None, end: int | None
) -> np.ndarray:
    if start is None:
        start = int(_farthest(chambers, graph, inside if end is None else end)[-1])
    return _farthest(chambers, graph, start, end)


def _loop_lengths(chambers: Chambers, tree: np.ndarray, root: int, passages: np.ndarray) -> np.ndarray:
    """How far apart the tree has the two sides of each passage, exactly up to a short loop's length."""
    depth_mm, parent = csgraph.dijkstra(chambers.graph_of(tree), indices=root, return_predecessors=True)
    first, second = chambers.passages[passages].T.copy()
    both_mm, length_mm = depth_mm[first] + depth_mm[second], np.zeros(len(passages))
    active = np.arange(len(passages))
    while len(active := active[(first[active] != second[active]) & (length_mm[active] <= _SHORT_LOOP_MM)]):
        one, other = first[active], second[active]
        deeper = depth_mm[one] > depth_mm[other]
        first[active], second[active] = np.where(deeper, parent[one], one), np.where(deeper, other, parent[other])
        length_mm[active] = both_mm[active] - depth_mm[first[active]] - depth_mm[second[active]]
    return length_mm


def _neck_ratios(chambers: Chambers, route: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The passages of a route that are the narrowest within 2 cm, and their width over the calibre on both sides."""
    passages, arc_mm = chambers.passage_between(route[:-1], route[1:]), arc_of(chambers.centre_mm[route])
    width_mm, radius_mm = chambers.width_mm[passages], chambers.radius_mm[route]
    ahead_mm = arc_mm - (arc_mm[1:] + arc_mm[:-1])[:, None] / 2
    own = np.arange(len(route)) - np.arange(len(passages))[:, None]
    before = (radius_mm * (((ahead_mm > -20) & (own <= 0)) | (own == 0))).max(axis=1)
    after = (radius_mm * (((ahead_mm < 20) & (own > 0)) | (own == 1))).max(axis=1)
    narrowest = width_mm <= np.where(np.abs(ahead_mm[:, 1:]) < 20, width_mm, np.inf).min(axis=1)
    return passages[narrowest], (width_mm / np.minimum(before, after))[narrowest]


def _merit_mm(chambers: Chambers, route: np.ndarray) -> float:
    """A route's length, less a price for each place that looks like a hole in a wall."""
    if len(route) < 2:
        return 0.0
    necks = np.maximum(_NECK_RATIO - _neck_ratios(chambers, route)[1], 0).sum()
    return float(arc_of(chambers.centre_mm[route])[-1] - _NECK_COST_MM * necks)


def _openings(chambers: Chambers, passages: np.ndarray, tree: np.ndarray, root: int) -> list[int]:
    """The passages that the tree leaves out and that close a long loop: the widest at each place."""
    passages = passages[chambers.width_mm[passages] > _NARROWEST_WAY_MM]
    passages = passages[_loop_lengths(chambers, tree, root, passages) > _SHORT_LOOP_MM]
    passages = passages[np.argsort(-chambers.width_mm[passages])]
    found: list[int] = []
    while len(passages) and len(found) < 30:
        found.append(passages[0])
        place_mm = chambers.points_mm[chambers.doors[passages, 0]]
        passages = passages[np.linalg.norm(place_mm - place_mm[0], axis=1) > 20]
    return found


def _without_short_cuts(
    chambers: Chambers, passages: np.ndarray, tree: np.ndarray, root: int, start: int | None, end: int | None
) -> np.ndarray:
    """Mend a tree that runs through a hole between two loops because the true way is somewhere narrower still.

    A short cut leaves part of the bowel unvisited. So open each other way round in turn, close a neck of the loop that
    this makes, and keep the exchange that lengthens the route most, until none does.
    """

    def merit_mm(candidate: np.ndarray) -> float:
        return _merit_mm(chambers, _longest(chambers, chambers.graph_of(candidate), root, start, end))

    for _ in range(12):
        graph, exchanges = chambers.graph_of(tree), []
        for opening in _openings(chambers, passages, tree, root):
            necks, ratios = _neck_ratios(chambers, _farthest(chambers, graph, *chambers.passages[opening]))
            exchanges += [
                np.where(tree == necks[at], opening, tree) for at in np.argsort(ratios)[:4] if ratios[at] < 0.8
            ]
        best = max(exchanges, key=merit_mm, default=None)
        if best is None or merit_mm(best) < merit_mm(tree) + _LEAST_GAIN_MM:
            break
        tree = best
    return tree


def find_route(chambers: Chambers, members: np.ndarray, start: int | None = None, end: int | None = None) -> np.ndarray:
    """The chambers from one end of a connected set to the other, or from `start` or to `end`."""
    root = int(members[chambers.radius_mm[members].argmax()])
    passages = np.flatnonzero(np.isin(chambers.passages, members).all(axis=1))
    tree = np.intersect1d(passages, chambers.widest_passages)
    tree = _without_short_cuts(chambers, passages, tree, root, start, end)
    # A tree winds about in a wide sac. With the passages that close short loops, distances are true again.
    passages = passages[_loop_lengths(chambers, tree, root, passages) <= _SHORT_LOOP_MM]
    roomy = chambers.width_mm[passages] > 0.5 * chambers.radius_mm[chambers.passages[passages]].min(axis=1)
    passages = np.union1d(tree, passages[roomy])
    route = _longest(chambers, chambers.graph_of(passages), root, start, end)
    central = chambers.graph_of(passages, chambers.width_mm[passages].astype(float) ** -3)
    return _farthest(chambers, central, route[0], route[-1])
