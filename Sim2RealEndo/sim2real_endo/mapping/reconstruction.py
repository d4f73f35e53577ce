"""A clip as surfaces, each with the track of the camera that saw it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sim2real_endo.endoscope.vectors import lengths
from sim2real_endo.errors import UserError
from sim2real_endo.mapping.clip import Clip
from sim2real_endo.mapping.fusion import Volume
from sim2real_endo.mapping.keyframe import MEASURED, PREDICTED, DepthCorrection
from sim2real_endo.mapping.matching import Picture, prepare
from sim2real_endo.mapping.surface import ColouredSurface, frame_surface
from sim2real_endo.mapping.tracking import Track, motion, track
from sim2real_endo.mapping.views import View
from sim2real_endo.progress import Progress

_DETAIL, _SHORT_CLIP_DETAIL, _SHORT_CLIP_KEYFRAMES = 25.0, 50.0, 30
_LEAST_BAND_VOXELS = 1.25  # More would reach through thin folds.
# In median distances to the wall. Predicted depth is poor far away, and its maps must merge though they disagree.
_EXACT_REACH, _PREDICTED_REACH, _PREDICTED_BAND = 4.0, 2.5, 0.16
_FUSED_EVERY_TRAVEL = 0.15
_LEAST_TRAVEL_FOR_SCALE = 0.05


@dataclass(frozen=True)
class Piece:
    surface: ColouredSurface
    track: Track
    voxel: float | None


def _scaled(track: Track, factors: np.ndarray | float, poses: np.ndarray) -> Track:
    """With other poses, and with each keyframe's depth multiplied by its factor."""
    logs = np.broadcast_to(np.log(factors), len(track.keyframes))
    keyframes = {index: fix.scaled(log) for (index, fix), log in zip(track.keyframes.items(), logs, strict=True)}
    return replace(
        track, poses=poses, keyframes=keyframes, median_distance=track.median_distance * float(np.exp(np.median(logs)))
    )


def _own_scale(track: Track, metric: bool) -> Track:
    """In millimetres as the depth has them on average, or else with the median distance to the wall as 1."""
    factor = (
        np.exp(-np.mean([fix.terms[0] for fix in track.keyframes.values()])) if metric else 1 / track.median_distance
    )
    poses = track.poses.copy()
    poses[:, :3, 3] *= factor
    return _scaled(track, factor, poses)


def _on_given_poses(track: Track, poses: np.ndarray) -> Track | None:
    """Relative depth takes its scale from how far the given poses move. None if they hardly do."""
    from scipy.ndimage import gaussian_filter1d  # Here, since loading SciPy takes longer than one frame's surface.

    keyframes = list(track.keyframes)
    found, given = track.poses[np.searchsorted(track.indices, keyframes)], poses[keyframes]
    steps = [lengths(np.diff(path[:, :3, 3], axis=0)) for path in (found, given)]
    if steps[0].sum() < _LEAST_TRAVEL_FOR_SCALE * track.median_distance or not steps[1].any():
        return None
    near_found, near_given = (gaussian_filter1d(np.append(step, step[-1]), 6.0, mode="reflect") for step in steps)
    if not (near_found.all() and near_given.all()):
        return None
    return _scaled(track, near_given / near_found, poses[track.indices])


def _given_track(clip: Clip, indices: list[int], poses: np.ndarray) -> Track | None:
    """Fuse a frame whenever the camera has moved enough to add something."""
    depths = [
        depth for depth in clip.map(lambda view: view.median_distance, indices[:: len(indices) // 16 + 1]) if depth
    ]
    if not depths:
        return None
    median_distance, chosen = float(np.median(depths)), indices[:1]
    for index in indices[1:]:
        moved = motion(np.linalg.inv(poses[chosen[-1]]) @ poses[index], median_distance, turn_weight=0.3)
        if moved > _FUSED_EVERY_TRAVEL or index == indices[-1]:
            chosen.append(index)
    return Track(indices, poses[indices], dict.fromkeys(chosen, DepthCorrection.none()), median_distance)


def find_tracks(clip: Clip, progress: Progress) -> list[Track]:
    def pictures(run: range) -> Iterator[Picture]:
        for picture in clip.map(prepare, run):
            yield picture
            progress.advance()

    tracks: list[Track | None] = []
    if clip.poses is not None and clip.metric:
        tracks = [_given_track(clip, list(run), clip.poses) for run in clip.runs]
    else:
        progress.stage("Tracking the camera", len(clip.indices))
        for run in clip.runs:
            for found in track(pictures(run), MEASURED if clip.exact else PREDICTED):
                tracks.append(
                    _own_scale(found, clip.metric) if clip.poses is None else _on_given_poses(found, clip.poses)
                )
    return [found for found in tracks if found]


def fuse(clip: Clip, found: Track, progress: Progress) -> Piece:
    detail = clip.options.detail or (_SHORT_CLIP_DETAIL if len(found.keyframes) <= _SHORT_CLIP_KEYFRAMES else _DETAIL)
    band = max(_LEAST_BAND_VOXELS, 0 if clip.exact else _PREDICTED_BAND * detail)
    reach = found.median_distance * (_EXACT_REACH if clip.exact else _PREDICTED_REACH)
    volume = Volume(found.median_distance / detail, band, reach, found.poses[0, :3, 3])
    poses = dict(zip(found.indices, found.poses, strict=True))

    def measure(view: View) -> list[tuple[np.ndarray, np.ndarray]]:
        return volume.measure(replace(view, depth=found.keyframes[view.index].apply(view)), poses[view.index])

    for parts in clip.map(measure, list(found.keyframes)):
        volume.add(parts)
        progress.advance()
    return Piece(volume.surface(), found, volume.voxel)


def one_frame(clip: Clip) -> Piece:
    """At the frame's pose if there is one and depth is in millimetres; otherwise in the camera's own axes."""
    (index,) = clip.indices
    view = next(clip.map(lambda view: view, clip.indices), None)
    if view is None or not view.median_distance:
        reason = clip.frames.skipped.get(clip.frames.names[index], f"Frame {index} is blank or has no depth.")
        raise UserError(f"{reason} Choose another frame.")
    if not clip.metric:
        view = replace(view, depth=view.depth / np.float32(view.median_distance))
    pose = clip.poses[index] if clip.poses is not None and clip.metric else np.eye(4)
    return Piece(frame_surface(view, pose), Track([index], pose[None], {}, view.median_distance), None)
