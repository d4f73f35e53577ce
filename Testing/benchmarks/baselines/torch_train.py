"""The plain loop of learning_training.py in mixed precision, from the same weights, with the same losses and steps.

It augments and encodes each batch anew, and has no validation, preview or checkpoint.

python torch_train.py TASK FOLDER STEPS OUT     # FOLDER holds sim/ and real/images/
"""

import sys
from dataclasses import replace
from pathlib import Path

import stock_network  # noqa: F401
import torch

from benchmarks.learning_training import plain_loop
from sim2real_endo.learning.device import probe_device
from sim2real_endo.learning.networks.build import learnt_state
from sim2real_endo.learning.start import prepare_start
from sim2real_endo.learning.tasks.choose import build_task
from sim2real_endo.options.train import TrainOptions

name, folder, steps, out = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
real = () if name == "depth" else folder / "real"
start = prepare_start(TrainOptions(task=name, sim=folder / "sim", real=real, steps=steps, out=out), "quick")
task = build_task(replace(start.recipe, preset="best"), probe_device(), start.network)  # Only quick stores features.
step = plain_loop(task, folder)
for number in range(steps):
    step(number)
torch.save(learnt_state(task.result, start.recipe.frozen_encoder), f"{out}/model.pt")
