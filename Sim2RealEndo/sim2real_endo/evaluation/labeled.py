"""Depth and instrument models against frames that have truth."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.pictures import colour_depth, contact_sheet, overlay_mask, usual_range
from sim2real_endo.errors import UserError
from sim2real_endo.evaluation.depth_scores import ALIGNMENTS, HIGHER_IS_BETTER, align, score_depth
from sim2real_endo.evaluation.mask_scores import count_instruments, score_mask
from sim2real_endo.evaluation.results import Results, as_arrays
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.refine import refined
from sim2real_endo.options.evaluate import EvaluateOptions
from sim2real_endo.progress import Progress

_WORST_SHOWN = 6
# Truth with no unit cannot judge a scale, and truth with no origin cannot judge a ratio.
_ALIGNMENTS_FOR = {"mm": ALIGNMENTS, "relative": ALIGNMENTS[:2], "affine": (), None: ()}

Scorer = Callable[[Frame, np.ndarray], dict[str, float]]
_Case = tuple[float, Frame, np.ndarray]
"""A frame's headline score, the frame, and its prediction."""


@threadpool_limits.wrap(1, "blas")  # Its idle threads spin, which takes cores from the network.
def evaluate_labeled(
    task: str, methods: dict[str, list[int]], frames: Frames, options: EvaluateOptions, progress: Progress
) -> Results:
    score, headline = _scorer(task, frames, options)
    by_model: list[dict[int, dict[str, float]]] = []
    seen, instruments = np.zeros(len(frames), bool), np.zeros(len(frames), int)
    pictures = []
    for position, reference in enumerate(options.models):
        model = load_model(reference, options.device, options.weights)
        progress.stage(f"Scoring model {position + 1} of {len(options.models)}", len(frames))
        by_model.append(by_frame := {})
        worst: list[_Case] = []
        for frame, output in refined(model, frames, options, labels=True):
            predicted = model.at_full_size(frame.rgb, frame.lens, output)
            by_frame[frame.index] = scores = score(frame, predicted)
            seen[frame.index] |= model.saw(frame)
            if headline in scores and (options.keep_seen or not seen[frame.index]):
                worst = _worst([*worst, (scores[headline], frame, predicted)], headline)
            if frame.mask is not None and position == 0:
                instruments[frame.index] = count_instruments(frame.mask)
            progress.advance()
        named = [name for name, positions in methods.items() if positions[0] == position]
        pictures += [_sheet(name, worst, headline) for name in named if worst]
    results = Results(task, methods, frames.groups, as_arrays(by_model, len(frames)), headline, pictures=pictures)
    results.instruments = instruments if task == "instruments" else None
    _handle_seen(results, seen, options.keep_seen)
    return results


def _scorer(task: str, frames: Frames, options: EvaluateOptions) -> tuple[Scorer, str]:
    if not (frames.has_masks if task == "instruments" else frames.has_depth):
        wanted = "masks" if task == "instruments" else "depth"
        raise UserError(f"{frames.path} has no {wanted} to score against. Give --data a dataset that has.")
    alignments = _ALIGNMENTS_FOR[frames.depth_kind]
    farthest = options.max_depth_mm if frames.depth_kind == "mm" else np.inf

    def depth(frame: Frame, predicted: np.ndarray) -> dict[str, float]:
        # Depth maps often go on under the black border, where there is no picture to predict from.
        return (
            {} if frame.depth is None else score_depth(predicted, frame.depth * frame.lens.mask, alignments, farthest)
        )

    def mask(frame: Frame, predicted: np.ndarray) -> dict[str, float]:
        return {} if frame.mask is None else score_mask(predicted, frame.mask)

    if task == "instruments":
        return mask, "dice"
    return depth, f"abs_rel {alignments[0]}" if alignments else "correlation"


def _handle_seen(results: Results, seen: np.ndarray, keep: bool) -> None:
    if not seen.any():
        return
    fate = "They are scored all the same, so this is no independent test." if keep else "They are left out."
    results.warnings.append(f"{seen.sum()} of {len(seen)} frames were in training, labeled or not. {fate}")
    if keep:
        return
    for scores in results.scores.values():
        scores[:, seen] = np.nan
    if not any(np.isfinite(scores).any() for scores in results.scores.values()):
        raise UserError("Every frame was in training, labeled or not. Give --data other frames, or add --keep-seen.")


def _worst(cases: list[_Case], headline: str) -> list[_Case]:
    lower_is_better = headline not in {"dice", *HIGHER_IS_BETTER}
    return sorted(cases, key=lambda case: case[0], reverse=lower_is_better)[:_WORST_SHOWN]


def _sheet(name: str, worst: list[_Case], headline: str) -> tuple[str, np.ndarray]:
    columns = [_column(frame, predicted, headline) for _, frame, predicted in worst]
    tiles = [tile for row in zip(*columns, strict=True) for tile in row]
    captions = [f"frame {frame.index}: {value:.3f}" for value, frame, _ in worst] + [""] * 2 * len(worst)
    sheet = contact_sheet(tiles, len(worst), captions=captions)
    return f"{name}, by {headline}. From the top: frame, truth, prediction.", sheet


def _column(frame: Frame, predicted: np.ndarray, headline: str) -> list[np.ndarray]:
    if headline == "dice":
        assert frame.mask is not None
        return [frame.rgb, overlay_mask(frame.rgb, frame.mask), overlay_mask(frame.rgb, predicted)]
    assert frame.depth is not None
    true = frame.depth * frame.lens.mask
    known, aligned = true > 0, np.zeros_like(true)
    alignment = headline.partition(" ")[2] or "scale-and-shift"
    aligned[known] = np.maximum(align(predicted[known], true[known], alignment), 1e-6)
    return [frame.rgb, *(colour_depth(depth, usual_range(true)) for depth in (true, aligned))]
