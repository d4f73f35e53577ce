import numpy as np
import pytest

from engine.learning.toy_data import write_dataset
from sim2real_endo import EvaluateOptions, PhantomOptions, RenderOptions, SegmentOptions, TrainOptions, run
from sim2real_endo.evaluation.methods import fairness_warnings
from sim2real_endo.learning.model_file import model_path, read_metadata, read_model
from sim2real_endo.learning.start import read_init

TASKS = ("depth", "instruments")


def mean_score(model, data, out):
    scores = run(EvaluateOptions(models=model, data=data, out=out, device="cpu"))
    assert not scores["warnings"]
    (method,) = scores["methods"].values()
    return method["scores"][scores["headline"]]["mean"]


@pytest.mark.parametrize("task", TASKS)
def test_a_starter_is_a_small_head_that_learnt_from_simulation_alone(task):
    metadata = read_metadata(f"starter-{task}")
    assert model_path(f"starter-{task}").stat().st_size <= 4_000_000
    assert metadata["task"] == task and metadata["finished"] and metadata["encoder_sha256"]
    assert set(metadata["data"]) == {"sim", "validation"} and metadata["init"] is None


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("preset", "changes", "from_starter"),
    [
        ("quick", {}, True),
        ("quick", {"starter": False}, False),
        ("quick", {"encoder": "dinov2-small"}, False),
        ("quick", {"pretrained": False}, False),
        ("best", {}, False),
        ("paper", {}, False),
    ],
)
def test_only_quick_goes_on_from_the_starter(task, preset, changes, from_starter):
    _, init = read_init(TrainOptions(task=task, sim="sim", out="run", **changes), preset)
    assert (init is not None) == from_starter


def test_self_supervision_never_begins_with_what_labels_taught():
    assert read_init(TrainOptions(task="depth", sim="sim", out="run", method="self-supervised"), "quick")[1] is None


def test_a_short_quick_run_stays_near_the_starter_and_remembers_its_frames_and_cases(published_weights, tmp_path):
    sim = write_dataset(tmp_path / "sim", 12)
    run(TrainOptions(task="depth", sim=sim, out=tmp_path / "run", steps=1, size=56, device="cpu"))
    starter, trained = read_model("starter-depth"), read_model(tmp_path / "run")
    assert np.allclose(trained.state["head.last.weight"], starter.state["head.last.weight"], atol=2e-3)
    assert len(trained.seen_frames) > len(starter.seen_frames)
    (warning,) = fairness_warnings([trained.metadata], starter.metadata["groups"]["sim"][:1])
    assert "also gave frames to training" in warning


def test_the_depth_starter_works_in_a_new_colon_through_a_new_lens(published_weights, tmp_path):
    scan = run(PhantomOptions(out=tmp_path / "scan", seed=77, quick=True))["ct"]
    run(SegmentOptions(input=scan, out=tmp_path / "colon"))
    lens = {"lens": "fisheye", "field_of_view": 130}
    run(RenderOptions(colon=tmp_path / "colon", out=tmp_path / "frames", frames=12, path="scattered", **lens))
    assert mean_score("starter-depth", tmp_path / "frames", tmp_path / "report") < 0.15


def test_the_instrument_starter_finds_real_instruments(published_weights, real_data, tmp_path):
    assert mean_score("starter-instruments", real_data / "instruments/endovis15/validation", tmp_path / "report") > 0.84
