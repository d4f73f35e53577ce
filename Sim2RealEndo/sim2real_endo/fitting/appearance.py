"""What frames show of light and colour, as a few numbers each that depend little on what is in view."""

import cv2
import numpy as np

_SIDE = 32
_SHARES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)
_RINGS = (0.0, 0.4, 0.7, 0.95, 2.0)
# The shadows and the lit wall, as shares of the pixels in order of brightness. Highlights are left out.
_TONES = ((0.0, 0.15), (0.3, 0.6), (0.6, 0.9))
_FEWEST_PIXELS = 200


def appearance(rgb: np.ndarray, inside: np.ndarray) -> np.ndarray | None:
    """For the box around a lens area: levels of brightness, its fall toward the rim, and hue in shadow and light."""
    small = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(float) / 255
    # The rim of a real picture fades, which the simulator's does not.
    whole = cv2.resize(inside.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) > 0.99
    used = cv2.erode(whole.view(np.uint8), np.ones((3, 3)), borderValue=0).view(bool)
    if used.sum() < _FEWEST_PIXELS:
        return None
    radius = np.hypot(*(np.indices(used.shape) - (_SIDE - 1) / 2))[used] / (_SIDE / 2)
    colours = small[used]
    value = colours.max(axis=1)
    ring = np.digitize(radius / np.quantile(radius, 0.9), _RINGS) - 1
    fall = np.bincount(ring, value, len(_RINGS) - 1) / np.maximum(np.bincount(ring, minlength=len(_RINGS) - 1), 1)
    ordered = colours[np.argsort(value)]
    tones = [ordered[int(low * len(value)) : int(high * len(value))].mean(axis=0) + 0.02 for low, high in _TONES]
    hues = [tone[1:] / tone.sum() for tone in tones]
    return np.concatenate([np.quantile(value, _SHARES), fall - value.mean(), *hues])
