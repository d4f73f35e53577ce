"""Lumpy sessile, flat and stalked polyps, set into the wall where the centerline can see them."""

import numpy as np

from sim2real_endo.endoscope.chance import chance, log_uniform
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.shapes import grid_triangles
from sim2real_endo.endoscope.vectors import look_along, ramp, transform, unit
from sim2real_endo.endoscope.wall import HOLLOW, NORMAL, TINT, VASCULAR, Tissue, make_tissue
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import ColonGeometry

_RINGS, _SIDES = 40, 49


def grow_polyps(geometry: ColonGeometry, wall: RayCaster, count: int, seed: int) -> list[Tissue]:
    rng = chance(seed, "polyps")
    centres = np.concatenate([line.points_mm for line in geometry.centerlines])
    polyps: list[Tissue] = []
    for _ in range(50 * count):
        origin, direction = centres[rng.integers(len(centres))], unit(rng.normal(size=(1, 3)))
        hit = wall.cast(origin, direction)
        inward = -wall.face_normals(hit.triangle)[0]
        if hit.triangle[0] < 0 or inward @ direction[0] > -0.6:
            continue
        foot = origin + direction[0] * hit.distance[0]
        # Small enough to leave the way along the centerline open.
        radius_mm = min(log_uniform(rng, 2.5, 9), 0.3 * float(np.linalg.norm(centres - foot, axis=1).min()))
        if radius_mm > 1:
            polyps.append(_polyp(rng, look_along(foot, inward, rng.normal(size=3)), radius_mm))
        if len(polyps) == count:
            return polyps
    raise UserError("The lumen is too narrow to hold polyps. Leave out --polyps.")


def _polyp(rng: np.random.Generator, place: np.ndarray, radius_mm: float) -> Tissue:
    polar, around = np.meshgrid(np.linspace(0, np.pi, _RINGS), np.linspace(0, 2 * np.pi, _SIDES), indexing="ij")
    ball = np.stack([np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)], -1).reshape(-1, 3)
    waves = rng.normal(size=(3, 24)) * np.geomspace(1.2, 7, 24)
    lumps = (np.sin(ball @ waves + rng.uniform(0, 7, 24)) * np.geomspace(1, 0.25, 24)).sum(axis=1) / 2
    height, lift = [(0.45, 0.0), (0.7, 0.05), (0.8, 0.3), (0.8, 0.75)][rng.integers(4)]
    points = ball * (1 + rng.uniform(0.03, 0.13) * lumps)[:, None] * [1, rng.uniform(0.8, 1.1), height]
    points[:, 2] += lift
    # The underside becomes a stalk that reaches well into the wall, however that curves.
    points[:, 2] -= ramp(ball[:, 2], -0.8, -0.95) * 0.8
    triangles = grid_triangles(_RINGS, _SIDES)[:, ::-1]
    # The seam and the poles share vertices, so that they shade smoothly.
    _, first, welded = np.unique(ball.round(6) + 0.0, axis=0, return_index=True, return_inverse=True)
    polyp = make_tissue(transform(place, points * radius_mm), first[welded.ravel()][triangles].astype(np.int32), 0)
    head = ramp(points[:, 2], 0, 0.45 * height)[:, None]
    polyp.traits[:, NORMAL] = unit(polyp.traits[:, NORMAL] + (1 - head) * place[:3, 2])
    redness = rng.uniform(-0.15, 0.6) + 0.08 * lumps[:, None]
    polyp.traits[:, TINT] = head * (redness * [-0.15, -1, -0.7] + rng.uniform(0, 0.15))
    polyp.traits[:, VASCULAR], polyp.traits[:, HOLLOW] = 1 - 0.8 * head[:, 0], 0.6 - head[:, 0]
    return polyp
