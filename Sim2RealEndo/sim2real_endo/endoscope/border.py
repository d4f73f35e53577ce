"""The part of the frame that holds a picture."""

import numpy as np

from sim2real_endo.endoscope.lens import Lens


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
