"""The grid on which a frame's colour is computed."""

import numpy as np

from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.vectors import dot_planes

USUAL_PX = 256
"""A look's sizes in pixels are for a frame of this width."""


class Canvas:
    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.rays = np.nan_to_num(lens.pixel_rays, nan=1)
        self.ray_length = np.linalg.norm(self.rays, axis=-1)
        self.sight = np.ascontiguousarray(np.moveaxis(self.rays, -1, 0) / self.ray_length)
        """(3, h, w) unit directions."""
        steps = [np.gradient(self.sight, axis=axis) for axis in (1, 2)]
        self.pixel_angle = np.sqrt(np.maximum(*(dot_planes(step, step) for step in steps))).clip(1e-6, 2 / lens.fx)

    @classmethod
    def coarser_than(cls, lens: Lens) -> "Canvas":
        """The optics blur more pixels of a larger frame, so its detail grows only as the root of its width."""
        share = min(USUAL_PX / lens.width, 1) ** 0.5
        return cls(lens.resized(round(lens.width * share), round(lens.height * share)))
