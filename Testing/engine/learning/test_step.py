import copy
import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from engine.learning.parts import Listener, make_stepper
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.tasks.base import unpack

PAPER = {"preset": "paper", "encoder": None, "pretrained": False, "batch_size": 2}


class HostCopies(TorchFunctionMode):
    """Finds calls that would copy from the host: tensors made of lists, and arrays that are on the CPU."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        on_host = any(isinstance(leaf, torch.Tensor) and leaf.is_cpu and leaf.ndim for leaf in leaves)
        index = args[1] if function.__name__ == "__getitem__" else ()
        listed = any(isinstance(part, list) for part in (index if isinstance(index, tuple) else (index,)))
        if on_host or listed or function.__name__ in ("tensor", "as_tensor", "new_tensor"):
            self.found.append(function)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("translation", PAPER),
        ("translation", {}),
        ("translation", {"method": "colour-transfer"}),
        ("depth", PAPER),
        ("depth", {}),
        ("instruments", PAPER),
        ("instruments", {}),
    ],
)
def test_a_step_neither_reads_values_on_the_host_nor_copies_from_it(tiny, task, changes):
    """Meta tensors have no values, so any wait for the device would raise. A CUDA graph needs both properties."""
    stepper, _ = make_stepper(tiny(task, **changes), Device("meta"))
    stepper.step(0)
    with HostCopies() as copies:
        stepper._backward()
        stepper._update()
    assert copies.found == []
    with HostCopies() as copies:
        torch.tensor([1, 2, 3], device="meta")[[0, 2]].copy_(torch.ones(2))
    assert len(copies.found) == 3, "the check itself must be able to fail"


def gradients(*modules):
    return [weight.grad.clone() for module in modules for weight in module.parameters()]


def test_cyclegans_single_pass_gives_the_gradients_of_the_textbook_pair_of_steps(tiny):
    stepper, feed = make_stepper(tiny("translation", preset="paper"))
    task, batch = stepper.task.eval(), next(feed.batches(0))
    for rows in batch.values():
        rows["pixels"][..., 3] = 255
    networks = task.to_real, task.to_sim, task.judge_real, task.judge_sim
    to_real, to_sim, judge_real, judge_sim = copy.deepcopy(networks)
    task(batch)["loss"].backward()

    def squared(scores, label):
        return F.mse_loss(scores, torch.full_like(scores, label))

    sim, real = unpack(batch["sim"])[:, :3], unpack(batch["real"])[:, :3]
    fake_real, fake_sim = to_real(sim), to_sim(real)
    cycle = F.l1_loss(2 * to_sim(fake_real) - 1, 2 * sim - 1) + F.l1_loss(2 * to_real(fake_sim) - 1, 2 * real - 1)
    (squared(judge_real(fake_real), 1) + squared(judge_sim(fake_sim), 1) + 10 * cycle).backward()
    for judge, genuine, fake in ((judge_real, real, fake_real), (judge_sim, sim, fake_sim)):
        judge.zero_grad()
        ((squared(judge(genuine), 1) + squared(judge(fake.detach()), 0)) / 2).backward()
    expected = gradients(to_real, to_sim, judge_real, judge_sim)
    torch.testing.assert_close(gradients(*networks), expected, atol=1e-3, rtol=1e-3)


def test_the_teacher_is_the_papers_running_mean_and_the_ramp_is_linear(tiny):
    stepper, _ = make_stepper(tiny("instruments", preset="paper", steps=5))
    task = stepper.task
    for step in range(5):
        before = task.teacher.head.last.weight.clone()
        stepper.step(step)
        torch.testing.assert_close(task.teacher.head.last.weight, 0.95 * before + 0.05 * task.student.head.last.weight)
        terms = stepper.mean_losses()
        assert terms["loss"] == pytest.approx(terms["sim"] + step / 4 * terms["consistency"], rel=1e-5)
    assert not torch.equal(before, task.teacher.head.last.weight) and task.result is task.teacher


def first_step(options):
    """With no augmentation, so that only the arithmetic differs."""
    stepper, _ = make_stepper(options)
    stepper.task.eval()
    stepper.step(0)
    return stepper


@pytest.mark.parametrize(("changes", "tolerance"), [({"accumulate": 2}, 1e-3), ({"precision": "fp16"}, 0.05)])
def test_accumulation_and_loss_scaling_leave_the_gradient_as_it_was(tiny, changes, tolerance):
    plain, changed = (first_step(tiny("translation", preset="paper", **more)) for more in ({}, changes))
    name = "adam.judge_real.4.weight.exp_avg"
    expected, ours = plain.optimiser.state()[name], changed.optimiser.state()[name]
    assert (ours - expected).norm() < tolerance * expected.norm()
    assert changed.mean_losses()["loss"] == pytest.approx(plain.mean_losses()["loss"], rel=tolerance)


def test_an_overflow_in_fp16_halves_the_scale_and_spares_the_weights(tiny):
    stepper, _ = make_stepper(tiny("depth", precision="fp16"))
    optimiser, before = stepper.optimiser, copy.deepcopy(stepper.task.state_dict())
    optimiser.set_rate(1)
    optimiser.gradients.fill_(1)[5] = math.inf
    assert optimiser.update() == 0 and optimiser.loss_scale == 512
    torch.testing.assert_close(stepper.task.state_dict(), before)


def test_a_batch_is_split_until_it_fits_and_rehearsal_leaves_no_trace(tiny):
    stepper, _ = make_stepper(tiny("depth", batch_size=12, real=()))
    before = copy.deepcopy(stepper.task.state_dict())

    def with_room_for(frames):
        def hook(_module, inputs):
            if len(inputs[0]) > frames:
                raise torch.cuda.OutOfMemoryError("CUDA out of memory.")

        return stepper.task.student.head.register_forward_pre_hook(hook)

    with_room_for(5)
    stepper.rehearse(Listener())
    assert stepper.passes == 3 and not stepper.optimiser.gradients.any()
    torch.testing.assert_close(stepper.task.state_dict(), before)
    with_room_for(0)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        stepper.rehearse(Listener())


def test_training_goes_on_and_says_so_when_compiling_fails(tiny, monkeypatch):
    def broken(*_arguments, **_settings):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(torch, "compile", broken)
    stepper, _ = make_stepper(tiny("depth"))
    stepper.task.compiles, listener = True, Listener()
    stepper.rehearse(listener)
    stepper.step(0)
    assert "without it" in listener.notes[0] and math.isfinite(stepper.mean_losses()["loss"])


def test_cyclegan_compiles_without_a_graph_break_and_to_the_same_gradients(tiny, monkeypatch):
    """Its custom norm and its judges, frozen for part of each step, are the likeliest things to trip the compiler."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True))
    moments = []
    for compiles in (False, True):
        stepper, _ = make_stepper(tiny("translation", preset="paper"))
        stepper.task.compiles = compiles
        stepper.step(0)
        moments.append(stepper.optimiser.state())
    torch.testing.assert_close(*moments, atol=1e-3, rtol=1e-2)
