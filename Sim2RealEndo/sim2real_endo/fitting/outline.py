"""The shape of the user's picture, and the lens behind it as far as that is known."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.lens import LensArea, box_slices, resize
from sim2real_endo.endoscope.calibration import lens_for, lens_of_frames, read_calibration
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.errors import UserError
from sim2real_endo.fitting.checkerboard import MeasuredLens
from sim2real_endo.options.fit import FitOptions
from sim2real_endo.options.render import SimulationOptions

_SIDE = 256
_LEAST_REACH = 0.65


def boxed(area: LensArea) -> np.ndarray:
    """The lens area, stretched to fill a square."""
    return resize(area.mask[box_slices(area.box)], (_SIDE, _SIDE))


def usual_border(masks: Sequence[np.ndarray]) -> np.ndarray:
    """The convex outline of what most `boxed` masks cover, between 0 and 1."""
    rows, columns = np.nonzero(np.mean(masks, axis=0) >= 0.5)
    centres = cv2.convexHull(np.column_stack([columns, rows]).astype(np.float32))
    corners = (centres + np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)).reshape(-1, 2)
    return cv2.approxPolyDP(cv2.convexHull(corners), 0.4, closed=True)[:, 0].astype(float) / _SIDE


def lens_of_box(area: LensArea, frames: Frames, options: FitOptions, board: MeasuredLens | None) -> tuple[Lens, str]:
    """The lens of the area's box, with square pixels, and where it came from."""
    left, top, width, height = area.box
    shown = round(width * area.pixel_aspect), height
    known = board.lens if board else read_calibration(options.calibration) if options.calibration else None
    if not known and frames.camera and not (options.lens or options.field_of_view):
        known = lens_from_dict(frames.camera)
    if known:
        whole = lens_of_frames(known, area.mask.shape)
        if board and board.reach_px * whole.fx / known.fx < _LEAST_REACH * width / 2:
            raise UserError(
                f"The checkerboard in {options.checkerboard} stays near the middle, so the lens's rim is unknown. "
                "Film it from nearer, and out to the sides of the picture."
            )
        cropped = replace(whole, width=width, height=height, cx=whole.cx - left, cy=whole.cy - top)
        return cropped.resized(*shown), "checkerboard" if board else "calibration"
    stated = SimulationOptions(scene=options.scene, lens=options.lens or "pinhole", field_of_view=options.field_of_view)
    ideal = lens_for(stated)
    focal = ideal.fx * shown[0] / ideal.width
    lens = Lens(ideal.model, *shown, focal, focal, (shown[0] - 1) / 2, (shown[1] - 1) / 2)
    return lens, "stated" if options.field_of_view else "assumed"
