"""Depth with a network's kinds of error, and the measures of a reconstruction."""

import cv2
import numpy as np
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from sim2real_endo.colon.surface import Surface
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.sources import open_frames


def write_flawed_depth(frames_path, out, depth_of=lambda frame: frame.depth, metric=False):
    """A predictions folder of true depth made blurred, too flat, and uneven, with a scale that wanders and jumps."""
    rng = np.random.default_rng(0)
    with (
        open_frames(frames_path) as frames,
        PredictionsWriter(out, frames, kind="depth", model={}, metric=metric, overlays=False, video=False) as writer,
    ):
        for frame in frames.stream():
            side = max(frame.lens.box[2:])
            depth = frame.lens.to_square(depth_of(frame), side, nearest=True)
            log = cv2.GaussianBlur(np.log(np.where(depth > 0, depth, np.median(depth[depth > 0])) / 15), (0, 0), 1)
            uneven = cv2.resize(rng.normal(0, 0.05, (5, 5)), (side, side), interpolation=cv2.INTER_CUBIC)
            scale = 0.25 * np.sin(frame.index / 4) + rng.normal(0, 0.05)
            writer.write(frame, 15 * np.exp(0.9 * log + uneven + scale).astype(np.float32))
    return out


def drift_mm(poses, truth, fit_scale=True):
    """Each camera's distance from its true place, with the first cameras made to coincide and one scale fitted."""
    found, true = ((path[:, :3, 3] - path[0, :3, 3]) @ path[0, :3, :3] for path in (poses, truth))
    scale = (found * true).sum() / max((found * found).sum(), 1e-30) if fit_scale else 1
    return np.linalg.norm(scale * found - true, axis=1)


def distances_mm(points, colon, at_most=3000):
    """From a sample of the points to the colon's triangles, by VTK."""
    measure = vtkImplicitPolyDataDistance()
    measure.SetInput(Surface(colon.vertices_mm, colon.triangles).to_vtk())
    return np.abs([measure.EvaluateFunction(point) for point in points[:: len(points) // at_most + 1].tolist()])
