"""The one training loop: steps, validation, the choice of weights to keep, and checkpoints."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.learning.data.pool import Pool
from sim2real_endo.learning.monitor import Monitor
from sim2real_endo.learning.networks.build import learnt_state
from sim2real_endo.learning.safeguard import find_fault
from sim2real_endo.learning.stepper import Stepper
from sim2real_endo.learning.tasks.base import Review
from sim2real_endo.learning.team import Team
from sim2real_endo.learning.tensor_file import host_copy, read_header, read_tensor_file, write_tensor_file
from sim2real_endo.progress import Progress

CHECKPOINT = "checkpoint.safetensors"
_GPU_STEPS_BETWEEN_LOOKS = 25
_PREVIEWS_KEPT = 10


@dataclass
class Standing:
    """Where a stage of training has got to. With the tensors, it is all that a checkpoint holds."""

    stage: str
    step: int = 0
    kept_step: int = 0
    kept_scores: dict[str, float] = field(default_factory=dict)
    fault: str | None = None
    """Why the safeguard ended adaptation."""


class Loop:
    """Its steps, validations and verdicts depend on the step alone, so it can stop and go on anywhere."""

    def __init__(self, stage: str, stepper: Stepper, pools: Mapping[str, Pool], folder: Path, team: Team) -> None:
        self.standing = Standing(stage)
        self.kept: dict[str, Tensor] = {}
        """The weights that will be the result, unless better ones come."""
        self._stepper, self._pools, self._team = stepper, pools, team
        self._task, self._recipe = stepper.task, stepper.task.recipe
        self._path = folder / CHECKPOINT
        self._saved_step: int | None = None
        self._reference: Review | None = None
        if self._recipe.adapts and self._recipe.safeguard:
            self._reference = team.first(self._review)
            self._keep(self._reference)
        self._restore()

    def run(
        self, monitor: Monitor | None, progress: Progress, save_seconds: float, on_save: Callable[[], None]
    ) -> None:
        standing, steps = self.standing, self._recipe.steps
        epoch = math.ceil(len(self._pools["sim"]) / self._recipe.batch_size)
        review_every = max(10, min(epoch, steps // 10) if self._recipe.as_published else steps // 10)
        look_every = 1 if self._task.device.kind == "cpu" else _GPU_STEPS_BETWEEN_LOOKS
        started = saved = time.monotonic()
        recorded, unrecorded = -math.inf, []
        while standing.step < steps and not standing.fault:
            self._stepper.step(standing.step)
            standing.step += 1
            progress.count()
            reviews = standing.step % review_every == 0 or standing.step == steps
            if not reviews and standing.step % look_every:
                continue
            unrecorded.append(self._finite(self._stepper.mean_losses()))
            now = time.monotonic()
            if reviews or now - recorded > max(1, (now - started) / 200):
                if monitor:
                    means = {name: sum(part[name] for part in unrecorded) / len(unrecorded) for name in unrecorded[0]}
                    monitor.record(standing.step, means)
                recorded, unrecorded = now, []
            if reviews:
                review = self._team.first(self._review)
                self._finite(review.scores)
                self._judge(review)
                if monitor:
                    tenths = [_PREVIEWS_KEPT * step // steps for step in (standing.step - review_every, standing.step)]
                    monitor.show(standing.step, review, keep_picture=tenths[0] != tenths[1])
            stops, is_due = self._team.gather((progress.stop_requested, now - saved >= save_seconds))[0]
            if stops or is_due or standing.step == steps or standing.fault:
                self._team.first(self._save)
                self._team.first(on_save)
                saved, self._saved_step = time.monotonic(), standing.step
            if stops:
                raise Stopped

    def _finite(self, values: dict[str, float]) -> dict[str, float]:
        if all(map(math.isfinite, values.values())):
            return values
        advice = "Start a new run with a lower --learning-rate, or with --precision fp32."
        if self._saved_step is not None:
            advice += (
                f" The last good checkpoint, of step {self._saved_step:,}, is kept; --init can start from this run."
            )
        raise UserError(f"Training diverged: the loss stopped being finite by step {self.standing.step:,}. {advice}")

    @torch.no_grad()
    def _review(self) -> Review:
        review = self._task.eval().review(self._pools)
        self._task.train()
        return review

    def _judge(self, review: Review) -> None:
        task = self._recipe.network.task
        if self._reference and (fault := find_fault(task, self._reference, review)):
            self.standing.fault = fault
            return
        # The depth paper keeps its best checkpoint. Elsewhere the last is the result, as a teacher or after annealing.
        chooses = self._recipe.as_published and task != "instruments" and not self._recipe.adapts
        if not chooses or review.scores["loss"] < self.standing.kept_scores.get("loss", math.inf):
            self._keep(review)

    def latest(self) -> dict[str, Tensor]:
        return host_copy(learnt_state(self._task.result, self._recipe.frozen_encoder))

    def _keep(self, review: Review) -> None:
        self.kept = self.latest()
        self.standing.kept_step, self.standing.kept_scores = self.standing.step, review.scores

    def _save(self) -> None:
        parts = {
            "task": learnt_state(self._task, self._recipe.frozen_encoder),
            "optimiser": self._stepper.optimiser.state(),
            "kept": self.kept,
        }
        tensors = {f"{part}/{name}": value for part, state in parts.items() for name, value in state.items()}
        write_tensor_file(self._path, "checkpoint", tensors, {"standing": asdict(self.standing)})

    def _read(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        ours = self._path.exists() and read_header(self._path, "checkpoint")["standing"]["stage"] == self.standing.stage
        return read_tensor_file(self._path, "checkpoint") if ours else None

    def _restore(self) -> None:
        if not (checkpoint := self._team.first(self._read)):
            return
        tensors, header = checkpoint
        parts: dict[str, dict[str, Tensor]] = {"task": {}, "optimiser": {}, "kept": {}}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        self._stepper.optimiser.restore(parts["optimiser"])
        self._task.load_state_dict(parts["task"], strict=not self._recipe.frozen_encoder)
        self.kept, self.standing = parts["kept"], Standing(**header["standing"])
        self._saved_step = self.standing.step
