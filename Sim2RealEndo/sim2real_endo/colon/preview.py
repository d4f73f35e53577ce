"""preview.png: the colon from the front and the side, with its path, its gaps and the gas that was left out."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from sim2real_endo.colon.finding import Finding
from sim2real_endo.colon.measures import MeasuredPiece
from sim2real_endo.colon.surface import Surface
from sim2real_endo.wording import counted

# Blue, green, red.
_BACKGROUND, _TEXT, _DROPPED = (28, 24, 22), (235, 235, 235), (150, 128, 112)
_PATH, _GAP = (255, 235, 90), (90, 90, 255)
_COLON = (130, 165, 250)
_HEIGHT, _MARGIN, _HEADER, _CHART = 640, 36, 56, 130
# Rows: to the right, down and away, in LPS.
_VIEWS = {
    ("From the front", "R", "L"): np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32),
    ("From the left", "A", "P"): np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]], np.float32),
}


def _write(picture: np.ndarray, text: str, at: Any, colour: tuple[int, ...] = _TEXT, size: float = 0.5) -> None:
    x, y = int(at[0]), int(at[1])
    for right, down in ((1, 1), (-1, -1), (1, -1), (-1, 1), (0, 0)):
        ink = _BACKGROUND if right else colour
        cv2.putText(picture, text, (x + right, y + down), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)


def _paint(picture: np.ndarray, points: np.ndarray, spread: int, colour: tuple[int, ...]) -> None:
    """Shade the nearest of the points (rows of x, y and depth in pixels), each drawn `spread` pixels wide."""
    width = picture.shape[1]
    depth = np.full((len(picture), width), 1e4, np.float32)
    column, row = np.asarray(points[:2].round(), np.intp)
    np.minimum.at(depth.ravel(), row * width + column, points[2])
    depth = cv2.erode(depth, np.ones((spread, spread), np.uint8))
    seen = depth < 1e4
    slope = np.hypot(*np.gradient(cv2.GaussianBlur(depth, (0, 0), 0.4 * spread)))[seen]
    light = (0.25 + 0.75 / np.sqrt(1 + slope**2)) * np.interp(depth[seen], [0, points[2].max() + 1], [1, 0.7])
    picture[seen] = light[:, None] * colour


def _dropped_gas(finding: Finding) -> tuple[np.ndarray, list[Any]]:
    pockets = [pocket for pocket in finding.pockets if not pocket.kept and pocket.kind != "outside air"]
    if finding.gas is None or not pockets:
        return np.zeros((0, 3)), []
    cells = np.isin(finding.gas.chamber, np.concatenate([pocket.members for pocket in pockets]))
    cells &= finding.gas.clearance_mm > 1.2
    return finding.gas.points_mm[cells], [pocket for pocket in pockets if pocket.volume_ml >= 10][:8]


def _view(
    axes: np.ndarray, titles: tuple[str, ...], finding: Finding, surface: Surface, paths: list[np.ndarray]
) -> np.ndarray:
    dropped_mm, named = _dropped_gas(finding)
    wall, dropped = axes @ surface.vertices_mm.T, axes @ dropped_mm.T.astype(np.float32)
    both = np.concatenate([wall, dropped], axis=1)
    low, size = both.min(axis=1, keepdims=True), np.ptp(both, axis=1)
    scale = float((_HEIGHT - 2 * _MARGIN) / size.max())
    picture = np.full((_HEIGHT, max(260, int(size[0] * scale) + 2 * _MARGIN), 3), _BACKGROUND, np.uint8)

    def place(points: np.ndarray) -> np.ndarray:
        """From (3, n) along the view's axes to pixels."""
        return (points - low) * scale + np.array([[_MARGIN], [_MARGIN], [0]], np.float32)

    if finding.gas and dropped.size:
        spread = int(np.ceil(scale * finding.gas.clearance_map.spacing_mm.max()))
        _paint(picture, place(dropped), spread, _DROPPED)
    lines = [place(axes @ path.T).T for path in paths]
    _paint(picture, place(wall), int(np.ceil(scale * finding.lumen.spacing_mm.max() + 0.5)), _COLON)
    pixels = [np.round(line[:, :2]).astype(np.int32) for line in lines]
    cv2.polylines(picture, pixels, False, _PATH, 2, cv2.LINE_AA)
    for before, after in pairwise(pixels):
        for dot in np.linspace(before[-1], after[0], 2 + int(np.linalg.norm(after[0] - before[-1]) / 7)):
            cv2.circle(picture, np.round(dot).astype(int).tolist(), 2, _GAP, -1, cv2.LINE_AA)
        _write(picture, "gap", (before[-1] + after[0]) / 2 + [-12, -10], _GAP)
    for name, pixel in (("start", pixels[0][0]), ("end", pixels[-1][-1])):
        cv2.circle(picture, pixel.tolist(), 5, _PATH, -1, cv2.LINE_AA)
        _write(picture, name, pixel + np.array([9, 5]), _PATH)
    for pocket in named:
        _write(
            picture, f"{pocket.id}: {pocket.kind}", place(axes @ pocket.point_mm[:, None])[:2, 0] - [30, 0], size=0.42
        )
    _write(picture, titles[0], (_MARGIN, 16))
    _write(picture, titles[1], (8, _HEIGHT // 2))
    _write(picture, titles[2], (picture.shape[1] - 20, _HEIGHT // 2))
    return picture


def _width_chart(pieces: list[MeasuredPiece], width: int) -> np.ndarray:
    chart = np.full((_CHART, width, 3), _BACKGROUND, np.uint8)
    gap_mm, base = 25, _CHART - 22
    x_scale = (width - 90) / sum(piece.centerline.length_mm + gap_mm for piece in pieces)
    widest_mm = 2 * max(piece.centerline.radius_mm.max() for piece in pieces)
    start_mm = 0.0
    for line in (piece.centerline for piece in pieces):
        x = 70 + (start_mm + line.arc_mm) * x_scale
        outline = [
            (x[0], base),
            *zip(x, base - 2 * line.radius_mm / widest_mm * (base - 14), strict=True),
            (x[-1], base),
        ]
        cv2.fillPoly(chart, [np.round(outline).astype(np.int32)], _COLON, cv2.LINE_AA)
        start_mm += line.length_mm + gap_mm
    _write(chart, f"{widest_mm:.0f} mm", (10, 20), size=0.42)
    _write(chart, "0", (48, base), size=0.42)
    _write(chart, "Open width along the path, from start to end", (70, _CHART - 6), size=0.42)
    return chart


def draw_preview(finding: Finding, surface: Surface, pieces: list[MeasuredPiece], report: dict[str, Any]) -> bytes:
    paths = [piece.centerline.points_mm for piece in pieces]
    views = np.hstack([_view(axes, titles, finding, surface, paths) for titles, axes in _VIEWS.items()])
    header = np.full((_HEADER, views.shape[1], 3), _BACKGROUND, np.uint8)
    _write(header, report["summary"], (12, 24), size=0.6)
    if count := len(report["warnings"]):
        _write(header, f"{counted(count, 'thing')} to check: see the report's warnings.", (12, 46), _GAP)
    return cv2.imencode(".png", np.vstack([header, views, _width_chart(pieces, views.shape[1])]))[1].tobytes()
