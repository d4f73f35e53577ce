"""The pockets of gas in a scan, measured so that they can be judged."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2real_endo.colon.body import Body
from sim2real_endo.colon.branches import Branches, find_catheter, find_ileum, lowest_chamber
from sim2real_endo.colon.chambers import Chambers, cell_factors
from sim2real_endo.colon.volume import Volume

SMALLEST_POCKET_ML = 0.25


@dataclass
class Pocket:
    """Connected gas, with the tagged fluid under it."""

    volume_ml: float
    point_mm: np.ndarray
    """A point inside."""
    members: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """Its chambers. The air round the patient has none."""
    kind: str = ""
    reason: str = ""
    kept: bool = False
    overruled: bool = False
    doubtful: bool = False
    id: int = 0

    def judge(self, kind: str, reason: str) -> None:
        self.kind, self.reason, self.kept, self.doubtful = kind, reason, kind == "colon", False

    def describe(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "volume_ml": round(self.volume_ml, 1),
            "point_mm": np.round(self.point_mm, 1).tolist(),
            "kind": self.kind,
            "kept": self.kept,
            "overruled": self.overruled,
            "reason": self.reason,
        }


def _pocket_of(chambers: Chambers, members: np.ndarray, ct: Volume) -> Pocket:
    widest = chambers.peaks[members[chambers.radius_mm[members].argmax()]]
    return Pocket(float(chambers.volume_ml[members].sum()), ct.to_mm(chambers.voxels[widest]), members)


def outer_pocket(ct: Volume, body: Body) -> list[Pocket]:
    count, factors = int(np.count_nonzero(body.outer_air)), cell_factors(ct)
    if not count:
        return []
    cell = np.array(np.unravel_index(body.outer_air.argmax(), body.outer_air.shape))
    pocket = Pocket(count * ct.voxel_ml * float(factors.prod()), ct.to_mm(cell * factors + factors // 2))
    pocket.judge("outside air", "It lies outside the body's outline, with the table and any clothing.")
    return [pocket]


def _air_contact_mm2(chambers: Chambers, ct: Volume, body: Body) -> np.ndarray:
    """For each chamber, the area through which it opens into outer air in the next slice."""
    level, row, column = (chambers.voxels // cell_factors(ct)).T
    top = len(body.outer_air) - 1
    touches = (
        body.outer_air[np.minimum(level + 1, top), row, column] | body.outer_air[np.maximum(level - 1, 0), row, column]
    )
    return np.bincount(chambers.chamber, touches) * chambers.clearance_map.spacing_mm[1:].prod()


def inner_pockets(chambers: Chambers, ct: Volume, body: Body) -> list[Pocket]:
    """Connected regions, less their ileum and catheter, which are pockets of their own. Few are judged yet."""
    contact_mm2 = _air_contact_mm2(chambers, ct, body)
    listed = np.flatnonzero(np.bincount(chambers.region, chambers.volume_ml) >= SMALLEST_POCKET_ML)
    pockets = [_pocket_of(chambers, np.flatnonzero(chambers.region == region), ct) for region in listed]
    for pocket in pockets:
        if contact_mm2[pocket.members].sum() > 0.15 * (pocket.volume_ml * 1000) ** (2 / 3):
            pocket.judge("outside air", "It is a fold of skin or a gap in the table, wide open to the outside.")
    inner = [pocket for pocket in pockets if not pocket.kind and pocket.volume_ml > 15]
    if not inner:
        return pockets
    floor_mm = chambers.centre_mm[lowest_chamber(chambers, np.concatenate([pocket.members for pocket in inner])), 2]
    for pocket in inner:
        branches = Branches(chambers, pocket.members)
        for members, kind, reason in (
            (
                find_catheter(branches, contact_mm2 > 0, floor_mm),
                "catheter",
                "It is a thin tube that leaves the rectum downward.",
            ),
            (
                find_ileum(branches, body.middle_mm[0], floor_mm),
                "small bowel",
                "It is a narrow branch off the cecum: the terminal ileum.",
            ),
        ):
            if len(members):
                pockets.append(_pocket_of(chambers, members, ct))
                pockets[-1].judge(kind, reason)
                pocket.members = np.setdiff1d(pocket.members, members)
                pocket.volume_ml -= pockets[-1].volume_ml
    return pockets
