"""The lens, measured from views of a flat checkerboard of any size (after Zhang 2000 and Scaramuzza et al. 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.errors import UserError
from sim2real_endo.progress import Progress
from sim2real_endo.wording import counted

_FEWEST_VIEWS, _MOST_FRAMES, _FEWEST_CORNERS = 5, 60, 20
_SEARCHED_PX, _MARGIN_PX = 960, 4
# Shares of the picture's width.
_WORST_ERROR, _SAME_VIEW = 0.004, 0.01
_WORST_FOCAL_UNCERTAINTY = 0.02
# Of fx, fy, cx and cy over the width, and of 1 + k2 and 1 + k4.
_BOUNDS = np.array([[0.1, 0.1, 0.1, 0.1, 0.3, 0.8], [5, 5, 0.9, 0.9, 1.3, 1.2]])


@dataclass(frozen=True)
class MeasuredLens:
    lens: Lens
    """Of the whole frame."""
    views: int
    error_px: float
    """The root mean square distance between the corners and where the lens puts them."""
    reach_px: float
    """How far from the lens's centre the outermost corners were."""


@dataclass(frozen=True)
class _Board:
    squares: np.ndarray
    """(n, 3): each corner's place on the board, in squares."""
    pixels: np.ndarray
    shape: tuple[int, ...]


def measure_lens(frames: Frames, progress: Progress) -> MeasuredLens:
    chosen, boards = spread_evenly(range(len(frames)), _MOST_FRAMES), list[_Board]()
    progress.stage("Finding the checkerboard", len(chosen))
    for board in frames.map(_find_board, chosen, labels=False):
        if board and not any(_same_view(board, earlier) for earlier in boards):
            boards.append(board)
        progress.advance()
    if len({board.shape for board in boards}) > 1:
        raise UserError(f"The pictures in {frames.path} differ in size. Give whole frames from one scope.")
    _require_views(boards, frames.path)
    height, width = boards[0].shape
    middle = np.clip(np.concatenate([board.pixels for board in boards]).mean(axis=0) / width, *_BOUNDS[:, 2])
    starts = [np.array([focal, focal, *middle, 0.8, 1.0]) for focal in np.geomspace(0.2, 2, 8)]

    def errors_px(terms: np.ndarray, used: Sequence[_Board]) -> np.ndarray:
        lens = _lens(terms, width, height)
        return np.concatenate([_errors_px(lens, board) for board in used])

    # A grid that was found with a row out of step fits no lens, so a forgiving fit first shows which to leave out.
    search = partial(least_squares, errors_px, bounds=_BOUNDS, loss="soft_l1", diff_step=1e-4, max_nfev=60)
    start = min(starts, key=lambda terms: np.abs(errors_px(terms, boards)).mean())
    rough = search(start, args=(boards,)).x
    each_px = np.array([errors_px(rough, [board]).std() for board in boards])
    limit_px = min(4 * np.median(each_px) + 0.2, _WORST_ERROR * width)
    boards = [board for board, error in zip(boards, each_px, strict=True) if error <= limit_px]
    _require_views(boards, frames.path)
    found = search(rough, args=(boards,))
    # Tripled, because neighbouring corners err alike.
    spread = 3 * max(found.fun.std(), 0.1)
    focal_uncertainty = spread * np.linalg.norm(np.linalg.pinv(found.jac, rcond=1e-9)[0]) / found.x[0]
    if not focal_uncertainty < _WORST_FOCAL_UNCERTAINTY:
        raise UserError(
            f"The views in {frames.path} do not fix the focal length. Film the board from nearer, and tilt it by 30 "
            "degrees or more in several directions."
        )
    lens = _lens(found.x, width, height)
    radii_px = np.linalg.norm(np.concatenate([board.pixels for board in boards]) - (lens.cx, lens.cy), axis=1)
    return MeasuredLens(lens, len(boards), float(found.fun.std() * 2**0.5), float(np.percentile(radii_px, 99)))


def _require_views(boards: Sequence[_Board], path: Path) -> None:
    if len(boards) < _FEWEST_VIEWS:
        raise UserError(
            f"{path} has {counted(len(boards), 'usable view')} of a checkerboard, and the lens needs {_FEWEST_VIEWS}. "
            "Film a flat, matt board of at least 6 x 5 squares, sharply and from different angles."
        )


def _find_board(frame: Frame) -> _Board | None:
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
    shrink = min(1, _SEARCHED_PX / max(grey.shape))
    small = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    found, corners, grid = cv2.findChessboardCornersSBWithMeta(small, (4, 3), cv2.CALIB_CB_LARGER)
    if not found:
        return None
    squares = np.indices((1, *grid.shape), float).reshape(3, -1).T[:, ::-1]
    pixels = (corners.reshape(-1, 2).astype(float) + 0.5) / shrink - 0.5
    # OpenCV completes a row that leaves the picture by guessing.
    seen = ((pixels > _MARGIN_PX) & (pixels < np.array(grey.shape[::-1]) - _MARGIN_PX)).all(axis=1)
    return _Board(squares[seen].copy(), pixels[seen], grey.shape) if seen.sum() >= _FEWEST_CORNERS else None


def _same_view(first: _Board, second: _Board) -> bool:
    apart_px = np.linalg.norm(first.pixels[:, None] - second.pixels, axis=2).min(axis=1)
    return bool(apart_px.mean() < _SAME_VIEW * first.shape[1] / 2)


def _lens(terms: np.ndarray, width: int, height: int) -> Lens:
    """Two even terms of Scaramuzza's model hold a pinhole exactly, and a fisheye nearly."""
    fx, fy, cx, cy = (terms[:4] * width).tolist()
    # The terms are searched about 1, since the search's probing steps are in proportion to them.
    return Lens("scaramuzza", width, height, fx, fy, cx, cy, {"k2": float(terms[4]) - 1, "k4": float(terms[5]) - 1})


def _errors_px(lens: Lens, board: _Board) -> np.ndarray:
    """With the board wherever this lens explains it best."""
    rays, plain = np.nan_to_num(lens.rays(board.pixels))[:, :2].copy(), np.eye(3)
    placed, turn, shift = cv2.solvePnP(board.squares, rays, plain, None, flags=cv2.SOLVEPNP_IPPE)
    if not placed:
        return np.full(board.pixels.size, lens.width / 10)
    turn, shift = cv2.solvePnPRefineLM(board.squares, rays, plain, None, turn, shift)
    errors = lens.project(board.squares @ cv2.Rodrigues(turn)[0].T + shift.T) - board.pixels
    return np.nan_to_num(errors, nan=lens.width / 10).ravel()
