"""Poses and depths that best explain the matches: robust Gauss-Newton, with each spot's depth eliminated.

Given depth is only a prior, with a scale, tilt and stretch of its own in each keyframe. Chaining depth maps directly
would turn a network's steady bias, such as making far wall too near, into a scale that drifts with every step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.linalg import solveh_banded

from sim2real_endo.mapping.keyframe import TERMS, DepthErrors, Keyframe
from sim2real_endo.mapping.matching import Matches
from sim2real_endo.mapping.views import Pinhole

LINKS = 3
"""A keyframe is matched with this many before it."""
_UNKNOWNS = 6 + TERMS
_OUTLIER_SIGMAS = 2.0
_INLIER_SIGMAS = 4.0
_LARGEST_DEPTH_STEP = 0.3


@dataclass(frozen=True)
class Fit:
    to_target: np.ndarray
    inliers: int
    uncertainty: float
    """The standard deviation of the least certain direction of the pose, in radians or median depths."""


def _moved(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    """A camera-to-world pose after a shift and a turn along its own axes."""
    change = np.eye(4)
    change[:3, :3], change[:3, 3] = cv2.Rodrigues(step[3:6])[0], step[:3]
    return pose @ change


def _linearise(
    camera: Pinhole, points: np.ndarray, to_target: np.ndarray, matches: Matches
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whitened errors (n, 2), and their slopes in the target's pose (n, 2, 6) and in each log depth (n, 2)."""
    turned = points @ to_target[:3, :3].T
    there = turned + to_target[:3, 3]
    ahead = there[:, 2] > 0.05 * points[:, 2]
    z = np.where(ahead, there[:, 2], points[:, 2])[:, None]
    x, y = there[:, :1] / z, there[:, 1:2] / z
    across, down = (matches.whitening * ahead[:, None, None]).transpose(2, 0, 1)
    errors = across * (x * camera.focal + camera.cx - matches.pixels[:, :1])
    errors += down * (y * camera.focal + camera.cy - matches.pixels[:, 1:])
    a, b = across * camera.focal, down * camera.focal
    c = -(a * x + b * y)
    by_pose = np.stack([-a / z, -b / z, -c / z, b - c * y, c * x - a, a * y - b * x], axis=-1)
    return errors, by_pose, (a * turned[:, :1] + b * turned[:, 1:2] + c * turned[:, 2:]) / z


def _host_to_target_steps(to_target: np.ndarray) -> np.ndarray:
    """The step of the target that has the same effect as a step of the host."""
    rotation, adjoint = to_target[:3, :3], np.zeros((6, 6))
    adjoint[:3, :3] = adjoint[3:, 3:] = rotation
    x, y, z = to_target[:3, 3]
    adjoint[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ rotation
    return -adjoint


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", a, b)


def fit_pose(camera: Pinhole, host: Keyframe, matches: Matches, to_target: np.ndarray, expected: DepthErrors) -> Fit:
    """One frame's motion from a keyframe, allowing for how uncertain each spot's depth is."""
    found = matches.found
    points, matches = host.points[found], Matches(matches.pixels[found], matches.whitening[found], matches.in_view)
    if len(points) < 6:
        return Fit(to_target, 0, np.inf)
    depth_precision = 1 / (expected.spot**2 * np.maximum(1 - host.certainty[found], 0.1))
    units = np.repeat([np.median(points[:, 2]), 1.0], 3)
    for tolerance in (16.0, 8.0, 4.0, _OUTLIER_SIGMAS, _OUTLIER_SIGMAS):
        errors, by_pose, by_depth = _linearise(camera, points, to_target, matches)
        share = by_depth / (_dot(by_depth, by_depth) + depth_precision)[:, None]
        # Take out of each match what an error in its depth could explain.
        kept = np.eye(2) - by_depth[:, :, None] * share[:, None, :]
        misfit = _dot(errors, np.einsum("nij,nj->ni", kept, errors))
        weighted = (kept @ by_pose / (1 + misfit / tolerance**2)[:, None, None]).reshape(-1, 6) * units
        precision = weighted.T @ by_pose.reshape(-1, 6) * units + 1e-3 * np.eye(6)
        step = -np.linalg.solve(precision, weighted.T @ errors.ravel()) * units
        to_target = np.linalg.inv(_moved(np.linalg.inv(to_target), step))
    inliers = int(np.count_nonzero((misfit < _INLIER_SIGMAS**2) & by_pose.any(axis=(1, 2))))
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

        points = host.points
        for other, matches in linked.items():
            to_target = np.linalg.inv(keyframes[other].pose) @ host.pose
            errors, by_pose, by_depth = _linearise(camera, points, to_target, matches)
            weights = 1 / (1 + _dot(errors, errors) / _OUTLIER_SIGMAS**2)
            weighted = by_pose * weights[:, None, None]
            flat = weighted.reshape(-1, 6).T
            spread = np.zeros((6, size))
            spread[:, (other - self.first) * _UNKNOWNS :][:, :6] = np.eye(6)
            spread[:, pose] = _host_to_target_steps(to_target)
            self.matrix += spread.T @ (flat @ by_pose.reshape(-1, 6)) @ spread
            self.gradient += flat @ errors.ravel() @ spread
            self.coupling += np.einsum("nij,ni->nj", weighted, by_depth) @ spread
            self.depth_precision += weights * _dot(by_depth, by_depth)
            self.depth_gradient += weights * _dot(by_depth, errors)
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
    systems = [_HostSystem(camera, keyframes, at, expected) for at in range(len(keyframes))]
    size = len(keyframes) * _UNKNOWNS
    bands, gradient = np.zeros((min((2 * LINKS + 1) * _UNKNOWNS, size), size)), np.zeros(size)
    for system in systems:
        start = system.first * _UNKNOWNS
        rows, columns = np.tril_indices(len(system.gradient))
        bands[rows - columns, start + columns] += system.matrix[rows, columns]
        gradient[start : start + len(system.gradient)] += system.gradient
    bands[0] = bands[0] * (1 + 1e-8) + 1e-9
    bands[0, : 7 if hold_scale else 6] *= 1e12
    steps = -solveh_banded(bands, gradient, lower=True)
    for keyframe, system, step in zip(keyframes, systems, steps.reshape(-1, _UNKNOWNS), strict=True):
        keyframe.pose, keyframe.terms = _moved(keyframe.pose, step), keyframe.terms + step[6:]
        keyframe.log_depth = keyframe.log_depth + system.depth_steps(steps)
        keyframe.certainty = system.certainty
