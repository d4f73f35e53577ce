"""One training step, the same on every device, during which the host never waits for a GPU."""

import importlib.util
import shutil
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.pool import Batch
from sim2real_endo.learning.device import Device, is_out_of_memory
from sim2real_endo.learning.optimiser import Optimiser
from sim2real_endo.learning.replay import Replayed
from sim2real_endo.learning.tasks.base import Task
from sim2real_endo.learning.tensor_file import host_copy
from sim2real_endo.progress import Progress

# Where running out of memory cannot be tried safely, a pass is held to eight frames of 256 x 256.
_PIXELS_IN_A_PASS = 8 * 256**2
_STEPS_WORTH_COMPILING = 2000


def seed_randomness(device: Device, *numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.kind in ("cuda", "mps"):
        getattr(torch, device.kind).manual_seed(seed)


def compiling_pays(device: Device, steps: int) -> bool:
    has_tools = importlib.util.find_spec("triton") is not None and any(map(shutil.which, ("gcc", "clang")))
    return device.kind == "cuda" and has_tools and steps >= _STEPS_WORTH_COMPILING


class Stepper:
    def __init__(self, task: Task, feed: Feed, accumulate: int | None = None, cuda_graphs: bool = True) -> None:
        self.task, self.optimiser = task, Optimiser(task)
        self._feed, self._team = feed, feed.team
        self._batch: Batch = {}
        self._totals: dict[str, Tensor] = {}
        self._steps_summed = 0
        on_cuda = task.device.kind == "cuda"
        torch.backends.cudnn.benchmark = on_cuda
        pixels = feed.frames_here * task.recipe.network.size**2
        self.passes = self._dividing(accumulate or (1 if on_cuda else -(-pixels // _PIXELS_IN_A_PASS)))
        self._calls: list[Callable[[], None]] = [self._backward, self._update]
        if on_cuda and cuda_graphs:
            self._calls = [Replayed(work) for work in self._calls]

    def _dividing(self, passes: int) -> int:
        frames = self._feed.frames_here
        return next(count for count in range(min(passes, frames), frames + 1) if frames % count == 0)

    def rehearse(self, progress: Progress) -> None:
        """Try one pass and undo it, splitting the batch until it fits, and dropping `torch.compile` if that fails."""
        buffers = dict(self.task.named_buffers())
        untouched = host_copy(buffers)
        while True:
            try:
                self._try_pass()
                break
            except Exception as error:
                if is_out_of_memory(error) and self.passes < self._feed.frames_here:
                    self.passes = self._dividing(self.passes + 1)
                elif self.task.compiles and not is_out_of_memory(error):
                    progress.note(f"torch.compile failed ({type(error).__name__}), so training goes on without it.")
                    self.task.compiles = False
                else:
                    raise
        self.optimiser.gradients.zero_()
        for name, buffer in buffers.items():
            buffer.copy_(untouched[name])

    def _try_pass(self) -> None:
        device = self.task.device
        # Stands in for Adam's two moments, and for what validation needs beside a CUDA graph's own memory.
        spare = 2 * self.optimiser.gradients.nbytes + (2**30 if device.kind == "cuda" else 0)
        _reserved = torch.empty(spare, dtype=torch.uint8, device=device.name)
        self.task(next(self._feed.batches(0, self.passes)))["loss"].backward()

    def step(self, step: int) -> None:
        backward, update = self._calls
        recipe = self.task.recipe
        # A GPU's stream of numbers runs on through a graph's replays, and its sums are not repeatable anyway.
        if self.task.device.kind == "cpu" or not self._batch:
            seed_randomness(self.task.device, recipe.seed, self._team.rank, step)
        self.optimiser.set_rate(step)
        self.task.fraction_done.fill_(step / max(1, recipe.steps - 1))
        for batch in self._feed.batches(step, self.passes):
            self._load(batch)
            backward()
        self._team.add_up(self.optimiser.gradients)
        update()
        self._steps_summed += 1

    def _load(self, batch: Batch) -> None:
        """Keep each batch in the same tensors, where a CUDA graph will look for it."""
        self._batch = self._batch or batch
        for role, rows in batch.items():
            for name, values in rows.items():
                self._batch[role][name].copy_(values)

    def _backward(self) -> None:
        terms = self.task(self._batch)
        (terms["loss"] * self.optimiser.loss_scale / (self.passes * self._team.size)).backward()
        for name, value in terms.items():
            self._add(name, value.detach() / self.passes)

    def _update(self) -> None:
        self._add("gradient_norm", self.optimiser.update())
        self.task.after_update()

    def _add(self, name: str, value: Tensor) -> None:
        if name not in self._totals:
            self._totals[name] = torch.zeros_like(value)
        self._totals[name].add_(value)

    def mean_losses(self) -> dict[str, float]:
        """The means over all processes since the last call. This waits for the device."""
        totals = torch.stack(list(self._totals.values()))
        self._team.add_up(totals)
        means = (totals / (self._steps_summed * self._team.size)).tolist()
        for total in self._totals.values():
            total.zero_()
        self._steps_summed = 0
        return dict(zip(self._totals, means, strict=True))
