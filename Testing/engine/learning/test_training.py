import errno
import json
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from engine.learning.parts import Listener, same_weights
from engine.learning.toy_data import write_dataset, write_real_frames
from sim2real_endo.datasets.images import read_rgb
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.model_file import read_metadata, read_model
from sim2real_endo.learning.recipe import SSIM_WEIGHTS, choose_recipe
from sim2real_endo.learning.stepper import Stepper
from sim2real_endo.learning.train import check_training, train


def frames_of(path):
    with open_frames(path) as frames:
        return list(frames.stream())


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("few") / "sim", count=6, size=48)


def test_depth_overfits_a_tiny_set(tiny, few):
    options = tiny("depth", sim=few, validation=few, real=(), steps=120)
    train(options)
    frames = frames_of(few)
    predicted = load_model(options.out, "cpu").predict([frame.rgb for frame in frames])
    ratios = [guess / frame.depth for guess, frame in zip(predicted, frames, strict=True)]
    assert np.mean([np.abs(ratio / np.median(ratio) - 1) for ratio in ratios]) < 0.12
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


def test_instruments_overfit_a_tiny_set_through_adaptation(tiny, few):
    options = tiny("instruments", sim=few, validation=few, steps=140, learning_rate=0.01)
    train(options)
    frames = frames_of(few)
    predicted = np.array(load_model(options.out, "cpu").predict([frame.rgb for frame in frames]))
    truth = np.array([frame.mask for frame in frames])
    assert 2 * (predicted & truth).sum() / (predicted.sum() + truth.sum()) > 0.9


@pytest.mark.parametrize("method", ["cyclegan", "colour-transfer"])
def test_translation_takes_on_the_real_colour_and_leaves_shading_in_place(tiny, few, toy_real, method):
    options = tiny("translation", sim=few, validation=few, method=method, steps=80)
    train(options)
    sim, real = (np.array([frame.rgb for frame in frames_of(path)]) for path in (few, toy_real))
    translated = np.array(load_model(options.out, "cpu").predict(list(sim)))

    def colour_gap(images):
        return np.abs(images.mean((0, 1, 2)) - real.mean((0, 1, 2))).sum()

    assert colour_gap(translated) < 0.4 * colour_gap(sim)
    assert np.corrcoef(sim.mean(3).ravel(), translated.mean(3).ravel())[0, 1] > 0.85


def test_the_paper_presets_have_the_papers_settings(tiny):
    def settings(task):
        recipe = choose_recipe(tiny(task, encoder=None, size=None, steps=None, batch_size=None), "paper")
        return recipe.network.size, recipe.batch_size, recipe.epochs, recipe.learning_rate, recipe.betas, recipe.method

    assert settings("translation") == (256, 16, 300, 2e-4, (0.5, 0.99), "cyclegan")
    assert settings("depth") == (256, 16, 300, 2e-4, (0.9, 0.99), "supervised")
    assert settings("instruments") == (256, 8, 50, 1e-4, (0.9, 0.999), "teacher-student")


@pytest.mark.parametrize("task", ["translation", "depth", "instruments"])
def test_the_papers_networks_train_and_predict(tiny, task):
    options = tiny(task, preset="paper", encoder=None, pretrained=False, steps=1, batch_size=1)
    train(options)
    (predicted,) = load_model(options.out, "cpu").predict([np.full((30, 50, 3), 99, np.uint8)])
    assert predicted.shape[:2] == (30, 50) and np.isfinite(predicted).all()


def test_the_paper_keeps_the_checkpoint_with_the_least_validation_loss(tiny, monkeypatch):
    step = Stepper.step

    def spoiling(self, number):
        step(self, number)
        self.task.student.head.last.bias.data += 2 * (number == 25)

    monkeypatch.setattr(Stepper, "step", spoiling)
    options, listener = tiny("depth", preset="paper", steps=30), Listener()
    result = train(options, listener)
    losses = listener.series("validation/loss")
    assert result["kept_step"] == min(losses, key=losses.get) < 30
    assert read_model(options.out).state["head.last.bias"].abs().max() < 1


def test_the_ssim_search_tries_seven_weights_and_keeps_the_best(tiny):
    options = tiny("depth", preset="paper", ssim_search=True, steps=2)
    result = train(options)
    errors = read_metadata(options.out)["ssim_search"]
    assert tuple(map(float, errors)) == SSIM_WEIGHTS and len(set(errors.values())) > 4
    assert result["ssim_weight"] == float(min(errors, key=errors.get))


def test_the_paper_learns_translation_on_one_colon_and_depth_on_the_others(tiny, toy_sim, few):
    options = tiny("depth", preset="paper", translate_first=True, sim=(few, toy_sim), steps=1)
    check_training(options)
    train(options)
    assert read_metadata(options.out / "translation")["data"]["sim"] == [open_frames(few).fingerprint()]
    assert [len(open_frames(folder)) for folder in (options.out / "translated").iterdir()] == [24]


def test_one_job_translates_then_trains_on_the_result(tiny, toy_sim):
    options, listener = tiny("depth", translate_first=True, steps=2), Listener()
    train(options, listener)
    translated = open_frames(options.out / "translated" / "sim-1")
    assert read_metadata(options.out)["data"]["sim"] == [translated.fingerprint()]
    assert not np.array_equal(translated.read(0).rgb, open_frames(toy_sim).read(0).rgb)
    assert list(listener.series("validation/loss")) == [2, 3, 4]


