"""The shapes of one seeded patient, in LPS millimetres, with the anus near z = 30 and the midline at x = 0."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from sim2real_endo.colon.phantom.tube import STEP_MM, Polyp, Tube

# Rows of x, y, z and radius.
_COLON = np.array(
    [
        (0, 42, 52, 15),  # rectum
        (0, 58, 88, 21),
        (2, 48, 125, 15),
        (-18, 12, 140, 12),  # sigmoid
        (-22, -28, 112, 12),
        (14, -48, 92, 12),
        (52, -34, 112, 12),
        (86, -4, 150, 13),  # descending
        (108, 22, 205, 14),
        (114, 34, 265, 15),
        (110, 36, 320, 16),
        (100, 12, 356, 18),  # splenic flexure
        (94, -26, 336, 18),
        (74, -50, 282, 19),  # transverse
        (34, -62, 236, 19),
        (-14, -62, 234, 20),
        (-54, -54, 272, 20),
        (-82, -30, 312, 20),  # hepatic flexure
        (-102, 10, 304, 21),
        (-108, 22, 256, 23),  # ascending
        (-102, 6, 204, 25),
        (-88, -14, 156, 25),  # cecum
    ],
    float,
)
_STOMACH = np.array([(52, 14, 372, 20), (44, -14, 350, 24), (22, -34, 318, 19), (-8, -30, 306, 11)], float)
_SMALL_BOWEL = (
    np.array([(20, -8, 262, 8), (56, -2, 246, 10), (66, -12, 212, 10), (44, -30, 186, 9), (58, -52, 166, 9)], float),
    np.array([(18, -2, 176, 8), (20, -36, 160, 10), (8, -62, 150, 10), (-18, -64, 172, 9), (-8, -38, 192, 8)], float),
)
_THINNEST_WALL_MM = 3.0


@dataclass(frozen=True)
class Patient:
    colon: Tube
    pieces: tuple[Tube, ...]
    """The colon, less its collapsed stretches."""
    stomach: Tube
    small_bowel: tuple[Tube, ...]
    ileum: Tube
    """It opens into the cecum through a narrow valve."""
    catheter: Tube
    """From inside the rectum to the open air."""


def _wall_between(first: Tube, second: Tube) -> np.ndarray:
    return cdist(first.axis_mm[::8], second.axis_mm[::8]) - first.radius_mm[::8, None] - second.radius_mm[::8]


def _jittered(controls: np.ndarray, shift_mm: float, rng: np.random.Generator) -> Tube:
    moves = np.clip(rng.normal(0, shift_mm, (len(controls), 3)), -1.6 * shift_mm, 1.6 * shift_mm)
    radius_mm = controls[:, 3] * rng.uniform(0.85, 1.08) * rng.uniform(0.93, 1.07, len(controls))
    return Tube.through(np.column_stack([controls[:, :3] + moves, radius_mm]))


def _draw_colon(rng: np.random.Generator) -> Tube:
    """A colon whose loops may lie close, but never run into each other."""
    while True:
        tube = _jittered(_COLON, 5.0, rng)
        arc_mm = np.arange(len(tube.axis_mm))[::8] * STEP_MM
        bend = np.linalg.norm(np.gradient(tube.frames[0], STEP_MM, axis=0), axis=1)
        apart = _wall_between(tube, tube)[np.abs(arc_mm[:, None] - arc_mm) > 90].min() > _THINNEST_WALL_MM
        if apart and (bend * tube.radius_mm).max() < 0.95:
            break
    at_mm = 90 + rng.uniform(17, 30, 200).cumsum()
    at_mm = at_mm[at_mm < arc_mm[-1] - 25]
    shapes = rng.uniform((2.5, 0.2, 0), (4.0, 0.38, 0.8), (len(at_mm), 3))
    return replace(tube, folds=np.column_stack([at_mm, shapes]))


def _squeezed(tube: Tube, others: list[Tube], narrowest_mm: float = -np.inf) -> Tube:
    """The tube, made slimmer wherever it would press into another."""
    room_mm = np.min([(cdist(tube.axis_mm, o.axis_mm[::4]) - o.radius_mm[::4]).min(axis=1) for o in others], axis=0)
    return replace(tube, radius_mm=np.minimum(tube.radius_mm, room_mm - _THINNEST_WALL_MM).clip(narrowest_mm))


def _draw_polyps(colon: Tube, open_stations: np.ndarray, count: int, rng: np.random.Generator) -> tuple[Polyp, ...]:
    """Sessile polyps between folds. The first is 6 mm across, the smallest that matters."""
    between = np.round((colon.folds[1:, 0] + colon.folds[:-1, 0]) / 2 / STEP_MM).astype(int)
    between = between[np.isin(between - 30, open_stations) & np.isin(between + 30, open_stations)]
    polyps: list[Polyp] = []
    for station in rng.permutation(between)[:count]:
        diameter_mm = rng.uniform(6, min(12, max(6, 0.6 * colon.radius_mm[station]))) if polyps else 6.0
        turn = rng.uniform(0, 2 * np.pi)
        outward = np.cos(turn) * colon.frames[1, station] + np.sin(turn) * colon.frames[2, station]
        centre_mm = colon.axis_mm[station] + outward * (colon.radius_mm[station] - 0.15 * diameter_mm)
        polyps.append(Polyp(centre_mm, float(diameter_mm), centre_mm - outward * diameter_mm / 2))
    return tuple(polyps)


def _open_spans(colon: Tube, collapses: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    count = len(colon.axis_mm)
    edges = [0]
    for share in np.sort(rng.choice([0.2, 0.38, 0.58, 0.74], collapses, replace=False)):
        station = int(count * (share + rng.uniform(-0.02, 0.02)))
        half = int((colon.radius_mm[station] + rng.uniform(6, 20)) / STEP_MM)
        edges += [station - half, station + half]
    edges.append(count)
    return list(zip(edges[::2], edges[1::2], strict=True))


def _draw_ileum(colon: Tube, rng: np.random.Generator) -> Tube:
    station = len(colon.axis_mm) - int(14 / STEP_MM)
    inward = np.array([1.0, 0.1, 0.2])
    inward -= colon.frames[0, station] * (inward @ colon.frames[0, station])
    inward /= np.linalg.norm(inward)
    valve_mm = colon.axis_mm[station] + inward * colon.radius_mm[station]
    controls = [(*(valve_mm + inward * along_mm), radius_mm) for along_mm, radius_mm in ((-3, 3), (3, 3), (15, 8))]
    ileum = Tube.through([*controls, (-34, -14, 200, 8), (-36, -6, 230, 9), (-24, -4, rng.uniform(250, 270), 8)])
    return _squeezed(ileum, [colon], narrowest_mm=3)


def draw_patient(rng: np.random.Generator, polyps: int, collapses: int) -> Patient:
    colon = _draw_colon(rng)
    spans = _open_spans(colon, collapses, rng)
    colon = replace(
        colon, polyps=_draw_polyps(colon, np.concatenate([np.arange(*span) for span in spans]), polyps, rng)
    )
    ileum = _draw_ileum(colon, rng)
    organs = [colon, ileum]
    for controls in (_STOMACH, *_SMALL_BOWEL):
        organs.append(_squeezed(_jittered(controls, 3.0, rng), organs))
    rectum_mm = colon.axis_mm[0]
    way_mm = [colon.axis_mm[int(25 / STEP_MM)] + (4, 0, 0), rectum_mm, rectum_mm - (0, 4, 24), (0, 62, 12), (0, 135, 8)]
    catheter = Tube.through([(*point_mm, 2.2) for point_mm in way_mm])
    return Patient(colon, tuple(colon.part(*span) for span in spans), organs[2], tuple(organs[3:]), ileum, catheter)
