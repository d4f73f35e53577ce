"""Poses and depths that best explain the matches: robust Gauss-Newton, with each spot's depth eliminated.

Given depth is only a prior, with a scale, tilt and stretch of its own in each keyframe. Chaining depth maps directly
would turn a network's steady bias, such as making far wall too near, into a scale that drifts with every step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from sim2real_endo.mapping.keyframe import TERMS, DepthErrors, Keyframe
from sim2real_endo.mapping.matching import Matches
from sim2real_endo.mapping.views import Pinhole

LINKS = 3
"""A keyframe is matched with this many before it."""
_UNKNOWNS = 6 + TERMS
_DEPTH, _ERROR = 6, 7
_OUTLIER_SIGMAS = 2.0
_INLIER_SIGMAS = 4.0
_LARGEST_DEPTH_STEP = 0.3
_lower_triangle = cache(np.tril_indices)


@dataclass(frozen=True)
class Fit:
    to_target: np.ndarray
    inliers: int
    uncertainty: float
    """The standard deviation of the least certain direction of the pose, in radians or median depths."""


def _change(step: np.ndarray) -> np.ndarray:
    """A shift and a turn along a camera's own axes."""
    change = np.eye(4)
    change[:3, :3], change[:3, 3] = cv2.Rodrigues(step[3:6])[0], step[:3]
    return change


def _linearise(
    camera: Pinhole, points: np.ndarray, to_target: np.ndarray, pixels: np.ndarray, whitening: np.ndarray
) -> np.ndarray:
    """(k, 8, 2, n) for k targets: the whitened errors' slopes in the target's pose and log depth, then the errors."""
    turned = to_target[:, :3, :3] @ points
    there = (turned + to_target[:, :3, 3:])[:, :, None]
    ahead = there[:, 2] > 0.05 * points[2]
    nearness = 1 / np.where(ahead, there[:, 2], points[2])
    x, y = there[:, 0] * nearness, there[:, 1] * nearness
    a, b = (whitening[:, :, axis] * (ahead * camera.focal) for axis in (0, 1))
    c = -(a * x + b * y)
    slopes = np.empty((len(to_target), 8, *a.shape[1:]))
    slopes[:, 0], slopes[:, 1], slopes[:, 2] = a, b, c
    slopes[:, :3] *= -nearness[:, None]
    slopes[:, 3], slopes[:, 4], slopes[:, 5] = b - c * y, c * x - a, a * y - b * x
    slopes[:, _DEPTH] = -(slopes[:, :3] * turned[:, :, None]).sum(axis=1)
    slopes[:, _ERROR] = (a * (camera.cx - pixels[:, :1]) + b * (camera.cy - pixels[:, 1:])) / camera.focal - c
    return slopes


