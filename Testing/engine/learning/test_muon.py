import pytest
import torch

from engine.learning.parts import make_stepper
from sim2real_endo.learning.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(16, 144), (48, 20)])
def test_every_singular_value_ends_near_one_and_keeps_its_directions(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 5, shape[0])[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(matrix) @ right.T
    assert core.diagonal().min() > 0.6 and core.diagonal().max() < 1.25
    torch.testing.assert_close(core, core.diagonal().diag(), atol=1e-3, rtol=0)


def test_steps_are_those_of_pytorchs_muon():
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("needs PyTorch 2.9")
    torch.manual_seed(0)
    ours = torch.zeros(16, 16, 3, 3).contiguous(memory_format=torch.channels_last).requires_grad_()
    theirs = torch.zeros(16, 144, requires_grad=True)
    muon = Muon({"weight": ours}, torch.bfloat16)
    reference = torch.optim.Muon([theirs], 0.01, 0, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad.flatten(1).clone()
        muon.step(0.01)
        reference.step()
    assert (ours.flatten(1) - theirs).norm() < 0.03 * theirs.norm()


@pytest.mark.parametrize(("task", "preset"), [("depth", "quick"), ("depth", "paper"), ("instruments", "quick")])
def test_only_our_depth_head_learns_by_it_and_each_weight_has_one_optimiser(tiny, task, preset):
    stepper, _ = make_stepper(tiny(task, preset=preset))
    stepper.step(0)
    state = stepper.optimiser.state()
    for name, weight in stepper.task.named_parameters():
        assert (f"muon.{name}" in state) + (f"adam.{name}.exp_avg" in state) == weight.requires_grad
    assert any(name.startswith("muon") for name in state) == ((task, preset) == ("depth", "quick"))
