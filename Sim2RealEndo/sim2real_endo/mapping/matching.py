"""Finding the same spots of wall in two frames, though the light has moved with the camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.mapping.views import View, blur_where, sample

_SHADING_SIGMA_PX = 5.0
_NOISE_SIGMA_PX = 0.8
_CONTRAST_FLOOR = 0.012
_HIGHLIGHT_STEP = 0.18
_CELLS_ACROSS = 16
_WINDOW_PX = 13
_WINDOW = np.mgrid[:_WINDOW_PX, :_WINDOW_PX][::-1].reshape(2, -1).T.astype(np.float32) - _WINDOW_PX // 2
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
class Matches:
    pixels: np.ndarray
    """(n, 2): where each spot is in the other picture."""
    whitening: np.ndarray
    """(n, 2, 2): turns an error in pixels into standard deviations. It is 0 for a spot that was not found."""
    in_view: int

    @property
    def found(self) -> np.ndarray:
        return np.asarray(self.whitening.any(axis=(1, 2)))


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


def choose_spots(picture: Picture) -> np.ndarray:
    """The best corner of each cell of a grid, as (n, 2) pixels. Not on a fold's rim, which slides over the wall."""
    depth, window = picture.view.depth, np.ones((7, 7), np.uint8)
    smooth = cv2.dilate(depth, window) < 1.6 * cv2.erode(depth, window)
    strength = cv2.cornerMinEigenVal(picture.texture, 7) * (picture.usable & smooth)
    cell = int(np.clip(min(depth.shape) // _CELLS_ACROSS, 5, 16))
    rows, columns = (side // cell for side in depth.shape)
    cells = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    cells = cells.swapaxes(1, 2).reshape(rows, columns, cell**2)
    row, column = np.nonzero(cells.max(axis=2) > 0)
    down, across = np.divmod(cells.argmax(axis=2)[row, column], cell)
    return np.column_stack([column * cell + across, row * cell + down]).astype(np.float32)


def _windows(texture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Around each pixel, with mean 0 and length 1."""
    places = cv2.merge([pixels[:, axis, None] + _WINDOW[:, axis] for axis in (0, 1)])
    values = sample(texture, places).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    return values / np.sqrt(np.einsum("ij,ij->i", values, values) + 1)[:, None]


def _slopes(windows: np.ndarray) -> np.ndarray:
    square = windows.reshape(-1, _WINDOW_PX, _WINDOW_PX)
    slopes = np.stack([square[:, 1:-1, 2:] - square[:, 1:-1, :-2], square[:, 2:, 1:-1] - square[:, :-2, 1:-1]], axis=1)
    return slopes.reshape(len(windows), 2, -1) / 2


def _whitening(first: np.ndarray, second: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """An edge fixes a spot across itself only. Multiplying one picture's slopes by the other's cancels their noise."""
    shared = _slopes(first) @ _slopes(second).swapaxes(1, 2)
    strengths, directions = np.linalg.eigh((shared + shared.swapaxes(1, 2)) / 2)
    noise = 2 * (1.001 - correlation) / _WINDOW_PX**2 * _PIXELS_PER_INDEPENDENT_ERROR
    variances = noise[:, None] / np.maximum(strengths, 1e-9) + _BEST_ERROR_PX**2
    return directions.swapaxes(1, 2) / np.sqrt(variances)[:, :, None]


def match(
    host: Picture, spots: np.ndarray, points: np.ndarray, target: Picture, to_target: np.ndarray, levels: int
) -> Matches:
    """Redraw the target as the host should see it, given the host's 3D `points`, and follow what motion is left.

    Windows then need no stretching, which would otherwise bias every match the same way as the camera advances.
    """
    expected = host.view.camera.project(points, to_target)
    warped = cv2.remap(target.texture, expected, None, cv2.INTER_LINEAR, borderValue=128)
    usable = sample(target.usable, expected, cv2.INTER_NEAREST)
    pixels, whitening = np.zeros((len(spots), 2)), np.zeros((len(spots), 2, 2))
    chosen = np.flatnonzero(usable[spots[:, 1].astype(int), spots[:, 0].astype(int)])
    in_view = len(chosen)
    if in_view:
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            host.texture,
            warped,
            spots[chosen],
            None,
            winSize=(_WINDOW_PX + 3,) * 2,
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        )
        first, second = _windows(host.texture, spots[chosen]), _windows(warped, moved)
        correlation = np.einsum("ij,ij->i", first, second)
        good = (status[:, 0] > 0) & (correlation > _LEAST_CORRELATION)
        good &= sample(usable & host.usable, moved[None], cv2.INTER_NEAREST)[0] > 0
        roll = np.arctan2(to_target[1, 0] - to_target[0, 1], to_target[0, 0] + to_target[1, 1])
        unroll = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
        pixels[chosen] = sample(expected, moved[None])[0]
        whitening[chosen] = _whitening(first, second, correlation) @ unroll * good[:, None, None]
    return Matches(pixels, whitening, in_view)


def guess_by_flow(host: Picture, spots: np.ndarray, points: np.ndarray, target: Picture) -> np.ndarray | None:
    """A rough host-to-target motion from dense optical flow, which needs no first guess and so survives a jerk."""
    first, second = (cv2.equalizeHist(cv2.extractChannel(picture.view.rgb, 1)) for picture in (host, target))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)
    seen_at = spots + sample(flow, spots[None])[0]
    matrix = host.view.camera.matrix
    solved, turn, shift, _ = cv2.solvePnPRansac(
        sample(points, spots[None])[0], seen_at, matrix, None, reprojectionError=3.0, flags=cv2.SOLVEPNP_SQPNP
    )
    return np.block([[cv2.Rodrigues(turn)[0], shift], [0, 0, 0, 1]]) if solved else None
