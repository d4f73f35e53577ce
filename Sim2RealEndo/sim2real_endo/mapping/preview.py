"""Pictures of a reconstructed surface from outside, with the near wall left out and the camera's track drawn in."""

import cv2
import numpy as np

from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.endoscope.vectors import look_along, unit
from sim2real_endo.mapping.drawing import write_text
from sim2real_endo.mapping.surface import ColouredSurface

_SIDE_PX = 420
_CAPTION_PX = 28
_BACKGROUND = 245
_TRACK_COLOUR = (0, 120, 255)


def _picture(surface: ColouredSurface, normals: np.ndarray, track: np.ndarray, axes: np.ndarray) -> np.ndarray:
    vertices, track = surface.vertices @ axes, track @ axes
    low, high = (extreme([extreme(vertices, axis=0), extreme(track, axis=0)], axis=0) for extreme in (np.min, np.max))
    pixel = 1.05 * max(high[:2] - low[:2]) / _SIDE_PX
    corner = np.append((low[:2] + high[:2] - pixel * _SIDE_PX) / 2, low[2] - pixel)
    picture = np.full((_SIDE_PX, _SIDE_PX, 3), _BACKGROUND, np.uint8)
    facing = -normals @ axes[:, 2]
    if (shown := np.flatnonzero(facing > 0)).size:
        origins = np.dstack([*np.indices(picture.shape[:2])[::-1], np.zeros(picture.shape[:2])]) + 0.5
        hits = RayCaster((vertices - corner) / pixel, surface.triangles[shown]).cast(origins, 0 * origins + (0, 0, 1))
        colours = hits.interpolate(surface.triangles[shown], surface.colours.astype(np.float32))
        lit = np.moveaxis(colours * (0.45 + 0.65 * facing[shown][hits.triangle]), 0, -1)
        picture[hits.triangle >= 0] = np.clip(lit, 0, 255)[hits.triangle >= 0]
    path = ((track - corner)[:, :2] / pixel).round().astype(np.int32)
    cv2.polylines(picture, [path], False, _TRACK_COLOUR, 2, cv2.LINE_AA)
    return cv2.circle(picture, tuple(path[0].tolist()), 5, _TRACK_COLOUR, -1, cv2.LINE_AA)


def preview_row(surface: ColouredSurface, poses: np.ndarray, caption: str) -> np.ndarray:
    """Along the middle frame's line of sight, then from two sides. The dot is where the camera started."""
    a, b, c = (surface.vertices.take(corner, axis=0).astype(np.float32) for corner in surface.triangles.T)
    normals = unit(np.cross(b - a, c - a))
    right, down, forward = poses[len(poses) // 2, :3, :3].T
    sights = (forward, down), (0.3 * forward - right, down), (0.3 * forward + down, right)
    pictures = [_picture(surface, normals, poses[:, :3, 3], look_along(0 * right, *sight)[:3, :3]) for sight in sights]
    row = np.pad(np.hstack(pictures), ((_CAPTION_PX, 0), (0, 0), (0, 0)), constant_values=_BACKGROUND)
    write_text(row, caption, 8, 20)
    return row
