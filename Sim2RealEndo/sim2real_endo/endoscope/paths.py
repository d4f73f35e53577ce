"""Where the endoscope goes in a colon: there and back, scattered, or as the user's file says."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation, Slerp

from sim2real_endo.endoscope.chance import chance, sway
from sim2real_endo.endoscope.path_files import holds_curves, read_flight
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.vectors import look_along, unit
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import Centerline, ColonGeometry, arc_of
from sim2real_endo.markups import read_curves
from sim2real_endo.options.render import MAX_FRAMES, SimulationOptions
from sim2real_endo.wording import counted

FPS = 30.0
_STEP_MM = 0.5


@dataclass(frozen=True)
class Flight:
    poses: np.ndarray
    """(n, 4, 4), camera to world."""
    distances_mm: np.ndarray | None
    """Along the centerline from the rectum, gaps not counted. None without a colon."""
    pieces: np.ndarray
    """Which piece of colon each pose is in."""
    fps: float | None
    """None for scattered views."""


@dataclass(frozen=True)
class _Track:
    """Level, forward-looking poses every half millimetre along all pieces."""

    poses: np.ndarray
    radius_mm: np.ndarray
    distances_mm: np.ndarray
    pieces: np.ndarray


def plan_flight(geometry: ColonGeometry, caster: RayCaster, options: SimulationOptions) -> Flight:
    if options.path_file:
        return _users_flight(geometry, caster, options)
    track = _lay_track(geometry.centerlines)
    outside = ~caster.in_lumen(track.poses[:, :3, 3])
    if outside.any():
        raise UserError(
            f"The centerline leaves the lumen {track.distances_mm[outside][0]:.0f} mm from its start. "
            "Move its points back inside, or run `segment` again."
        )
    start_mm, end_mm = options.stretch_mm or (0, np.inf)
    chosen = np.flatnonzero((track.distances_mm >= start_mm) & (track.distances_mm <= end_mm))
    if len(chosen) < 2:
        raise UserError(f"--stretch-mm misses the centerline, which runs from 0 to {track.distances_mm[-1]:.0f} mm.")
    return (_scatter if options.scattered else _there_and_back)(track, chosen, caster, options)


def untwisted_poses(positions_mm: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """Poses that look along `forward` and roll as little as they can."""
    forward, down = unit(forward), np.empty_like(positions_mm)
    carried = np.eye(3)[np.abs(forward[0]).argmin()]
    for index, direction in enumerate(forward):
        carried = carried - direction * (carried @ direction)
        down[index] = carried = carried / max(float(carried @ carried) ** 0.5, 1e-12)
    return look_along(positions_mm, forward, down)


def _lay_track(centerlines: tuple[Centerline, ...]) -> _Track:
    pieces, start_mm = [], 0.0
    for number, line in enumerate(centerlines):
        if len(line.points_mm) < 2 or not line.length_mm > _STEP_MM:
            continue
        arc_mm = np.linspace(0, line.length_mm, int(line.length_mm / _STEP_MM) + 2)
        exact = np.stack([np.interp(arc_mm, line.arc_mm, axis) for axis in line.points_mm.T], axis=1)
        radius_mm = np.interp(arc_mm, line.arc_mm, line.radius_mm)
        rounding = ndimage.gaussian_filter1d(exact, 2 / _STEP_MM, axis=0, mode="nearest") - exact
        allowed = np.minimum(0.2 * radius_mm / (np.linalg.norm(rounding, axis=1) + 1e-9), 1)
        # An operator aims at the lumen a little way ahead.
        ahead = ndimage.gaussian_filter1d(np.gradient(exact, axis=0), 7 / _STEP_MM, axis=0, mode="nearest")
        ahead = ahead[np.minimum(np.arange(len(ahead)) + int(6 / _STEP_MM), len(ahead) - 1)]
        poses = untwisted_poses(exact + rounding * allowed[:, None], ahead)
        pieces.append((poses, radius_mm, start_mm + arc_mm, np.full(len(poses), number)))
        start_mm += line.length_mm
    if not pieces:
        raise UserError("The colon has no centerline to follow. Run `segment` again, or give --path-file.")
    return _Track(*(np.concatenate(column) for column in zip(*pieces, strict=True)))


def _room(caster: RayCaster, poses: np.ndarray, offsets_mm: np.ndarray, share: float) -> np.ndarray:
    """How much of each sideways offset fits into `share` of the way to the wall."""
    return np.minimum(share * caster.cast(poses[:, :3, 3], offsets_mm + 1e-6).distance, 1)


def _sideways(poses: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", poses[:, :3, :2], offsets)


def _turned(poses: np.ndarray, tilts: np.ndarray, rolls: np.ndarray) -> np.ndarray:
    turns = Rotation.from_rotvec(np.pad(tilts, ((0, 0), (0, 1)))) * Rotation.from_rotvec(np.outer(rolls, [0, 0, 1]))
    turned = poses.copy()
    turned[:, :3, :3] = poses[:, :3, :3] @ turns.as_matrix()
    return turned


def _between(poses: np.ndarray, pieces: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Poses at fractional places in a list, jumping rather than flying across a gap between pieces."""
    below = np.minimum(places.astype(int), len(poses) - 2)
    places = np.where(pieces[below] == pieces[below + 1], places, places.round())
    index = np.arange(len(poses))
    result = np.tile(np.eye(4), (len(places), 1, 1))
    result[:, :3, :3] = Slerp(index, Rotation.from_matrix(poses[:, :3, :3]))(places).as_matrix()
    result[:, :3, 3] = np.stack([np.interp(places, index, axis) for axis in poses[:, :3, 3].T], axis=1)
    return result


