"""Views that are made once: those for validation, and in the quick preset those for training, with their features."""

import math
from collections.abc import Mapping
from pathlib import Path

from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.pool import Pool
from sim2real_endo.learning.stepper import seed_randomness
from sim2real_endo.learning.tasks.base import REVIEW_BATCH
from sim2real_endo.learning.tasks.labeling import Labeling
from sim2real_endo.learning.team import Team
from sim2real_endo.progress import Progress

_WATCHED_FRAMES = 64
# By default, and with validation, about 2,600 passes through the encoder: nine minutes at 5 frames a second.
_REAL_VIEWS = 400
_STORED_BATCH_SIZE = 8
_VIEWS_OF_A_FRAME = 8


def prepare_views(task: Labeling, decoded: Mapping[str, Pool], scratch: Path, progress: Progress) -> dict[str, Pool]:
    """The pools that `task` learns from and is reviewed on."""
    pools = dict(decoded)
    reviewed = {"validation": (decoded["validation"], len(decoded["validation"]))}
    if "real" in decoded:
        reviewed["watched"] = decoded["real"], min(_WATCHED_FRAMES, len(decoded["real"]))
    progress.stage("Preparing validation", sum(count for _, count in reviewed.values()))
    for role, (source, count) in reviewed.items():
        pools[role] = Pool(count, scratch)
        for rows in source.in_order(REVIEW_BATCH, task.device, count):
            pools[role].append(task.plain_view(rows))
            progress.advance(len(rows["pixels"]))
    return pools | _stored_views(task, decoded, scratch, progress) if task.recipe.caches_features else pools


def _stored_views(task: Labeling, decoded: Mapping[str, Pool], scratch: Path, progress: Progress) -> dict[str, Pool]:
    recipe = task.recipe
    drawn = recipe.steps * recipe.batch_size // 2
    batches = {
        role: math.ceil(min(most, drawn, _VIEWS_OF_A_FRAME * len(decoded[role])) / _STORED_BATCH_SIZE) or 1
        for role, most in {"sim": recipe.views, "real": _REAL_VIEWS, "labeled": _REAL_VIEWS}.items()
        if role in decoded
    }
    batches["sim"] = max(batches.values())  # Real frames' views take instruments from simulated ones.
    stored = {role: Pool(count * _STORED_BATCH_SIZE, scratch) for role, count in batches.items()}
    progress.stage("Computing features", sum(batches.values()))
    seed_randomness(task.device, recipe.seed)
    for turn in range(batches["sim"]):
        wanted = {role: decoded[role] for role, count in batches.items() if turn < count}
        (batch,) = Feed(wanted, _STORED_BATCH_SIZE, recipe.seed, task.device, Team()).batches(turn)
        for role, view in task.views(batch).items():
            stored[role].append(view)
        progress.advance(len(wanted))
    return stored