@pytest.mark.parametrize(
    ("task", "changes", "terms"),
    [
        ("instruments", {"method": "supervised"}, set()),
        ("instruments", {"method": "self-teaching"}, {"consistency"}),
        ("instruments", {"labeled": "masks"}, {"labeled", "consistency"}),
        ("instruments", {"labeled": "masks", "sim": (), "real": ()}, set()),
        ("depth", {"labeled": "depth", "depth_kind": "relative"}, {"labeled", "consistency"}),
    ],
)
def test_the_papers_comparisons_are_options_of_the_same_loop(tiny, tmp_path, task, changes, terms):
    if "labeled" in changes:
        changes = {**changes, "labeled": write_real_frames(tmp_path / "labeled", 6, seed=7, labels=changes["labeled"])}
    options, listener = tiny(task, **changes), Listener()
    check_training(options)
    train(options, listener)
    assert {name for name in ("labeled", "consistency") if listener.series(name)} == terms


def test_a_frozen_encoders_model_is_small_and_starts_another_run(tiny, weights_folder, toy_sim):
    options = tiny("instruments", encoder="resnet18", weights=weights_folder, validation=toy_sim)
    scores = train(options)["validation"]
    assert (options.out / "model.safetensors").stat().st_size < 4e6
    again = tiny("instruments", encoder=None, weights=weights_folder, validation=toy_sim, init=options.out)
    tuned = replace(again, freeze_encoder=False, real=(), steps=1, learning_rate=1e-9)
    assert train(tuned)["validation"]["loss"] == pytest.approx(scores["loss"], rel=0.2)
    published = load_file(next(weights_folder.iterdir()))["conv1.weight"]
    torch.testing.assert_close(read_model(tuned.out).state["encoder.published.conv1.weight"], published)


def test_a_run_records_itself_and_its_model_names_no_path(trained, toy_sim):
    run = trained["depth"]
    provenance = json.loads((run / "provenance.json").read_text())
    assert provenance["data"]["sim"] == [open_frames(toy_sim).fingerprint()]
    assert (provenance["seed"], provenance["versions"]["torch"]) == (0, torch.__version__)
    assert [event.step for event in EventAccumulator(str(run / "tensorboard")).Reload().Scalars("validation/loss")] == [
        2,
        4,
    ]
    assert read_rgb(run / "previews" / "latest.png").std() > 20
    assert toy_sim.parent.name not in json.dumps(read_metadata(run))


def test_the_seed_decides_the_weights(tiny, trained):
    for seed in (0, 1):
        train(options := tiny("depth", seed=seed))
        assert same_weights(options.out, trained["depth"]) == (seed == 0)


@pytest.mark.parametrize(
    ("trouble", "raised", "message"),
    [("nan", UserError, "step 2, is kept"), ("memory", UserError, "--accumulate"), ("disk", OSError, "space")],
)
def test_trouble_stops_a_run_with_its_last_good_checkpoint(tiny, monkeypatch, trouble, raised, message):
    options, step = tiny("depth", real=(), checkpoint_seconds=0), Stepper.step

    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def troubled(self, number):
        if number == 2 and trouble == "memory":
            torch.empty(2**50)
        if number == 2 and trouble == "nan":
            self.task.student.head.last.weight.data.fill_(torch.nan)
        if number == 2 and trouble == "disk":
            monkeypatch.setattr(os, "fsync", full)
        step(self, number)

    monkeypatch.setattr(Stepper, "step", troubled)
    with pytest.raises(raised, match=message):
        train(options)
    assert read_metadata(options.out)["steps"] == 2 and not list(options.out.glob(".partial*"))
    monkeypatch.undo()
    train(options)
    train(undisturbed := tiny("depth", real=()))
    assert same_weights(options.out, undisturbed.out)


def test_bad_input_is_refused_by_name_before_anything_is_written(tiny, tmp_path, trained, toy_real):
    (tmp_path / "empty").mkdir()
    (tmp_path / "model.safetensors").write_bytes(b"junk")
    no_masks = write_dataset(tmp_path / "plain", 2, masks=False)
    unitless = write_real_frames(tmp_path / "unitless", 2, labels="depth")
    for options, message in [
        (tiny("depth", sim=tmp_path / "empty"), "empty holds no frames"),
        (tiny("depth", real=tmp_path / "absent"), "absent does not exist"),
        (tiny("depth", sim=toy_real), "real has no depth"),
        (tiny("depth", labeled=unitless), "unitless has no known unit"),
        (tiny("depth", labeled=unitless, depth_kind="affine"), "unknown offset"),
        (tiny("instruments", sim=no_masks), "plain has no instrument masks"),
        (tiny("depth", encoder=None, init=trained["instruments"]), "is a model of instruments"),
        (tiny("depth", encoder=None, init=tmp_path), "model.safetensors is damaged"),
        (tiny("depth", encoder="resnet34", weights=tmp_path), "does not hold the ResNet-34 weights"),
    ]:
        with pytest.raises(UserError, match=message):
            check_training(options)
        assert not options.out.exists()


def test_overwriting_never_deletes_the_model_that_a_run_starts_from(tiny, trained):
    with pytest.raises(UserError, match="could delete the input"):
        tiny("depth", encoder=None, init=trained["depth"], out=trained["depth"], overwrite=True)
