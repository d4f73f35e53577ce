"""What happens between the network and a result: smoothing over time, and dropping false alarms."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.lens import resize
from sim2real_endo.datasets.selection import signature
from sim2real_endo.learning.inference import Model
from sim2real_endo.options.refine import RefineOptions

_REACH_FRAMES = 1
_FLOW_SIDE = 128
_GREY_TOLERANCE = 12.0
# Of signatures. Below it there was a cut, or the view moved too fast to follow.
_LEAST_LIKENESS = 0.3
_RIM_SHARE, _LEAST_SHARE_AT_RIM, _LEAST_SHARE_AFLOAT = 0.02, 0.003, 0.015


@dataclass(frozen=True)
class _Seen:
    frame: Frame
    output: np.ndarray
    valid: np.ndarray
    grey: np.ndarray
    signature: np.ndarray


def refined(
    model: Model, frames: Frames, options: RefineOptions, indices: Iterable[int] | None = None, labels: bool = False
) -> Iterator[tuple[Frame, np.ndarray]]:
    """`model.stream`, refined. A frame's result depends on a fixed window, so not on which others are asked for."""
    wanted = range(len(frames)) if indices is None else sorted(indices)
    if options.smooth and frames.fps and model.task != "translation":
        outputs = _smoothed(model, frames, wanted, labels)
    else:
        outputs = model.stream(frames, wanted, labels)
    for frame, output in outputs:
        if options.suppress_false_alarms and model.task == "instruments":
            output = without_false_alarms(output, frame.lens.square_mask(len(output)))
        yield frame, output


def without_false_alarms(probability: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """An instrument comes in from the rim, so a region that does not touch it must be larger to be believed."""
    count, regions = cv2.connectedComponents(((probability > 0.5) & valid).view(np.uint8))
    reach = np.ones((2 * max(1, round(_RIM_SHARE * len(valid))) + 1,) * 2, np.uint8)
    rim = cv2.erode(valid.view(np.uint8), reach, borderValue=0) == 0
    least = np.where(np.bincount(regions[rim], minlength=count), _LEAST_SHARE_AT_RIM, _LEAST_SHARE_AFLOAT)
    doubtful = np.bincount(regions.ravel()) < least * valid.sum()
    doubtful[0] = False
    return np.where(doubtful[regions], np.float32(0), probability)


def _smoothed(model: Model, frames: Frames, wanted: Sequence[int], labels: bool) -> Iterator[tuple[Frame, np.ndarray]]:
    steps = np.arange(-_REACH_FRAMES, _REACH_FRAMES + 1)
    needed = np.intersect1d(np.add.outer(np.array(wanted, int), steps), np.arange(len(frames)))
    asked, flow = set(wanted), cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    window: deque[_Seen] = deque(maxlen=len(steps))
    waiting: deque[_Seen] = deque()

    def finish() -> tuple[Frame, np.ndarray]:
        middle = waiting.popleft()
        neighbours = [other for other in window if _continues(middle, other)]
        return middle.frame, _blend(middle, neighbours, flow, model.task == "depth")

    for frame, output in model.stream(frames, needed, labels):
        while waiting and waiting[0].frame.index + _REACH_FRAMES < frame.index:
            yield finish()
        grey = cv2.cvtColor(frame.lens.to_square(frame.rgb, _FLOW_SIDE), cv2.COLOR_RGB2GRAY)
        window.append(_Seen(frame, output, frame.lens.square_mask(len(output)), grey, signature(frame)))
        if frame.index in asked:
            waiting.append(window[-1])
    while waiting:
        yield finish()


def _continues(middle: _Seen, other: _Seen) -> bool:
    near = 0 < abs(other.frame.index - middle.frame.index) <= _REACH_FRAMES
    return near and other.frame.group == middle.frame.group and middle.signature @ other.signature > _LEAST_LIKENESS


def _blend(middle: _Seen, neighbours: Sequence[_Seen], flow: cv2.DISOpticalFlow, is_depth: bool) -> np.ndarray:
    side = len(middle.output)
    if not neighbours:
        return middle.output
    own = np.log(middle.output) if is_depth else middle.output
    change, total = np.zeros_like(own), np.ones_like(own)
    for other in neighbours:
        shift = flow.calc(middle.grey, other.grey, None)
        mismatch = cv2.blur(cv2.absdiff(_pulled(other.grey, shift), middle.grey).astype(np.float32), (5, 5))
        shift = resize(shift, (side, side)) * (side / _FLOW_SIDE)
        weight = resize(np.exp(-np.square(mismatch / _GREY_TOLERANCE)), (side, side))
        weight *= _pulled(other.valid.astype(np.float32), shift) > 0.999
        change += weight * (_pulled(np.log(other.output) if is_depth else other.output, shift) - own)
        total += weight
    return np.exp(own + change / total) if is_depth else own + change / total


def _pulled(picture: np.ndarray, shift: np.ndarray) -> np.ndarray:
    places = np.moveaxis(np.indices(picture.shape, np.float32)[::-1], 0, -1) + shift
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR)
