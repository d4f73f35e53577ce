"""A training step put together by hand, and other things that several tests share."""

import torch
from safetensors.torch import load_file

from sim2real_endo.learning.data.decode import decode
from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.sources import open_sources
from sim2real_endo.learning.device import probe_device
from sim2real_endo.learning.start import prepare_start
from sim2real_endo.learning.stepper import Stepper
from sim2real_endo.learning.tasks.choose import build_task
from sim2real_endo.learning.team import Team
from sim2real_endo.progress import SILENT, Progress


class Listener(Progress):
    """Keeps what it is told, and asks to stop once `stop_after` training steps are counted."""

    def __init__(self, stop_after=None):
        self.notes, self.records, self.steps, self._stop_after, self._training = [], [], 0, stop_after, False

    def stage(self, name, total=None, done=0):
        self._training = name.startswith("Training")

    def count(self, count=1):
        self.steps += count * self._training

    def note(self, text):
        self.notes.append(text)

    def record(self, step, values):
        self.records.append((step, dict(values)))

    def series(self, name):
        return {step: values[name] for step, values in self.records if name in values}

    @property
    def stop_requested(self):
        return self._stop_after is not None and self.steps >= self._stop_after


def decoded(options, progress=SILENT):
    start = prepare_start(options, options.preset or "quick")
    with open_sources(options, start.recipe, progress) as sources:
        return start, decode(sources, start.recipe, options.out.parent, progress)


def make_stepper(options, device=None):
    device = device or probe_device(options.device, options.precision)
    start, data = decoded(options)
    pools = {role: pool for role, pool in data.pools.items() if role != "validation"}
    feed = Feed(pools, start.recipe.batch_size, options.seed, device, Team())
    task = build_task(start.recipe, device, start.network)
    return Stepper(task, feed, options.accumulate, options.cuda_graphs), feed


def same_weights(run, other_run):
    first, second = (load_file(folder / "model.safetensors") for folder in (run, other_run))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
