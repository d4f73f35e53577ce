"""A small line chart that lives in the panel, so that it takes no view from the pictures."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import qt

from Sim2RealEndoCommon.forms import toolTip

Curve = tuple[Any, Any]
_COLOURS = ((40, 120, 220), (230, 130, 20))
_LEFT, _TOP, _RIGHT, _BOTTOM = 50, 20, 8, 20
_MOST_POINTS = 600


def _peaks(x: np.ndarray, y: np.ndarray) -> Curve:
    """Few enough points to draw at once, keeping the highest of each stretch."""
    if len(x) <= _MOST_POINTS:
        return x, y
    kept = [part[np.argmax(np.nan_to_num(y[part]))] for part in np.array_split(np.arange(len(x)), _MOST_POINTS)]
    return x[kept], y[kept]


class Chart(qt.QWidget):
    def __init__(self, help: str, xTitle: str, clicked: Callable[[float], Any] | None = None) -> None:
        qt.QWidget.__init__(self)
        self.toolTip = toolTip(help)
        self.setFixedHeight(140)
        self.curves: dict[str, Curve] = {}
        self._xTitle, self._clicked = xTitle, clicked
        self._marked: float | None = None
        self._xRange = self._yRange = (0.0, 1.0)

    def setCurves(self, curves: Mapping[str, Curve]) -> None:
        """Named (x, y) pairs. NaN leaves a gap, and a chart with nothing to draw hides itself."""
        arrays = {name: (np.asarray(x, float), np.asarray(y, float)) for name, (x, y) in curves.items()}
        self.curves = {name: _peaks(x, y) for name, (x, y) in arrays.items() if np.isfinite(y).any()}
        if self.curves:
            x, y = (np.concatenate(parts) for parts in zip(*(arrays[name] for name in self.curves), strict=True))
            self._xRange = float(x.min()), max(float(x.max()), float(x.min()) + 1)
            self._yRange = min(0.0, float(np.nanmin(y))), max(float(np.nanmax(y)), 1e-9)
        self.visible = bool(self.curves)
        self.update()

    def mark(self, x: float) -> None:
        self._marked = x
        self.update()

    def _place(self, x: float, y: float) -> tuple[float, float]:
        across = np.interp(x, self._xRange, (_LEFT, self.width - _RIGHT))
        return float(across), float(np.interp(y, self._yRange, (self.height - _BOTTOM, _TOP)))

    def mousePressEvent(self, event: Any) -> None:
        if self._clicked and self.curves:
            self._clicked(float(np.interp(event.pos().x(), (_LEFT, self.width - _RIGHT), self._xRange)))

    def paintEvent(self, _event: Any) -> None:
        painter = qt.QPainter(self)
        try:
            painter.setRenderHint(qt.QPainter.Antialiasing)
            self._drawAxes(painter)
            for number, (name, curve) in enumerate(self.curves.items()):
                pen = qt.QPen(qt.QColor(*_COLOURS[number]))
                painter.setPen(pen)
                side = qt.Qt.AlignRight if number else qt.Qt.AlignLeft
                painter.drawText(_LEFT, 0, self.width - _LEFT - _RIGHT, _TOP, int(side), name)
                painter.drawPath(self._path(*curve))
        finally:
            painter.end()

    def _drawAxes(self, painter: Any) -> None:
        right, bottom = self.width - _RIGHT, self.height - _BOTTOM
        painter.setPen(qt.QPen(qt.QColor(128, 128, 128)))
        painter.drawLine(_LEFT, _TOP, _LEFT, bottom)
        painter.drawLine(_LEFT, bottom, right, bottom)
        if self._marked is not None:
            across = round(self._place(self._marked, 0)[0])
            painter.drawLine(across, _TOP, across, bottom)
        for value, top in zip(self._yRange, (bottom - 12, _TOP - 6), strict=True):
            painter.drawText(0, top, _LEFT - 4, _BOTTOM, int(qt.Qt.AlignRight), f"{value:.3g}")
        first, last = (f"{value:,.0f}" for value in self._xRange)
        for text, side in ((first, qt.Qt.AlignLeft), (self._xTitle, qt.Qt.AlignHCenter), (last, qt.Qt.AlignRight)):
            painter.drawText(_LEFT, bottom + 2, right - _LEFT, _BOTTOM, int(side), text)

    def _path(self, xs: np.ndarray, ys: np.ndarray) -> Any:
        path, joined = qt.QPainterPath(), False
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
            if math.isfinite(y):
                (path.lineTo if joined else path.moveTo)(*self._place(x, y))
            joined = math.isfinite(y)
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True) if len(xs) <= 20 else ():
            if math.isfinite(y):
                path.addEllipse(qt.QPointF(*self._place(x, y)), 1.5, 1.5)
        return path