def _there_and_back(track: _Track, chosen: np.ndarray, caster: RayCaster, options: SimulationOptions) -> Flight:
    """Insertion, then withdrawal still facing the cecum, with the wider sweeps of an inspection."""
    route = np.concatenate([chosen, chosen[-2::-1]])
    rng, travelled_mm = chance(options.seed, "flight"), np.arange(len(route)) * _STEP_MM
    poses = track.poses[route]
    drift = sway(rng, travelled_mm, 110, 2) * options.wobble * 0.6
    drift /= np.maximum(np.linalg.norm(drift, axis=1, keepdims=True) / 0.6, 1)
    offsets_mm = _sideways(poses, drift * ndimage.minimum_filter1d(track.radius_mm, 9)[route, None])
    room = ndimage.uniform_filter1d(ndimage.minimum_filter1d(_room(caster, poses, offsets_mm, 0.7), 41), 21)
    poses[:, :3, 3] += offsets_mm * room[:, None]
    sweeps = options.wobble * np.interp(travelled_mm / travelled_mm[-1], [0.45, 0.55], [0.7, 1.25])[:, None]
    tilts = sway(rng, travelled_mm, 130, 2) * sweeps + 0.02 * options.wobble * sway(rng, travelled_mm, 14, 2)
    poses = _turned(poses, tilts, 1.6 * options.wobble * sway(rng, travelled_mm, 420)[:, 0])
    places = np.linspace(0, len(route) - 1, options.frame_count, endpoint=options.frame_count > 2)
    nearest = route[places.round().astype(int)]
    distances_mm = np.interp(places, np.arange(len(route)), track.distances_mm[route])
    return Flight(_between(poses, track.pieces[route], places), distances_mm, track.pieces[nearest], FPS)


