"""The part of the frame that holds a picture."""

import numpy as np

from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.look_file import read_look_file
from sim2real_endo.options.render import SimulationOptions


def area_for(lens: Lens, options: SimulationOptions) -> np.ndarray:
    """The picture area that the options ask for. A look's own border gives way to a named one."""
    if not options.look or options.border:
        return picture_area(lens, options.border_shape)
    corners = read_look_file(options.look).border * [lens.width, lens.height] - 0.5
    x, y = np.meshgrid(np.arange(lens.width), np.arange(lens.height))
    inside, middle = picture_area(lens, "none"), corners.mean(axis=0)
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        normal = (end - start)[::-1] * [1, -1]
        inside &= ((x - start[0]) * normal[0] + (y - start[1]) * normal[1]) * ((middle - start) @ normal) >= 0
    return inside


def picture_area(lens: Lens, border: str) -> np.ndarray:
    """(h, w) bool: the pixels that have a ray and lie within a round or octagonal border, if there is one."""
    y, x = np.abs(np.indices((lens.height, lens.width)) - (np.array([lens.height, lens.width]) - 1)[:, None, None] / 2)
    short, long = sorted((lens.width, lens.height))
    inside = np.isfinite(lens.pixel_rays[..., 0])
    if border == "round":
        # On a wide sensor the circle is cut off above and below, as a laparoscope's is.
        inside &= np.hypot(x, y) <= (short + long) / 4
    elif border == "octagon":
        inside &= x + y <= (short + long) / 2 - 0.2 * short
    return inside
