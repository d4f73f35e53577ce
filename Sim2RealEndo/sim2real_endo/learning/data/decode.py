"""Decoding each frame once, into the square that the network sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.errors import UserError
from sim2real_endo.learning.data.pairs import decode_pairs, in_clips
from sim2real_endo.learning.data.pool import Pool, Rows
from sim2real_endo.learning.data.sources import Portion
from sim2real_endo.learning.data.split import split_for_validation, thinned
from sim2real_endo.learning.frame_hash import frame_hash
from sim2real_endo.learning.networks.encoder_head import TYPICAL_DEPTH_MM
from sim2real_endo.learning.recipe import Recipe
from sim2real_endo.progress import Progress

_FARTHEST_STORED_MM = 60_000


@dataclass(frozen=True)
class TrainingData:
    pools: dict[str, Pool]
    """By role: sim and validation, and perhaps real and labeled. With no simulation, real labels take its role."""
    groups: dict[str, list[str]]
    frame_hashes: np.ndarray
    """Of the frames that are learnt from."""
    split: str


def decode(sources: Mapping[str, list[Portion]], recipe: Recipe, scratch: Path, progress: Progress) -> TrainingData:
    roles = dict(sources)
    if recipe.learns_from_motion:
        roles["sim"] = roles.get("sim", []) + roles.pop("real", [])
    if "sim" not in roles:
        roles["sim"] = roles.pop("labeled")
    if "validation" in roles:
        description = "Validation uses the datasets that were given for it."
    else:
        split = split_for_validation(roles["sim"])
        roles["sim"], roles["validation"], description = split.training, split.validation, split.description
    progress.note(description)
    pools, groups, hashes = {}, {}, []
    for role, portions in roles.items():
        thin, read = (in_clips, _decode_pairs) if recipe.learns_from_motion else (thinned, _decode_role)
        portions = thin(portions, recipe.frame_limit(role))
        pools[role], role_hashes = read(role, portions, recipe, scratch, progress)
        groups[role] = sorted({group for portion in portions for group in portion.groups})
        hashes += [] if role == "validation" else role_hashes
    return TrainingData(pools, groups, np.stack(hashes), description)


def _decode_role(
    role: str, portions: Sequence[Portion], recipe: Recipe, scratch: Path, progress: Progress
) -> tuple[Pool, list[np.ndarray]]:
    pool, hashes = Pool(sum(len(portion.indices) for portion in portions), scratch), []
    labels = role != "real" and recipe.network.task != "translation"
    for portion in portions:
        in_mm = portion.frames.depth_kind == "mm"

        def keep(frame: Frame, in_mm: bool = in_mm) -> np.ndarray:
            size = recipe.network.size
            pool.append(_pixels(frame, size) | (_label(frame, recipe.network.task, size, in_mm) if labels else {}))
            return frame_hash(frame)

        selection = select_for_training(portion.frames, progress, keep, portion.indices, labels)
        hashes += selection.kept
        if selection.dropped:
            progress.note(f"{portion.frames.path.name}: {selection.summary}")
    if not hashes:
        raise UserError(
            f"No frame of {portions[0].frames.path} is fit to train on. {selection.summary} "
            "The frames command shows why."
        )
    return pool, hashes


def _decode_pairs(
    role: str, portions: Sequence[Portion], recipe: Recipe, scratch: Path, progress: Progress
) -> tuple[Pool, list[np.ndarray]]:
    """Depth is read only to report an error in validation, and only if every source has it."""
    size = recipe.network.size
    labels = role == "validation" and all(portion.frames.depth_kind in ("mm", "relative") for portion in portions)

    def rows_of(frame: Frame) -> Rows:
        return _pixels(frame, size) | (_label(frame, "depth", size, in_mm=False) if labels else {})

    return decode_pairs(portions, size, rows_of, labels, scratch, progress)


def _pixels(frame: Frame, size: int) -> Rows:
    valid = frame.lens.square_mask(size)[..., None].view(np.uint8)
    pixels = np.concatenate([frame.lens.to_square(frame.rgb, size) * valid, valid * np.uint8(255)], axis=2)
    return {"pixels": torch.from_numpy(pixels)[None]}


def _label(frame: Frame, task: str, size: int, in_mm: bool) -> Rows:
    whole = frame.depth if task == "depth" else frame.mask
    assert whole is not None
    label = frame.lens.to_square(whole, size, nearest=True).astype(np.float32)
    if task == "depth" and not in_mm and label.any():
        label *= TYPICAL_DEPTH_MM / np.median(label[label > 0])
    return {
        "label": torch.from_numpy(label.clip(0, _FARTHEST_STORED_MM))[None, None],
        "metric": torch.full((1, 1, 1, 1), float(in_mm)),
    }
