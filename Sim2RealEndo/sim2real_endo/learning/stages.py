"""A run as stages of the one loop: labels then adaptation, once for each SSIM weight that is searched."""

import copy
import gc
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.pool import Pool
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.loop import Loop
from sim2real_endo.learning.model_file import MODEL, ModelFile, read_model
from sim2real_endo.learning.monitor import Monitor
from sim2real_endo.learning.networks.build import is_encoder
from sim2real_endo.learning.recipe import SSIM_WEIGHTS, Recipe
from sim2real_endo.learning.start import Start
from sim2real_endo.learning.stepper import Stepper, compiling_pays, seed_randomness
from sim2real_endo.learning.tasks.choose import build_task
from sim2real_endo.learning.team import Team
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.progress import Progress

_ADAPTATION_RATE_SHARE = 0.3


@dataclass(frozen=True)
class Stage:
    name: str
    recipe: Recipe


def plan_stages(recipe: Recipe, ssim_search: bool) -> list[list[Stage]]:
    """The stages of each candidate model, of which each goes on from the one before."""
    if ssim_search:
        return [
            [Stage(f"ssim-{weight:g}-{stage.name}", stage.recipe) for stage in stages]
            for weight in SSIM_WEIGHTS
            for stages in plan_stages(replace(recipe, ssim_weight=weight), ssim_search=False)
        ]
    if not recipe.adapts or (recipe.as_published and not recipe.safeguard):
        return [[Stage(recipe.method, recipe)]]
    # A finished model of the labels alone is both the safeguard's yardstick and the worst that can be returned.
    later = recipe.steps // 2
    supervised = Stage("supervised", replace(recipe, method="supervised", steps=recipe.steps - later))
    adapting = replace(recipe, steps=later, learning_rate=recipe.learning_rate * _ADAPTATION_RATE_SHARE)
    return [[supervised, Stage(recipe.method, adapting)] if later else [supervised]]


@dataclass
class StageRunner:
    options: TrainOptions
    start: Start
    pools: Mapping[str, Pool]
    facts: dict[str, Any]
    """What every model file of this run says of it."""
    seen_frames: Tensor
    device: Device
    team: Team
    progress: Progress
    shown_in: Path
    """The folder for previews and TensorBoard files, which a queue's jobs share."""
    first_step: int

    def run(self) -> ModelFile:
        candidates = plan_stages(self.start.recipe, self.options.ssim_search)
        stages = [stage for candidate in candidates for stage in candidate]
        models, done, total = [], 0, sum(stage.recipe.steps for stage in stages)
        for candidate in candidates:
            model = None
            for stage in candidate:
                path = self.options.out / "stages" / f"{stage.name}.safetensors"
                earlier = self._read(path)
                model = earlier or self._train(stage, model, done, total)
                if len(stages) > 1 and not earlier:
                    self._write(model, path)
                done += stage.recipe.steps
            assert model
            models.append(model)
        best = min(models, key=lambda model: model.metadata["validation"].get("abs_rel", 0))
        metadata = {**best.metadata, "steps": total}
        if self.options.ssim_search:
            errors = [model.metadata["validation"]["abs_rel"] for model in models]
            metadata["ssim_search"] = {f"{weight:g}": error for weight, error in zip(SSIM_WEIGHTS, errors, strict=True)}
        best = replace(best, metadata=metadata)
        self._write(best, self.options.out / MODEL)
        return best

    def _read(self, path: Path) -> ModelFile | None:
        return self.team.first(lambda: read_model(path) if path.exists() else None)

    def _write(self, model: ModelFile, path: Path) -> None:
        self.team.first(lambda: model.write(path))

    def _train(self, stage: Stage, earlier: ModelFile | None, done: int, total: int) -> ModelFile:
        recipe, team, progress = stage.recipe, self.team, self.progress
        loop = Loop(stage.name, self._stepper(recipe, earlier), self.pools, self.options.out, team)
        resumed_at = loop.standing.step
        if resumed_at:
            progress.note(f"Going on from step {done + resumed_at:,}.")
        title = f"Training {recipe.network.task} ({stage.name})"
        team.first(lambda: progress.stage(title, total, done + resumed_at))

        def model(finished: bool) -> ModelFile:
            return self._model(loop, recipe, done, finished)

        monitor = None if team.rank else Monitor(self.shown_in, self.first_step + done, resumed_at, progress)
        try:
            loop.run(
                monitor, progress, self.options.checkpoint_seconds, lambda: model(False).write(self.options.out / MODEL)
            )
        finally:
            if monitor:
                monitor.close()
        return model(True)

    def _stepper(self, recipe: Recipe, earlier: ModelFile | None) -> Stepper:
        gc.collect()  # Free the last stage's CUDA graphs now: that must not happen while another is captured.
        options, network = self.options, copy.deepcopy(self.start.network)
        if earlier:
            network.load_state_dict(earlier.state, strict=not self.start.encoder_sha256)
        seed_randomness(self.device, recipe.seed)
        task = build_task(recipe, self.device, network)
        task.compiles = compiling_pays(self.device, recipe.steps) if options.compile is None else options.compile
        roles = ("sim", "labeled", *["real"] * (recipe.method != "supervised"))
        pools = {role: self.pools[role] for role in roles if role in self.pools}
        feed = Feed(pools, recipe.batch_size, recipe.seed, self.device, self.team)
        stepper = Stepper(task, feed, options.accumulate, options.cuda_graphs)
        if self.device.kind != "cpu" or task.compiles:
            self.team.each(lambda: stepper.rehearse(self.progress))
            stepper.passes = max(self.team.gather(stepper.passes))
        if stepper.passes > 1:
            self.progress.note(f"Each batch of {recipe.batch_size} is split into {stepper.passes} passes.")
        return stepper

    def _model(self, loop: Loop, recipe: Recipe, done: int, finished: bool) -> ModelFile:
        standing, state = loop.standing, loop.kept or loop.latest()
        if recipe.frozen_encoder and not self.start.encoder_sha256:
            state = state | {name: value for name, value in self.start.network.state_dict().items() if is_encoder(name)}
        metadata = {
            **self.facts,
            "task": recipe.network.task,
            "network": asdict(recipe.network),
            "encoder_sha256": self.start.encoder_sha256,
            "preset": recipe.preset,
            "method": recipe.method,
            "ssim_weight": recipe.ssim_weight,
            "finished": finished,
            "steps": done + standing.step,
            "kept_step": done + (standing.kept_step if loop.kept else standing.step),
            "validation": standing.kept_scores,
            "adaptation_fault": standing.fault,
        }
        return ModelFile(state, metadata, self.seen_frames)