def _scatter(track: _Track, chosen: np.ndarray, caster: RayCaster, options: SimulationOptions) -> Flight:
    """Views from anywhere in the lumen: most up or down it, the rest at the wall."""
    rng, count = chance(options.seed, "scatter"), options.frame_count
    tries = 2 * count + 16
    at = rng.choice(chosen, tries)
    poses = track.poses[at]
    poses[rng.random(tries) < 0.4] *= [-1, 1, -1, 1]
    offsets_mm = _sideways(poses, unit(rng.normal(size=(tries, 2))) * 1.5 * track.radius_mm[at, None])
    reach = _room(caster, poses, offsets_mm, 1) * rng.uniform(0, 0.8, tries)
    poses[:, :3, 3] += offsets_mm * reach[:, None]
    tilts = rng.normal(size=(tries, 2)) * np.where(rng.random((tries, 1)) < 0.6, 0.3, 0.75)
    poses = _turned(poses, tilts, rng.uniform(0, 2 * np.pi, tries))
    # A view pressed against the wall teaches nothing, so those go to the back of the queue.
    fan = np.array([[0, 0, 1], [0.6, 0, 1], [-0.6, 0, 1], [0, 0.6, 1], [0, -0.6, 1]])
    directions = np.einsum("nij,kj->nki", poses[:, :3, :3], fan)
    ahead_mm = caster.cast(np.repeat(poses[:, :3, 3], len(fan), axis=0), directions).distance
    pressed = (np.median(ahead_mm, axis=1) < 7) | (ahead_mm.min(axis=1) < 2)
    kept = np.argsort(pressed, kind="stable")[:count]
    return Flight(poses[kept], track.distances_mm[at[kept]], track.pieces[at[kept]], None)


def _users_flight(geometry: ColonGeometry, caster: RayCaster, options: SimulationOptions) -> Flight:
    path = options.path_file
    assert path is not None
    if holds_curves(path):
        poses, pieces = _along_curves(read_curves(path))
        _refuse_outside(caster, poses, f"The curve in {path} leaves the lumen", "Move that part of it inside.")
        poses = _between(poses, pieces, np.linspace(0, len(poses) - 1, options.frame_count))
    else:
        poses, times_s = read_flight(path)
        _refuse_outside(caster, poses, f"A pose in {path} is outside the lumen", "Poses are camera-to-world, LPS, mm.")
        if times_s is not None and len(poses) > 1:
            poses = _through_keyframes(poses, times_s, options.frames)
            _refuse_outside(caster, poses, f"The way between the keyframes in {path} leaves the lumen", "Add more.")
        elif options.frames:
            if options.frames > len(poses):
                raise UserError(f"{path} has only {counted(len(poses), 'pose')}. Lower --frames, or leave it out.")
            poses = poses[np.linspace(0, len(poses) - 1, options.frames).round().astype(int)]
    if not geometry.centerlines:
        return Flight(poses, None, np.zeros(len(poses), int), FPS)
    track = _lay_track(geometry.centerlines)
    nearest = KDTree(track.poses[:, :3, 3]).query(poses[:, :3, 3])[1]
    return Flight(poses, track.distances_mm[nearest], track.pieces[nearest], FPS)


def _refuse_outside(caster: RayCaster, poses: np.ndarray, problem: str, remedy: str) -> None:
    outside = poses[~caster.in_lumen(poses[:, :3, 3]), :3, 3]
    if len(outside):
        raise UserError(f"{problem}, first at LPS ({', '.join(f'{mm:.1f}' for mm in outside[0])}) mm. {remedy}")


def _along_curves(curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    legs = []
    for points in curves:
        arc_mm = arc_of(points)
        spline = CubicSpline(arc_mm, points, bc_type="natural")
        steps_mm = np.linspace(0, arc_mm[-1], min(int(arc_mm[-1] / _STEP_MM) + 2, 50_000))
        legs.append(untwisted_poses(spline(steps_mm), spline(steps_mm, 1)))
    return np.concatenate(legs), np.repeat(np.arange(len(legs)), [len(leg) for leg in legs])


def _through_keyframes(poses: np.ndarray, times_s: np.ndarray, frames: int | None) -> np.ndarray:
    count = frames or round((times_s[-1] - times_s[0]) * FPS) + 1
    if count > MAX_FRAMES:
        raise UserError(
            f"The keyframes last {count:,} frames, past the limit of {MAX_FRAMES:,}. Give times in seconds."
        )
    moments_s = np.linspace(times_s[0], times_s[-1], count)
    result = _between(poses, np.zeros(len(poses)), np.interp(moments_s, times_s, np.arange(len(poses))))
    # Smooth, but never overshooting a keyframe, which could be beside the wall.
    result[:, :3, 3] = PchipInterpolator(times_s, poses[:, :3, 3])(moments_s)
    return result
