"""Whether frames could come from the scope for which a model's scale was calibrated."""

from collections.abc import Sequence

import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.real_frames import spread_evenly

_SAMPLES = 16
_TOLERANCE = 0.06


def framing(frame: Frame) -> list[float]:
    """The frame's shape, and the shares of its width, height and area that the lens fills. Model files store these."""
    height, width = frame.lens.mask.shape
    return [width / height, frame.lens.box[2] / width, frame.lens.box[3] / height, float(frame.lens.mask.mean())]


def framed_alike(framings: Sequence[Sequence[float]], usual: Sequence[float]) -> bool:
    return bool(np.allclose(framings, usual, rtol=_TOLERANCE, atol=0))


def framed_as(frames: Frames, usual: Sequence[float]) -> bool:
    """Judged on a spread of frames, and the first of each recording. Frames with nothing lit have no say."""
    firsts = np.unique(np.asarray(frames.groups), return_index=True)[1].tolist()
    chosen = sorted({*spread_evenly(range(len(frames)), _SAMPLES), *firsts})
    return all(framed_alike([own], usual) for own in frames.map(framing, chosen, labels=False) if own[-1])
