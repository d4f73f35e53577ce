"""Pixels to rays and points to pixels, for OpenCV's pinhole and fisheye and for Scaramuzza's model.

Each is a curve of radius against the angle from the axis, then a small tangential or shear term, then fx, fy, cx, cy.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from sim2real_endo.errors import UserError

TERMS = {
    "pinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "fisheye": ("k1", "k2", "k3", "k4"),
    "scaramuzza": ("k1", "k2", "k3", "k4", "k5", "k6", "skew_x", "skew_y"),
}
PLACEMENT = ("width", "height", "fx", "fy", "cx", "cy")

# Farther from the axis, 16 bits of z no longer place a point to 0.02 mm.
WIDEST_DEGREES = 82.0


def _radius(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Never 0, and several times as quick as `hypot`."""
    return np.sqrt(x * x + y * y + 1e-300)


@dataclass(frozen=True)
class Lens:
    model: str
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    terms: Mapping[str, float] = field(default_factory=dict)
    """The model's own, none of which depends on the picture's size. A missing one is 0."""

    def to_dict(self) -> dict[str, Any]:
        placement = {name: getattr(self, name) for name in PLACEMENT}
        return {"model": self.model, **placement, **{name: self.terms.get(name, 0.0) for name in TERMS[self.model]}}

    def resized(self, width: int, height: int) -> "Lens":
        """The lens of this picture stretched to another size."""
        return self._scaled(width, height, width / self.width, height / self.height)

    def fitted(self, width: int, height: int) -> "Lens":
        """The lens of this picture scaled evenly to cover another size, and cropped about its middle."""
        scale = max(width / self.width, height / self.height)
        return self._scaled(width, height, scale, scale)

    def _scaled(self, width: int, height: int, across: float, down: float) -> "Lens":
        cx = (self.cx - (self.width - 1) / 2) * across + (width - 1) / 2
        cy = (self.cy - (self.height - 1) / 2) * down + (height - 1) / 2
        return replace(self, width=width, height=height, fx=self.fx * across, fy=self.fy * down, cx=cx, cy=cy)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points in the camera's frame to (..., 2) pixels; NaN for those that the lens cannot see."""
        x, y, z = np.moveaxis(np.asarray(points, float), -1, 0)
        off_axis = _radius(x, y)
        angle = np.arctan2(off_axis, z)
        stretch = self._radius_at(angle) / off_axis
        shift_x, shift_y = self._tangential(x * stretch, y * stretch, np.tan(angle))
        return np.stack([(x * stretch + shift_x) * self.fx + self.cx, (y * stretch + shift_y) * self.fy + self.cy], -1)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels to (..., 3) rays with z = 1, so that ray x depth is the point; NaN where there is none."""
        column, row = np.moveaxis(np.asarray(pixels, float), -1, 0)
        seen_x, seen_y = (column - self.cx) / self.fx, (row - self.cy) / self.fy
        angles, radii = self._curve
        x, y = seen_x, seen_y
        for _ in range(40):
            radius = _radius(x, y)
            slope = np.tan(np.interp(radius, radii, angles))
            shift_x, shift_y = self._tangential(x, y, slope)
            error_x, error_y = x + shift_x - seen_x, y + shift_y - seen_y
            settled = np.abs(error_x) + np.abs(error_y) < 1e-8
            if (settled | (radius > radii[-1])).all():
                break
            x, y = x - error_x, y - error_y
        rays = np.stack([x / radius * slope, y / radius * slope, np.ones_like(slope)], -1)
        rays[~settled | (radius > radii[-1])] = np.nan
        return rays

    @cached_property
    def pixel_rays(self) -> np.ndarray:
        """(height, width, 3) float32."""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1)
        return self.rays(pixels).astype(np.float32)

    def _radius_at(self, angle: np.ndarray) -> np.ndarray:
        """NaN past the curve's end. Even steps spare a search, which would take most of the time."""
        step, radii, rises = self._even_curve
        place = angle / step
        below = np.fmin(place, len(rises) - 1).astype(np.intp)
        return np.where(place <= len(rises), radii[below] + rises[below] * (place - below), np.nan)

    @cached_property
    def _even_curve(self) -> tuple[float, np.ndarray, np.ndarray]:
        angles, radii = self._curve
        even, step = np.linspace(0, max(angles[-1], 1e-9), max(len(angles), 2), retstep=True)
        radii = np.interp(even, angles, radii)
        return float(step), radii, np.diff(radii)

    def _values(self, *names: str) -> list[float]:
        return [self.terms.get(name, 0.0) for name in names]

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Angles and their radii, as far as both rise: a fitted polynomial folds back somewhere past its data."""
        widest = math.radians(WIDEST_DEGREES)
        angles = np.linspace(0, widest, 30_000)
        if self.model == "pinhole":
            squared = np.tan(angles) ** 2
            above = polyval(squared, [1, *self._values("k1", "k2", "k3")])
            radii = np.tan(angles) * above / polyval(squared, [1, *self._values("k4", "k5", "k6")])
        elif self.model == "fisheye":
            radii = angles * polyval(angles**2, [1, *self._values("k1", "k2", "k3", "k4")])
        else:
            radii = np.tan(angles)
            angles = np.arctan2(radii, polyval(radii, [1, *self._values("k1", "k2", "k3", "k4", "k5", "k6")]))
        rising = (np.diff(angles) > 0) & (np.diff(radii) > 0) & (angles[1:] <= widest)
        count = 1 + int(np.logical_and.accumulate(rising).sum())
        return angles[:count], radii[:count]

    def _tangential(self, x: np.ndarray, y: np.ndarray, slope: np.ndarray) -> tuple[Any, Any]:
        """The shift of a radially distorted position, whose ray leaves the axis with the given slope."""
        p1, p2, skew_x, skew_y = self._values("p1", "p2", "skew_x", "skew_y")
        if not (p1 or p2):
            return skew_x * y, skew_y * x
        undistort = slope / _radius(x, y)
        x, y = x * undistort, y * undistort
        return 2 * p1 * x * y + p2 * (slope**2 + 2 * x * x), p1 * (slope**2 + 2 * y * y) + 2 * p2 * x * y


def lens_from_dict(camera: Mapping[str, Any]) -> Lens:
    """The lens of a manifest's `camera`."""
    model = camera.get("model")
    if not isinstance(model, str) or model not in TERMS:
        raise UserError(f"The lens model {model!r} is unknown. Use one of {', '.join(TERMS)}.")
    if missing := [name for name in PLACEMENT if name not in camera]:
        raise UserError(f"The lens has no {', '.join(missing)}. Add them.")
    values = {name: camera.get(name, 0.0) for name in (*PLACEMENT, *TERMS[model])}
    for name, value in values.items():
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise UserError(f"The lens's {name} is {value!r}. It must be a number.")
    width, height, fx, fy, cx, cy = (values.pop(name) for name in PLACEMENT)
    if min(width, height) < 1 or width % 1 or height % 1:
        raise UserError(f"The lens's picture is {width:g} x {height:g}. Give its width and height in whole pixels.")
    if min(fx, fy) <= 0:
        raise UserError(f"The lens's focal lengths are {fx:g} and {fy:g}. They must be positive, in pixels.")
    return Lens(model, int(width), int(height), float(fx), float(fy), float(cx), float(cy), values)
