"""The two things that open into a colon and are not colon: the terminal ileum and the rectal catheter."""

import numpy as np
from scipy.sparse import csgraph

from sim2real_endo.colon.chambers import Chambers
from sim2real_endo.colon.routes import END_CLEARANCE_WEIGHT

_WIDEST_SMALL_BOWEL_MM = 17.0
_WIDEST_CATHETER_MM = 5.5
FLEXURE_HEIGHT_MM = 180.0
"""The flexures and the stomach lie at least this far above the lower rectum."""


class Branches:
    """One connected region, seen from its widest chamber. The branch of a chamber is it and all that lie beyond."""

    def __init__(self, chambers: Chambers, members: np.ndarray) -> None:
        self.chambers = chambers
        root = members[chambers.radius_mm[members].argmax()]
        self.order, self.parent = csgraph.depth_first_order(chambers.tree, root)
        self.parent[root] = root
        self.depth_mm = np.nan_to_num(csgraph.dijkstra(chambers.tree, indices=root), posinf=0)
        steps = csgraph.dijkstra(chambers.tree, indices=root, unweighted=True)
        inward = self.order[np.argsort(-steps[self.order])][:-1]
        self._generations = np.split(inward, np.flatnonzero(np.diff(steps[inward])) + 1)
        self.count = self.gather(np.ones(len(chambers.peaks), int), np.add)
        self.widest_mm = self.gather(chambers.radius_mm, np.maximum)
        self.length_mm = self.gather(self.depth_mm, np.maximum) - self.depth_mm[self.parent.clip(0)]
        self.lowest_mm = self.gather(chambers.centre_mm[:, 2], np.minimum)
        self.volume_ml = self.gather(chambers.volume_ml, np.add)

    def gather(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Combine a value over each chamber's branch."""
        result = values.copy()
        for generation in self._generations:
            combine.at(result, self.parent[generation], result[generation])
        return result

    def branch(self, chamber: int) -> np.ndarray:
        first = int(np.flatnonzero(self.order == chamber)[0])
        return self.order[first : first + self.count[chamber]]

    def is_tube(self, chamber: int) -> bool:
        """Whether a branch meets the rest by no more than its own cross-section. Part of a wide sac does not."""
        inside = np.isin(self.chambers.passages, self.branch(chamber))
        opening_mm2 = self.chambers.opening_mm2[inside[:, 0] != inside[:, 1]].sum()
        return bool(
            opening_mm2 < 2 * np.pi * (self.widest_mm[chamber] + 1) ** 2
            and opening_mm2 * 25 < self.volume_ml[chamber] * 1000
        )

    def trunk_radius_mm(self, chamber: int) -> float:
        """The calibre of what a branch leaves from: the widest chamber within a few centimetres back."""
        back, radius_mm = self.parent[chamber], 0.0
        limit_mm = self.depth_mm[back] - 40
        while True:
            radius_mm = max(radius_mm, self.chambers.radius_mm[back])
            if back == self.parent[back] or self.depth_mm[back] < limit_mm:
                return radius_mm
            back = self.parent[back]


def find_ileum(branches: Branches, midline_mm: float, floor_mm: float) -> np.ndarray:
    """The chambers of a long, narrow branch that leaves the lower part of a wide right colon.

    A narrow transverse colon leaves its upper part instead, and a narrow sigmoid leads to the pelvic floor.
    """
    chambers, order = branches.chambers, branches.order
    x_mm, _, z_mm = chambers.centre_mm.T
    slim = (branches.widest_mm < _WIDEST_SMALL_BOWEL_MM) & (branches.length_mm > 40) & (branches.volume_ml > 2)
    for chamber in order[1:][slim[order[1:]]]:
        joint = branches.parent[chamber]
        if x_mm[joint] > midline_mm + 10 or branches.lowest_mm[chamber] < floor_mm + 15:
            continue
        if branches.widest_mm[chamber] > 0.68 * branches.trunk_radius_mm(chamber) or not branches.is_tube(chamber):
            continue
        branch = branches.branch(chamber)
        rest = np.setdiff1d(order, branch)
        right = rest[x_mm[rest] < midline_mm - 20]
        if chambers.volume_ml[right].sum() < 60 or z_mm[right].max() < floor_mm + FLEXURE_HEIGHT_MM:
            continue
        if z_mm[joint] < np.average(z_mm[right], weights=chambers.volume_ml[right]) + 10:
            return branch
    return np.zeros(0, int)


def find_catheter(branches: Branches, open_to_air: np.ndarray, floor_mm: float) -> np.ndarray:
    """The chambers of a thin tube that leaves the rectum downward, with any air at the skin that it ends in."""
    chambers, order = branches.chambers, branches.order
    z_mm = chambers.centre_mm[:, 2]
    reaches_air = branches.gather(open_to_air, np.logical_or) & (branches.volume_ml < 25)
    thin = (chambers.radius_mm < _WIDEST_CATHETER_MM) & ((branches.widest_mm < _WIDEST_CATHETER_MM) | reaches_air)
    downward = (branches.lowest_mm <= z_mm[order].min()) & (branches.lowest_mm < z_mm - 8) & (z_mm < floor_mm + 20)
    found = order[1:][(thin & downward)[order[1:]]]
    return branches.branch(found[0]) if len(found) else np.zeros(0, int)


def lowest_chamber(chambers: Chambers, members: np.ndarray) -> int:
    """The lowest of those that are wider than a catheter: the rectum, if there is one."""
    wide = members[chambers.radius_mm[members] >= _WIDEST_CATHETER_MM]
    members = wide if len(wide) else members
    return int(members[np.argmin(chambers.centre_mm[members, 2] - END_CLEARANCE_WEIGHT * chambers.radius_mm[members])])
