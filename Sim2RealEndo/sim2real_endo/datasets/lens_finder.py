"""The lens area of each frame, from what the frame and others of its recording show of the rim."""

import math
from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np

from sim2real_endo.datasets.insets import alike
from sim2real_endo.datasets.lens import Box, LensArea, box_slices
from sim2real_endo.datasets.outline import Outline, reddish_share, trace_outline
from sim2real_endo.errors import UserError


class _Rim:
    """One lens, as the sample frames that agree on it show it together."""

    def __init__(self, members: list[Outline]) -> None:
        first = members[0]
        firm = max((member.firm for member in members), key=len)
        joined = first.including(np.concatenate([member.hull for member in members]))
        # A box that is as dark as the tissue beside it has no edge in that frame.
        seen = [inset for member in members for inset in member.insets]
        insets = {inset for inset in seen if sum(alike(inset, other) for other in seen) >= max(2, len(members) / 3)}
        self.members = members
        self.outline = Outline(first.shape, joined.hull, firm, tuple(sorted(insets))).completed()
        self.core = self.outline.core()
        self._reach = self.outline.grown(2)

    def agrees_with(self, outline: Outline) -> bool:
        return not outline.denies(self.core) and not self.outline.denies(outline.core())

    def holds(self, outline: Outline) -> bool:
        return not outline.denies(self.core) and bool(self._reach[outline.hull[:, 1], outline.hull[:, 0]].all())


class LensFinder:
    """A frame's lens depends on that frame and on fixed samples alone, so never on the order of reading."""

    def __init__(self, samples: Iterable[Outline | None], *, one_recording: bool, pixel_aspect: float = 1.0) -> None:
        self._one_recording = one_recording
        self._pixel_aspect = pixel_aspect
        self._rims: list[_Rim] = []
        for outline in sorted(filter(None, samples), key=lambda outline: -len(outline.firm)):
            for place, rim in enumerate(self._rims):
                if rim.outline.shape == outline.shape and rim.agrees_with(outline):
                    self._rims[place] = _Rim([*rim.members, outline])
                    break
            else:
                self._rims.append(_Rim([outline]))
        self._rims.sort(key=lambda rim: -len(rim.members))
        if one_recording and self._rims and self._rims[0].outline.has_rim:
            # A title or a menu that fills the screen is no second lens.
            self._rims = [rim for rim in self._rims if rim.outline.has_rim]

    def find(self, rgb: np.ndarray) -> LensArea:
        shape = rgb.shape[0], rgb.shape[1]
        own = trace_outline(rgb)
        if own is None:
            # Nothing is lit but, perhaps, text.
            return _nothing(shape, self._pixel_aspect)
        rims = [rim for rim in self._rims if rim.outline.shape == own.shape]
        chosen = next((rim.outline for rim in rims if rim.holds(own)), None)
        if chosen is None and rims and self._one_recording:
            usual = rims[0]
            if own.area < 1.1 * usual.outline.area and not own.denies(usual.core):
                chosen = usual.outline  # Glare has spilt over the rim.
            elif not own.has_rim and reddish_share(rgb[::16, ::16].reshape(-1, 3)) < 0.2:
                return _nothing(shape, self._pixel_aspect)  # A title or a menu.
        chosen = chosen or own.completed()
        known = chosen.insets if self._one_recording else ()
        insets = (*known, *(inset for inset in own.insets if not any(alike(inset, other) for other in known)))
        return _draw(shape, own.shape, chosen.hull.tobytes(), insets, self._pixel_aspect)


@lru_cache(maxsize=4)
def _draw(
    shape: tuple[int, int], working_shape: tuple[int, int], hull: bytes, insets: tuple[Box, ...], pixel_aspect: float
) -> LensArea:
    scale = np.array(shape[::-1]) / working_shape[::-1]
    corners = np.frombuffer(hull, np.int32).reshape(-1, 2)
    points = (corners + 0.5) * scale - 0.5
    points = np.where(corners == 0, 0, points)
    points = np.where(corners == np.array(working_shape[::-1]) - 1, np.array(shape[::-1]) - 1, points)
    mask = cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(points.round().astype(np.int32)), 1)
    for left, top, width, height in insets:
        rows = slice(int(top * scale[1]), math.ceil((top + height) * scale[1]))
        mask[rows, int(left * scale[0]) : math.ceil((left + width) * scale[0])] = 0
    return LensArea.around(mask.view(bool), pixel_aspect) if mask.any() else _nothing(shape, pixel_aspect)


def _nothing(shape: tuple[int, int], pixel_aspect: float) -> LensArea:
    return LensArea(np.zeros(shape, bool), (0, 0, shape[1], shape[0]), pixel_aspect)


@lru_cache(maxsize=4)
def given_lens(shape: tuple[int, int], crop: Box | None, pixel_aspect: float) -> LensArea:
    """The user's own rectangle, or the whole frame."""
    if crop is None:
        return LensArea.whole(shape, pixel_aspect)
    if crop[0] + crop[2] > shape[1] or crop[1] + crop[3] > shape[0]:
        raise UserError(
            f"--crop {' '.join(map(str, crop))} does not fit in a frame of {shape[1]} x {shape[0]} pixels. It takes "
            "left, top, width and height."
        )
    mask = np.zeros(shape, bool)
    mask[box_slices(crop)] = True
    return LensArea(mask, crop, pixel_aspect)