def _products(slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(k, 8, 8): each pair of rows multiplied, and summed over the spots by their weights."""
    rows = len(slopes), 8, -1
    return (slopes * weights[:, None, None]).reshape(rows) @ slopes.reshape(rows).swapaxes(1, 2)


def _with_depth(slopes: np.ndarray) -> np.ndarray:
    """(k, 8, n): for each spot, each row times the slope in its depth."""
    products = slopes * slopes[:, _DEPTH, None]
    return products[:, :, 0] + products[:, :, 1]


def _host_to_target_steps(to_target: np.ndarray) -> np.ndarray:
    """The step of the target that has the same effect as a step of the host."""
    rotation, adjoint = to_target[:3, :3], np.zeros((6, 6))
    adjoint[:3, :3] = adjoint[3:, 3:] = rotation
    x, y, z = to_target[:3, 3].tolist()
    adjoint[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ rotation
    return -adjoint


def fit_pose(camera: Pinhole, host: Keyframe, matches: Matches, to_target: np.ndarray, expected: DepthErrors) -> Fit:
    """One frame's motion from a keyframe, allowing for how uncertain each spot's depth is."""
    found = np.flatnonzero(matches.found)
    if len(found) < 6:
        return Fit(to_target, 0, np.inf)
    points, pixels, whitening = (part.take(found, axis=-1) for part in (host.points, matches.pixels, matches.whitening))
    depth_precision = 1 / (expected.spot**2 * np.maximum(1 - host.certainty[found], 0.1))
    units = np.repeat([np.median(points[2]), 1.0], 3)
    for tolerance in (16.0, 8.0, 4.0, _OUTLIER_SIGMAS, _OUTLIER_SIGMAS):
        slopes = _linearise(camera, points, to_target[None], pixels[None], whitening[None])
        # Take out of each match what an error in its depth could explain.
        (coupling,) = _with_depth(slopes)
        explained = coupling / (coupling[_DEPTH] + depth_precision)
        misfit = np.square(slopes[0, _ERROR]).sum(axis=0) - explained[_ERROR] * coupling[_ERROR]
        weights = 1 / (1 + misfit / tolerance**2)
        products = _products(slopes, weights[None])[0] - (explained * weights) @ coupling.T
        precision = products[:6, :6] * units * units[:, None] + 1e-3 * np.eye(6)
        step = -np.linalg.solve(precision, products[:6, _ERROR] * units) * units
        to_target = np.linalg.solve(_change(step), to_target)
    inliers = int(np.count_nonzero((misfit < _INLIER_SIGMAS**2) & slopes[0].any(axis=(0, 1))))
    return Fit(to_target, inliers, float(max(np.linalg.eigvalsh(precision)[0], 1e-12) ** -0.5))


class _HostSystem:
    """The normal equations of one keyframe's spots, over the keyframes from `first` on."""

    def __init__(self, camera: Pinhole, keyframes: Sequence[Keyframe], at: int, expected: DepthErrors) -> None:
        host = keyframes[at]
        linked = {at + offset: found for offset, found in host.matches.items() if 0 <= at + offset < len(keyframes)}
        self.first = min([at, *linked])
        size, own = (max([at, *linked]) - self.first + 1) * _UNKNOWNS, (at - self.first) * _UNKNOWNS
        pose, terms = slice(own, own + 6), slice(own + 6, own + _UNKNOWNS)
        self.matrix, self.gradient = np.zeros((size, size)), np.zeros(size)
        self.coupling = np.zeros((len(host.spots), size))

        surprise = host.surprise
        prior = 1 / (expected.spot**2 + (surprise / _OUTLIER_SIGMAS) ** 2)
        self.depth_precision, self.depth_gradient = prior.copy(), prior * surprise
        self.coupling[:, terms] = -prior[:, None] * host.shapes
        term_precision = 1 / np.square(expected.terms)
        self.matrix[terms, terms] = (prior * host.shapes.T) @ host.shapes + np.diag(term_precision)
        self.gradient[terms] = term_precision * host.terms - self.depth_gradient @ host.shapes

        to_targets = np.linalg.inv([keyframes[other].pose for other in linked]) @ host.pose
        pixels, whitening = map(np.array, zip(*((one.pixels, one.whitening) for one in linked.values()), strict=True))
        slopes = _linearise(camera, host.points, to_targets, pixels, whitening)
        weights = 1 / (1 + np.square(slopes[:, _ERROR]).sum(axis=1) / _OUTLIER_SIGMAS**2)
        products, coupling = _products(slopes, weights), _with_depth(slopes) * weights[:, None]
        # From each target's step to the unknowns of both of its keyframes.
        spread = np.zeros((len(linked), 6, size))
        for rows, other, to_target in zip(spread, linked, to_targets, strict=True):
            np.fill_diagonal(rows[:, (other - self.first) * _UNKNOWNS :], 1)
            rows[:, pose] = _host_to_target_steps(to_target)
        gather = spread.reshape(-1, size).T
        self.matrix += gather @ (products[:, :6, :6] @ spread).reshape(-1, size)
        self.gradient += gather @ products[:, :6, _ERROR].ravel()
        self.coupling += coupling[:, :6].reshape(6 * len(linked), -1).T @ gather.T
        self.depth_precision += coupling[:, _DEPTH].sum(axis=0)
        self.depth_gradient += coupling[:, _ERROR].sum(axis=0)
        self.certainty = 1 - prior / self.depth_precision
        eliminated = self.coupling.T / self.depth_precision
        self.matrix -= eliminated @ self.coupling
        self.gradient -= eliminated @ self.depth_gradient

    def depth_steps(self, steps: np.ndarray) -> np.ndarray:
        own = steps[self.first * _UNKNOWNS :][: len(self.gradient)]
        change = -(self.depth_gradient + self.coupling @ own) / self.depth_precision
        return np.clip(change, -_LARGEST_DEPTH_STEP, _LARGEST_DEPTH_STEP)


def adjust(camera: Pinhole, keyframes: Sequence[Keyframe], expected: DepthErrors, hold_scale: bool) -> None:
    """One step for consecutive keyframes, in place. The first keeps its pose, and its depth's scale if asked."""
    from scipy.linalg import solveh_banded  # Here, since loading SciPy takes longer than one frame's surface.

    systems = [_HostSystem(camera, keyframes, at, expected) for at in range(len(keyframes))]
    size = len(keyframes) * _UNKNOWNS
    bands, gradient = np.zeros((min((2 * LINKS + 1) * _UNKNOWNS, size), size)), np.zeros(size)
    for system in systems:
        start = system.first * _UNKNOWNS
        rows, columns = _lower_triangle(len(system.gradient))
        bands[rows - columns, start + columns] += system.matrix[rows, columns]
        gradient[start : start + len(system.gradient)] += system.gradient
    bands[0] = bands[0] * (1 + 1e-8) + 1e-9
    bands[0, : 7 if hold_scale else 6] *= 1e12
    steps = -solveh_banded(bands, gradient, lower=True)
    for keyframe, system, step in zip(keyframes, systems, steps.reshape(-1, _UNKNOWNS), strict=True):
        keyframe.pose, keyframe.terms = keyframe.pose @ _change(step), keyframe.terms + step[6:]
        keyframe.log_depth = keyframe.log_depth + system.depth_steps(steps)
        keyframe.certainty = system.certainty
