"""Finding the same spots of wall in two frames, though the light has moved with the camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.endoscope.vectors import dot_planes
from sim2real_endo.mapping.views import View, blur_where, sample

_SHADING_SIGMA_PX = 5.0
_NOISE_SIGMA_PX = 0.8
_CONTRAST_FLOOR = 0.012
_HIGHLIGHT_STEP = 0.18
_CELLS_ACROSS = 16
_WINDOW_PX = 13
_WINDOW = np.mgrid[:_WINDOW_PX, :_WINDOW_PX][::-1].reshape(2, -1, 1).astype(np.float32) - _WINDOW_PX // 2
_LEAST_CORRELATION = 0.6
_PIXELS_PER_INDEPENDENT_ERROR = 8.0
_BEST_ERROR_PX = 0.15
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)


@dataclass(frozen=True)
class Picture:
    view: View
    texture: np.ndarray
    """uint8: local contrast in the green channel, where vessels are darkest, with shading and highlights taken out."""
    usable: np.ndarray
    """uint8: 1 where a window can be centred."""


@dataclass(frozen=True)
class Spots:
    """Whole pixels of one picture."""

    at: tuple[np.ndarray, np.ndarray]
    """Rows and columns."""

    @property
    def pixels(self) -> np.ndarray:
        return np.array(self.at[::-1], np.float32)

    def __len__(self) -> int:
        return len(self.at[0])


@dataclass(frozen=True)
class Matches:
    pixels: np.ndarray
    """(2, n): where each spot is in the other picture."""
    whitening: np.ndarray
    """(2, 2, n): turns an error in pixels into standard deviations. It is 0 for a spot that was not found."""
    in_view: int

    @property
    def found(self) -> np.ndarray:
        return np.asarray(self.whitening.any(axis=(0, 1)))


def _wide_blur(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total, weight = (
        cv2.GaussianBlur(cv2.pyrDown(part), (0, 0), _SHADING_SIGMA_PX / 2) for part in (values * weights, weights)
    )
    return cv2.pyrUp(total / (weight + 1e-6), dstsize=values.shape[::-1])


def prepare(view: View) -> Picture:
    _, green, blue = cv2.split(view.rgb)
    inside = cv2.erode((view.depth > 0).view(np.uint8), None, iterations=2)
    log_green, log_blue = cv2.LUT(green, _LOG), cv2.LUT(blue, _LOG)
    # Highlights have the light's colour, so they stand out most in blue.
    glint = (log_blue - cv2.LUT(cv2.medianBlur(blue, 5), _LOG) > _HIGHLIGHT_STEP) | (green > 250)
    weights = (inside & ~cv2.dilate(glint.view(np.uint8), None) & (green > 6)).astype(np.float32)
    detail = blur_where(log_green - _wide_blur(log_green, weights), weights, _NOISE_SIGMA_PX, floor=0.05)
    contrast = np.sqrt(np.maximum(_wide_blur(detail * detail, weights), 0) + _CONTRAST_FLOOR**2)
    texture = cv2.addWeighted(detail / contrast, 40, detail, 0, 128, dtype=cv2.CV_8U)
    whole = cv2.erode(inside, None, iterations=3, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return Picture(view, texture, whole & (cv2.blur(weights, (9, 9)) > 0.7))


def choose_spots(picture: Picture) -> Spots:
    """The best corner of each cell of a grid. Not on a fold's rim, which slides over the wall."""
    depth, window = picture.view.depth, np.ones((7, 7), np.uint8)
    smooth = cv2.dilate(depth, window) < 1.6 * cv2.erode(depth, window)
    strength = cv2.cornerMinEigenVal(picture.texture, 7) * (picture.usable & smooth)
    cell = int(np.clip(min(depth.shape) // _CELLS_ACROSS, 5, 16))
    rows, columns = (side // cell for side in depth.shape)
    cells = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    cells = cells.swapaxes(1, 2).reshape(rows, columns, cell**2)
    row, column = np.nonzero(cells.max(axis=2) > 0)
    down, across = np.divmod(cells.argmax(axis=2)[row, column], cell)
    return Spots((row * cell + down, column * cell + across))


def _windows(texture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(side, side, n) around the pixels, each with mean 0 and length 1."""
    values = sample(texture, np.ascontiguousarray(pixels)[:, None] + _WINDOW).astype(np.float32)
    values -= values.mean(axis=0)
    values *= 1 / np.sqrt(dot_planes(values, values) + 1)
    return values.reshape(_WINDOW_PX, _WINDOW_PX, -1)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ijn,ijn->n", first, second)


def _whitening(first: np.ndarray, second: np.ndarray, correlation: np.ndarray, roll: float) -> np.ndarray:
    """An edge fixes a spot across itself only. Multiplying one picture's slopes by the other's cancels their noise."""
    (x1, y1), (x2, y2) = ((one[1:-1, 2:] - one[1:-1, :-2], one[2:, 1:-1] - one[:-2, 1:-1]) for one in (first, second))
    xx, yy, xy = _dot(x1, x2) / 4, _dot(y1, y2) / 4, (_dot(x1, y2) + _dot(y1, x2)) / 8
    strengths = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy) * np.array([[1], [-1]])
    angle = np.arctan2(2 * xy, xx - yy) / 2 + roll
    cosine, sine = np.cos(angle), np.sin(angle)
    noise = 2 * (1.001 - correlation) / _WINDOW_PX**2 * _PIXELS_PER_INDEPENDENT_ERROR
    variances = noise / np.maximum(strengths, 1e-9) + _BEST_ERROR_PX**2
    return np.array([[cosine, sine], [-sine, cosine]]) / np.sqrt(variances)[:, None]


def match(
    host: Picture, spots: Spots, points: np.ndarray, target: Picture, to_target: np.ndarray, levels: int
) -> Matches:
    """Redraw the target as the host should see it, given the host's (3, h, w) `points`, and follow what motion is left.

    Windows then need no stretching, which would otherwise bias every match the same way as the camera advances.
    """
    there = to_target[:3, :3].astype(np.float32) @ points.reshape(3, -1)
    there += to_target[:3, 3:].astype(np.float32)
    expected = host.view.camera.project(there.reshape(points.shape))
    pixels, whitening = np.zeros((2, len(spots))), np.zeros((2, 2, len(spots)))
    chosen = np.flatnonzero(sample(target.usable, expected[:, *spots.at], cv2.INTER_NEAREST))
    if len(chosen):
        starts, warped = (
            spots.pixels[:, chosen],
            cv2.remap(target.texture, *expected, cv2.INTER_LINEAR, borderValue=128),
        )
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            host.texture,
            warped,
            starts.T,
            None,
            winSize=(_WINDOW_PX + 3,) * 2,
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        )
        first, second = _windows(host.texture, starts), _windows(warped, moved.T)
        correlation, ends = _dot(first, second), np.array([sample(plane, moved.T) for plane in expected])
        good = (status[:, 0] > 0) & (correlation > _LEAST_CORRELATION)
        good &= sample(host.usable, moved.T, cv2.INTER_NEAREST) & sample(target.usable, ends, cv2.INTER_NEAREST) > 0
        roll = np.arctan2(to_target[1, 0] - to_target[0, 1], to_target[0, 0] + to_target[1, 1])
        pixels[:, chosen], whitening[..., chosen] = ends, _whitening(first, second, correlation, roll) * good
    return Matches(pixels, whitening, len(chosen))


def guess_by_flow(host: Picture, spots: Spots, points: np.ndarray, target: Picture) -> np.ndarray | None:
    """A rough host-to-target motion from dense optical flow, which needs no first guess and so survives a jerk."""
    first, second = (cv2.equalizeHist(cv2.extractChannel(picture.view.rgb, 1)) for picture in (host, target))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)
    seen_at, matrix = spots.pixels.T + flow[spots.at], host.view.camera.matrix
    solved, turn, shift, _ = cv2.solvePnPRansac(
        points[:, *spots.at].T, seen_at, matrix, None, reprojectionError=3.0, flags=cv2.SOLVEPNP_SQPNP
    )
    return np.block([[cv2.Rodrigues(turn)[0], shift], [0, 0, 0, 1]]) if solved else None
