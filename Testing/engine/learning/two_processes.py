"""Run by `torchrun` from test_resuming.py, with two processes."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from engine.learning.parts import Listener, make_stepper
from sim2real_endo.errors import Stopped
from sim2real_endo.learning import train as training
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.stepper import Stepper
from sim2real_endo.learning.team import join_team
from sim2real_endo.options.train import TrainOptions

sim, real, folder = map(Path, sys.argv[1:])
settings = {"encoder": "small", "size": 48, "steps": 4, "device": "cpu", "precision": "fp32", "batch_size": 4}
options = TrainOptions(task="translation", preset="paper", sim=sim, real=real, out=folder / "undisturbed", **settings)

with join_team(Device("cpu")) as team:
    alone, _ = make_stepper(options)
    twin, feed = make_stepper(options)
    together = Stepper(twin.task, replace(feed, team=team))
    for stepper in (alone, together):
        stepper.task.eval()  # No augmentation, which each process draws for itself.
        stepper.step(0)
    name = "adam.judge_real.4.weight.exp_avg"
    torch.testing.assert_close(together.optimiser.state()[name], alone.optimiser.state()[name], atol=1e-4, rtol=1e-2)

    training.join_team = lambda _device: nullcontext(team)  # A process joins only once.
    training.train(options)
    stopped = replace(options, out=folder / "stopped")
    with pytest.raises(Stopped):
        training.train(stopped, Listener(stop_after=None if team.rank else 2))
    training.train(stopped)
