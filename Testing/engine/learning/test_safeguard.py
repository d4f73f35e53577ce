import pytest
import torch
from safetensors.torch import load_file

from engine.learning.parts import Listener
from sim2real_endo.learning.model_file import read_model
from sim2real_endo.learning.safeguard import find_fault
from sim2real_endo.learning.tasks.base import Review
from sim2real_endo.learning.tasks.depth import Depth
from sim2real_endo.learning.tasks.instruments import Instruments
from sim2real_endo.learning.train import train

ACROSS = torch.linspace(0, 1, 100).expand(2, 1, 100, 100)


def masks(left, right, dice=0.9):
    logits = ((left <= ACROSS) & (right > ACROSS)) * 2.0 - 1
    return Review({"dice": dice}, on_real={"prediction": logits, "valid": torch.ones_like(ACROSS)})


def depth(log_depth, abs_rel=0.1):
    return Review({"abs_rel": abs_rel}, on_real={"prediction": log_depth.exp(), "valid": torch.ones_like(ACROSS)})


@pytest.mark.parametrize(
    ("task", "start", "now", "fault"),
    [
        ("instruments", masks(0, 0.2), masks(0.01, 0.23, dice=0.88), None),
        ("instruments", masks(0, 0), masks(0, 0), None),
        ("instruments", masks(0, 0.2), masks(0, 0.9), "share"),
        ("instruments", masks(0, 0.2), masks(0, 0.05), "share"),
        ("instruments", masks(0, 0.2), masks(0.3, 0.5), "drifted"),
        ("instruments", masks(0, 0.2), masks(0, 0.2, dice=0.7), "held-out"),
        ("depth", depth(ACROSS), depth(1.1 * ACROSS + 2), None),
        ("depth", depth(ACROSS), depth(0.2 * ACROSS), "relief"),
        ("depth", depth(ACROSS), depth(ACROSS.mT), "drifted"),
        ("depth", depth(ACROSS), depth(ACROSS, abs_rel=0.2), "held-out"),
    ],
)
def test_collapse_and_drift_are_told_from_ordinary_change(task, start, now, fault):
    found = find_fault(task, start, now)
    assert found is None if fault is None else fault in found


@pytest.mark.parametrize(("task", "kind"), [("instruments", Instruments), ("depth", Depth)])
def test_a_collapsing_run_ends_early_with_a_sound_teacher_and_says_so(tiny, monkeypatch, task, kind):
    # Every pixel an instrument, or every wall equally far.
    collapse = {Instruments: lambda predicted: (5 - predicted).square(), Depth: lambda predicted: predicted.log().var()}
    monkeypatch.setattr(kind, "consistency_loss", lambda _task, predicted, *_: 1000 * collapse[kind](predicted).mean())
    options, listener = tiny(task, steps=120, learning_rate=0.03), Listener()
    result = train(options, listener)
    assert "last teacher that looked sound" in result["summary"] and listener.steps < 120
    assert 60 <= result["kept_step"] < listener.steps

    supervised = read_model(options.out / "stages" / "supervised.safetensors").metadata["validation"]
    assert result["validation"].get("dice", 1) >= supervised.get("dice", 1) - 0.04
    assert result["validation"].get("abs_rel", 0) <= 1.2 * supervised.get("abs_rel", 0) + 0.005
    unsound = load_file(options.out / "checkpoint.safetensors")["task/teacher.head.last.weight"]
    assert not torch.equal(read_model(options.out).state["head.last.weight"], unsound)
