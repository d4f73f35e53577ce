"""What only a GPU can show. Everything else about a step is tested on the CPU, which runs the same code."""

import math

import numpy as np
import pytest
import torch

from engine.learning.parts import Listener, make_stepper
from sim2real_endo.errors import Stopped
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.stepper import compiling_pays
from sim2real_endo.learning.train import train

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")
TASKS = ["translation", "depth", "instruments"]


def losses_over(stepper, steps):
    losses = []
    for step in range(steps):
        stepper.step(step)
        losses.append(stepper.mean_losses()["loss"])
    return losses


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
def test_replayed_steps_follow_new_batches_rates_and_randomness_as_eager_ones_do(tiny, task):
    eager, replayed = (
        losses_over(make_stepper(tiny(task, device="cuda", steps=8, learning_rate=1e-4, cuda_graphs=graphs))[0], 8)
        for graphs in (False, True)
    )
    assert replayed == pytest.approx(eager, rel=0.05) and len(set(replayed)) == 8


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
def test_steps_never_wait_for_the_gpu(tiny, task):
    stepper, _ = make_stepper(tiny(task, device="cuda", precision="auto", steps=10, accumulate=2))
    losses_over(stepper, 5)
    torch.cuda.set_sync_debug_mode("error")
    try:
        stepper.step(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert math.isfinite(stepper.mean_losses()["loss"])


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
def test_compiled_networks_give_the_eager_loss(tiny, task):
    eager, compiled = (make_stepper(tiny(task, device="cuda", steps=6, learning_rate=1e-4))[0] for _ in range(2))
    if not compiling_pays(compiled.task.device, 10**6):
        pytest.skip("needs Triton and a C compiler")
    compiled.task.compiles = True
    assert losses_over(compiled, 6) == pytest.approx(losses_over(eager, 6), rel=0.05)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("device", "precision"),
    [
        pytest.param("cuda", "auto", marks=needs_cuda),
        pytest.param("cuda", "fp16", marks=needs_cuda),
        pytest.param("mps", "auto", marks=needs_mps),
    ],
)
def test_a_gpu_run_resumes_learns_and_predicts_as_the_cpu_does(tiny, task, device, precision):
    options = tiny(task, device=device, precision=precision, steps=200, preset="best")
    with pytest.raises(Stopped):
        train(options, Listener(stop_after=15))
    scores = train(options)["validation"]
    assert scores.get("dice", 1) > 0.5 and scores.get("abs_rel", 0) < 0.25
    rgb = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    on_gpu, on_cpu = (load_model(options.out, name).predict([rgb])[0].astype(float) for name in (device, "cpu"))
    assert np.abs(on_gpu - on_cpu).mean() < 0.03 * max(1, on_cpu.mean())
