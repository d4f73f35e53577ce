import csv
import json
import shutil

import cv2
import numpy as np
import pytest
import skimage.data

from engine.learning.toy_data import write_dataset, write_real_frames
from sim2real_endo import EvaluateOptions, PredictOptions, TrainOptions, UserError, run
from sim2real_endo.evaluation.geometry_shift import edge_shift_px


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    write_dataset(folder / "sim")
    write_dataset(folder / "other", count=8, seed=5, case_id="other")
    write_real_frames(folder / "unlabeled", labels="masks")
    write_real_frames(folder / "test", count=8, seed=7, labels="masks")
    small = {"sim": [folder / "sim"], "encoder": "small", "size": 64}
    for seed in (0, 1):
        run(TrainOptions(task="instruments", out=folder / f"a{seed}", seed=seed, steps=2, **small))
    run(TrainOptions(task="instruments", out=folder / "b", real=[folder / "unlabeled"], steps=80, **small))
    run(TrainOptions(task="depth", out=folder / "depth", steps=4, **small))
    return folder


def test_seeds_are_averaged_and_dice_agrees_with_the_predicted_files(home, tmp_path):
    models = [home / name for name in ("a0", "b", "a1")]
    result = run(EvaluateOptions(models=models, data=home / "test", out=tmp_path / "report"))
    first, second = result["methods"].values()
    assert (first["models"], second["models"]) == ([1, 3], [2]) and "dice" in second["against_first"]
    run(PredictOptions(model=home / "b", input=home / "test", out=tmp_path / "masks"))
    dice = []
    for path in (home / "test/masks").iterdir():
        true, predicted = (cv2.imread(str(file), 0) > 0 for file in (path, tmp_path / "masks/mask" / path.name))
        if total := true.sum() + predicted.sum():
            dice.append(2 * (true & predicted).sum() / total)
    assert np.mean(dice) > 0.05
    assert second["scores"]["dice"]["mean"] == pytest.approx(np.mean(dice), abs=0.01)


def test_unlabeled_training_frames_are_found_after_recompression_and_left_out(home, tmp_path):
    mixed = shutil.copytree(home / "test", tmp_path / "mixed")
    for index in range(3):
        cv2.imwrite(str(mixed / f"images/copy{index}.jpg"), cv2.imread(str(home / f"unlabeled/images/{index}.png")))
        shutil.copy(home / f"unlabeled/masks/{index}.png", mixed / f"masks/copy{index}.png")
    result = run(EvaluateOptions(models=[home / "b"], data=mixed, out=tmp_path / "report"))
    assert "3 of 11 frames were in training" in result["warnings"][0] and result["frames"] == 8
    with (tmp_path / "report/frames.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 8


def test_depth_is_scored_three_ways_and_the_report_names_no_path(home, tmp_path):
    run(EvaluateOptions(models=[home / "depth"], names=["<i>$x"], data=home / "other", out=tmp_path))
    scores = json.loads((tmp_path / "scores.json").read_text())["methods"]["<i>$x"]["scores"]
    rmse = [scores[f"rmse {alignment}"]["mean"] for alignment in ("scale-and-shift", "median-scaled", "unscaled")]
    assert len(scores) == 3 * 7 + 1 and 0 < rmse[0] < min(rmse[1:])
    shared = (tmp_path / "report.html").read_text() + (tmp_path / "scores.json").read_text()
    assert home.name not in shared and "<i>" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("models", "data", "message"),
    [(["depth", "b"], "test", "one task at a time"), (["depth"], "test", "has no depth")],
)
def test_a_mismatch_is_refused_and_leaves_nothing(home, tmp_path, models, data, message):
    with pytest.raises(UserError, match=message):
        run(EvaluateOptions(models=[home / name for name in models], data=home / data, out=tmp_path / "report"))
    assert not (tmp_path / "report").exists()


def test_translation_is_placed_between_the_plain_look_and_the_floor(home, tmp_path, published_weights):
    real = home / "unlabeled"
    recolouring = {"method": "colour-transfer", "steps": 200, "size": 48}  # The two looks differ only in colour.
    run(TrainOptions(task="translation", sim=[home / "sim"], real=[real], out=tmp_path / "run", **recolouring))
    sets = {"data": home / "other", "real": real, "other_real": home / "test"}
    distances = run(EvaluateOptions(models=[tmp_path / "run"], out=tmp_path / "report", **sets))["distances"]
    assert (distances["sets"]["plain"]["gap_closed"], distances["sets"]["floor"]["gap_closed"]) == (0, 1)
    assert next(iter(distances["methods"].values()))["gap_closed"] > 0.3


def test_edge_shift_measures_movement_and_ignores_colour():
    rgb = cv2.resize(skimage.data.astronaut(), (128, 128), interpolation=cv2.INTER_AREA)
    recoloured = (255 * (rgb / 255) ** 0.7 * [0.8, 1, 0.9]).astype(np.uint8)
    moved = cv2.warpAffine(recoloured, np.float32([[1, 0, 3], [0, 1, 0]]), (128, 128), borderMode=cv2.BORDER_REPLICATE)
    assert edge_shift_px(rgb, recoloured) < 0.3
    assert edge_shift_px(rgb, moved) == pytest.approx(3, abs=0.5)
