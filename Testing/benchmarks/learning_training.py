"""Steps a second of each paper preset, against a plain fp32 PyTorch loop over the same networks.

    python Testing/benchmarks/learning_training.py          # on a GPU, about 10 minutes
    python Testing/benchmarks/learning_training.py --steps 4 --size 64 --batch-size 2 --frames 20    # a rehearsal

It needs no installation, download, VTK or SimpleITK. Every loop starts from the same weights, reads the same PNG files
and takes the same steps, of which the first few, which tune and compile, are not timed.
"""

import argparse
import copy
import gc
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / folder) for folder in ("Sim2RealEndo", "Testing"))

import cv2
import numpy as np
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, RandomSampler

from engine.learning.toy_data import write_dataset, write_real_frames
from sim2real_endo.learning.data.decode import decode
from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.sources import open_sources
from sim2real_endo.learning.data.views import prepare_views
from sim2real_endo.learning.device import Device, probe_device
from sim2real_endo.learning.networks.layers import DoublingConvolution, InstanceNorm
from sim2real_endo.learning.networks.residual_unet import Block, JoiningBlock
from sim2real_endo.learning.start import prepare_start
from sim2real_endo.learning.stepper import Stepper, compiling_pays, seed_randomness
from sim2real_endo.learning.tasks.choose import build_task
from sim2real_endo.learning.team import Team
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.progress import SILENT


class PlainDevice(Device):
    layout = torch.contiguous_format


class PlainFrames(Dataset):
    def __init__(self, folder, task, size):
        self.sim, self.real = sorted((folder / "sim/rgb").iterdir()), sorted((folder / "real/images").iterdir())
        self.task, self.size = task, (size, size)

    def __len__(self):
        return len(self.sim)

    def __getitem__(self, index):
        def pixels(path):
            return {"pixels": cv2.cvtColor(cv2.resize(cv2.imread(str(path)), self.size), cv2.COLOR_BGR2RGBA)}

        path = self.sim[index]
        item = {"sim": pixels(path)}
        if self.task != "translation":
            channel, unit = ("depth", 0.01) if self.task == "depth" else ("mask", 1 / 255)
            label = cv2.imread(str(path.parents[1] / channel / path.name), cv2.IMREAD_UNCHANGED)
            item["sim"] |= {"label": label[None] * np.float32(unit), "metric": np.ones((1, 1, 1), np.float32)}
        return item if self.task == "depth" else {**item, "real": pixels(self.real[index % len(self.real)])}


def use_stock_layers(network):
    for module in list(network.modules()):
        if isinstance(module, DoublingConvolution):
            module.forward = lambda maps, layer=module: F.conv2d(
                F.interpolate(maps, scale_factor=2, mode="bilinear"), layer.weight, layer.bias, padding=2
            )[..., 1:, 1:]
        elif isinstance(module, JoiningBlock):
            module.forward = lambda coarse, skip, block=module: Block.forward(
                block, torch.cat([F.interpolate(coarse, scale_factor=2), skip], dim=1)
            )
        elif isinstance(module, InstanceNorm):
            module.forward = F.instance_norm


def plain_loop(task, folder):
    """Stock layers, Adam and DataLoader. It is given our augmentation on the device, and cuDNN's autotuner."""
    recipe, name = task.recipe, task.device.name
    use_stock_layers(task)
    weights = [weight for weight in task.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(weights, recipe.learning_rate, recipe.betas, weight_decay=recipe.weight_decay)
    frames = PlainFrames(folder, recipe.network.task, recipe.network.size)
    order = RandomSampler(frames, num_samples=recipe.steps * recipe.batch_size)
    on_cuda = torch.backends.cudnn.benchmark = task.device.kind == "cuda"
    workers = min(8, os.cpu_count()) * on_cuda
    batches = iter(DataLoader(frames, recipe.batch_size, sampler=order, num_workers=workers, pin_memory=on_cuda))

    def step(number):
        batch = {role: {key: part.to(name) for key, part in rows.items()} for role, rows in next(batches).items()}
        task.fraction_done.fill_(number / (recipe.steps - 1))
        loss = task(batch)["loss"]
        adam.zero_grad()
        loss.backward()
        adam.step()
        task.after_update()
        loss.item()

    return step


def tuned_loop(task, pools, compiles):
    task.compiles = compiles
    training = {role: pool for role, pool in pools.items() if role in ("sim", "real")}
    stepper = Stepper(task, Feed(training, task.recipe.batch_size, 0, task.device, Team()))
    stepper.rehearse(SILENT)
    assert task.compiles == compiles, "torch.compile failed"

    def step(number):
        stepper.step(number)
        if number % 25 == 0:
            stepper.mean_losses()

    return step


def measure(task, step, pools):
    """Steps a second, the validation loss, and the most GPU memory that was held after warming up."""
    steps, on_cuda = task.recipe.steps, task.device.kind == "cuda"
    warm_up = min(10, steps // 2)
    for number in range(steps):
        if number == warm_up:
            task.fraction_done.item()  # Waits for the device.
            if on_cuda:
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
            started = time.perf_counter()
        step(number)
    task.fraction_done.item()
    rate = (steps - warm_up) / (time.perf_counter() - started)
    memory = f"{torch.cuda.max_memory_reserved() / 2**30:.1f}" if on_cuda else "-"
    with torch.no_grad():
        return rate, task.eval().review(pools).scores["loss"], memory


def compare(options, device, folder, compiles):
    start = prepare_start(options, "paper")
    with open_sources(options, start.recipe, SILENT) as sources:
        pools = decode(sources, start.recipe, folder, SILENT).pools
    if options.task != "translation":
        pools = prepare_views(build_task(start.recipe, device, copy.deepcopy(start.network)), pools, folder, SILENT)
    for pool in pools.values():
        pool.move_if_it_fits(device)
    plain_rate = None
    for name in ("plain fp32", "tuned", *["tuned, compiled"] * compiles):
        gc.collect()
        seed_randomness(device, 0)
        task = build_task(
            start.recipe, device if plain_rate else PlainDevice(device.name), copy.deepcopy(start.network)
        )
        step = tuned_loop(task, pools, "compiled" in name) if plain_rate else plain_loop(task, folder)
        rate, loss, memory = measure(task, step, pools)
        plain_rate = plain_rate or rate
        print(f"| {options.task} | {name} | {rate:.2f} | {rate / plain_rate:.2f} | {loss:.4g} | {memory} |", flush=True)
        del task, step


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", nargs="+", default=["translation", "depth", "instruments"])
    for flag, default in (("--steps", 400), ("--size", 256), ("--frames", 512), ("--batch-size", None)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true", help="Try torch.compile even on a CPU.")
    arguments = parser.parse_args()
    device = probe_device(arguments.device)
    print(f"{device.summary} PyTorch {torch.__version__}.\n")
    print("| Task | Loop | Steps/s | Times plain | Validation loss | GPU memory, GiB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), arguments.size
        settings = {
            "sim": write_dataset(folder / "sim", arguments.frames, size),
            "real": write_real_frames(folder / "real", arguments.frames, size),
            "validation": write_dataset(folder / "validation", max(2, arguments.frames // 8), size, seed=1),
            "steps": arguments.steps,
            "size": size,
            "batch_size": arguments.batch_size,
        }
        for task in arguments.tasks:
            options = TrainOptions(task=task, out=folder, preset="paper", pretrained=False, find_lens=False, **settings)
            compare(options, device, folder, arguments.compile or compiling_pays(device, 10**6))


if __name__ == "__main__":
    main()
