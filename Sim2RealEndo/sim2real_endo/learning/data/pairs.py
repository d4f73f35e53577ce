"""Neighbouring frames of a video, with their lens, for depth that is learnt without labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.selection import select_for_training, shading
from sim2real_endo.endoscope.calibration import lens_of_frames
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.errors import UserError
from sim2real_endo.learning.data.pool import Pool, Rows
from sim2real_endo.learning.data.sources import Portion
from sim2real_endo.learning.frame_hash import frame_hash
from sim2real_endo.learning.warping import ideal_rays
from sim2real_endo.progress import Progress

PLACE_STEPS = 2**14
"""Places are stored as whole numbers, since half precision would misplace them by a tenth of a pixel."""
_CLIP_FRAMES = 12
# The shading of unrelated frames seldom correlates this well, so less means a cut.
_LIKENESS = 0.65


def in_clips(portions: Sequence[Portion], limit: int) -> list[Portion]:
    """About `limit` frames at most, as short unbroken clips that are spread over all."""
    clips = [
        (number, start) for number, one in enumerate(portions) for start in range(0, len(one.indices), _CLIP_FRAMES)
    ]
    chosen: dict[int, list[int]] = {}
    for place in spread_evenly(range(len(clips)), -(-limit // _CLIP_FRAMES)):
        number, start = clips[place]
        chosen.setdefault(number, []).extend(portions[number].indices[start : start + _CLIP_FRAMES])
    return [Portion(portions[number].frames, indices) for number, indices in chosen.items()]


def ideal_camera(lens: Lens) -> tuple[Tensor, Tensor]:
    """Where each pixel of the ideal camera lies in a square picture from `lens`, and that camera's reach."""
    rays = lens.pixel_rays[np.isfinite(lens.pixel_rays[..., 0]), :2]
    slopes = np.maximum(np.hypot(*rays.T), 1e-9)
    reach = torch.full((1, 1, 1, 1), float((np.abs(rays).max(axis=1) * np.arctan(slopes) / slopes).max())).half()
    pixels = lens.project(ideal_rays(reach.float(), lens.width)[0].permute(1, 2, 0).numpy())
    places = np.nan_to_num((2 * pixels + 1) / lens.width - 1, nan=2).clip(-1.9, 1.9)
    return torch.from_numpy(np.rint(places * PLACE_STEPS).astype(np.int16)).permute(2, 0, 1)[None], reach


def decode_pairs(
    portions: Sequence[Portion],
    size: int,
    rows_of: Callable[[Frame], Rows],
    labels: bool,
    scratch: Path,
    progress: Progress,
) -> tuple[Pool, list[np.ndarray]]:
    """A row for each frame that another follows, and the hashes of all frames read."""
    pool, hashes = Pool(sum(len(portion.indices) for portion in portions), scratch), []
    for portion in portions:
        pairer = _Pairer(portion, size, rows_of, pool)
        hashes += select_for_training(portion.frames, progress, pairer.keep, portion.indices, labels).kept
    if len(pool) < max(1, len(hashes) // 4):
        raise UserError(
            f"Too few frames of {portions[0].frames.path} follow one another in a moving view: {len(pool):,} of "
            f"{len(hashes):,}. Give a longer video, its frames in order, or a flight rendered with more --frames."
        )
    return pool, hashes


class _Pairer:
    def __init__(self, portion: Portion, size: int, rows_of: Callable[[Frame], Rows], pool: Pool) -> None:
        assert portion.frames.camera
        self._lens, self._size, self._rows_of, self._pool = lens_from_dict(portion.frames.camera), size, rows_of, pool
        self._last: tuple[Frame, Rows, np.ndarray] | None = None
        self._ideal = lru_cache(16)(lambda camera: ideal_camera(lens_from_dict(dict(camera))))

    def keep(self, frame: Frame) -> np.ndarray:
        rows, light = self._rows_of(frame), shading(frame)
        if self._last:
            earlier, earlier_rows, earlier_light = self._last
            same_recording = (earlier.group, earlier.rgb.shape) == (frame.group, frame.rgb.shape)
            if same_recording and frame.index - earlier.index <= _CLIP_FRAMES and light @ earlier_light > _LIKENESS:
                # The lens area that is found can shift a little, and a pair has one camera.
                later = rows if earlier.lens.box == frame.lens.box else self._rows_of(replace(frame, lens=earlier.lens))
                camera = earlier.lens.square_camera(lens_of_frames(self._lens, frame.rgb.shape).to_dict(), self._size)
                places, reach = self._ideal(tuple(camera.items()))
                self._pool.append({**earlier_rows, "next_pixels": later["pixels"], "places": places, "reach": reach})
        self._last = frame, rows, light
        return frame_hash(frame)
