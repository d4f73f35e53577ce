"""Telling without labels that adaptation has gone wrong, by comparing the teacher with the model it started as."""

import torch

from sim2real_endo.learning.data.pool import Rows
from sim2real_endo.learning.losses import frame_means, log_depth
from sim2real_endo.learning.tasks.base import Review
from sim2real_endo.learning.tasks.instruments import pooled_dice


def find_fault(task: str, start: Review, now: Review) -> str | None:
    """What is wrong, as a clause, or None if the teacher looks sound."""
    assert start.on_real and now.on_real
    if task == "depth":
        before, after = start.scores["abs_rel"], now.scores["abs_rel"]
        if not after <= 1.2 * before + 0.005:
            return f"its error on held-out labeled frames rose from {before:.3f} to {after:.3f}"
        return _depth_fault(start.on_real, now.on_real)
    before, after = start.scores["dice"], now.scores["dice"]
    if not after >= before - 0.04:
        return f"its Dice on held-out labeled frames fell from {before:.2f} to {after:.2f}"
    return _mask_fault(start.on_real, now.on_real)


def _mask_fault(start: Rows, now: Rows) -> str | None:
    masks = [(rows["prediction"] > 0) * rows["valid"] for rows in (start, now)]
    before, after = (float(mask.sum() / start["valid"].sum()) for mask in masks)
    if not 0.6 * before - 0.003 <= after <= 1.4 * before + 0.02:
        return f"the share of real pixels that it calls instrument went from {before:.1%} to {after:.1%}"
    agreement = float(pooled_dice(*masks))
    if before > 0.01 and agreement < 0.6:
        return f"its masks on real frames drifted to other places (Dice {agreement:.2f} with its first ones)"
    return None


def _depth_fault(start: Rows, now: Rows) -> str | None:
    valid = start["valid"]
    first, second = (log_depth(rows["prediction"]) for rows in (start, now))
    first, second = ((depth - frame_means(depth, valid)) * valid for depth in (first, second))
    relief = float(second.norm() / first.norm().clamp(min=1e-6))
    if not 0.7 <= relief <= 1.4:
        return f"its depth on real frames has {relief:.0%} of the relief that it started with"
    agreement = float(torch.cosine_similarity(first.flatten(), second.flatten(), dim=0))
    if agreement < 0.8:
        return f"its depth on real frames drifted to another shape (correlation {agreement:.2f} with its first)"
    return None
