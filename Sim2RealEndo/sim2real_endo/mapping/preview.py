"""Pictures of a reconstructed surface from outside, with the near wall left out and the camera's track drawn in."""

from functools import partial

import cv2
import numpy as np

from sim2real_endo.datasets.parallel import in_order
from sim2real_endo.endoscope.vectors import cross_planes, dot_planes, look_along, unit_planes
from sim2real_endo.mapping.drawing import write_text
from sim2real_endo.mapping.surface import ColouredSurface

_SIDE_PX = 420
_CAPTION_PX = 28
_BACKGROUND = 245
_NOTHING = 1 << 62 | _BACKGROUND * 0x010101
_POINTS_APART_PX = 0.8
_TRACK_COLOUR = (0, 120, 255)


def _spread(cuts: int) -> np.ndarray:
    """(n, 3) weights of a triangle's corners: the centres of the triangles that cutting each side so often makes."""
    grid = np.indices((cuts, cuts)).reshape(2, -1).T
    centres = np.concatenate([grid[grid.sum(axis=1) < cuts - back] + (1 + back) / 3 for back in (0, 1)]) / cuts
    return np.column_stack([centres, 1 - centres.sum(axis=1)]).astype(np.float32)


def _drawn(vertices_px: np.ndarray, colours: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Scatter points over the triangles that face us, and keep each pixel's nearest. All three arrays are (3, n).

    Rays would need a tree for each side, which takes longer than fusing the surface.
    """
    first, second, third = (vertices_px.take(corner, axis=1) for corner in triangles)
    along, across = second - first, third - first
    shown = np.flatnonzero(along[0] * across[1] < along[1] * across[0])
    triangles, along, across = (part.take(shown, axis=1) for part in (triangles, along, across))
    light = 0.45 - 0.65 * unit_planes(cross_planes(along, across))[2]
    longest_px = np.sqrt(np.max([dot_planes(side[:2], side[:2]) for side in (along, across, along - across)], axis=0))
    cuts = np.ceil(longest_px / _POINTS_APART_PX).astype(int)
    # Depth leads the bits of a pixel, so the least value has the colour of the nearest point.
    nearest = np.full(_SIDE_PX**2, _NOTHING, np.int64)
    for count in np.flatnonzero(np.bincount(cuts)).tolist():
        chosen = np.flatnonzero(cuts == count)
        corners, weights = triangles.take(chosen, axis=1), _spread(count)
        x, y, z = weights @ vertices_px.take(corners, axis=1)
        red, green, blue = (weights @ colours.take(corners, axis=1) * light.take(chosen)).clip(0, 255).astype(np.int32)
        values = (z * 256).astype(np.int64) << 24 | (red << 16 | green << 8 | blue)
        np.minimum.at(nearest, (y.astype(np.intp) * _SIDE_PX + x.astype(np.intp)).ravel(), values.ravel())
    return (nearest.reshape(_SIDE_PX, _SIDE_PX, 1) >> [16, 8, 0]).astype(np.uint8)


def _picture(vertices: np.ndarray, colours: np.ndarray, triangles: np.ndarray, track: np.ndarray) -> np.ndarray:
    low, high = (extreme([extreme(vertices, axis=1), extreme(track, axis=0)], axis=0) for extreme in (np.min, np.max))
    pixel = 1.05 * max(high[:2] - low[:2]) / _SIDE_PX
    corner = np.append((low[:2] + high[:2] - pixel * _SIDE_PX) / 2, low[2])
    picture = _drawn(((vertices - corner[:, None]) / pixel).astype(np.float32), colours, triangles)
    path = ((track - corner)[:, :2] / pixel).round().astype(np.int32)
    cv2.polylines(picture, [path], False, _TRACK_COLOUR, 2, cv2.LINE_AA)
    return cv2.circle(picture, tuple(path[0].tolist()), 5, _TRACK_COLOUR, -1, cv2.LINE_AA)


def preview_row(surface: ColouredSurface, poses: np.ndarray, caption: str) -> np.ndarray:
    """Along the middle frame's line of sight, then from two sides. The dot is where the camera started."""
    colours, triangles = surface.colours.T.astype(np.float32, order="C"), surface.triangles.T.astype(np.intp, order="C")
    right, down, forward = poses[len(poses) // 2, :3, :3].T
    sights = (forward, down), (0.3 * forward - right, down), (0.3 * forward + down, right)
    turns = (look_along(0 * right, *sight)[:3, :3] for sight in sights)
    sides = (
        partial(_picture, turn.T @ surface.vertices.T, colours, triangles, poses[:, :3, 3] @ turn) for turn in turns
    )
    row = np.pad(np.hstack(list(in_order(sides))), ((_CAPTION_PX, 0), (0, 0), (0, 0)), constant_values=_BACKGROUND)
    write_text(row, caption, 8, 20)
    return row
