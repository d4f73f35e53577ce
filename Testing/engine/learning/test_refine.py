import csv
import shutil

import cv2
import numpy as np
import pytest

from engine.learning.flights import write_flight
from engine.learning.parts import Listener
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.evaluation.command import evaluate
from sim2real_endo.evaluation.mask_scores import score_mask
from sim2real_endo.learning.inference import Model
from sim2real_endo.learning.predict import predict
from sim2real_endo.learning.refine import refined, without_false_alarms
from sim2real_endo.learning.train import train
from sim2real_endo.options.evaluate import EvaluateOptions
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.options.refine import RefineOptions


class Flickering:
    """A depth model that knows the truth, and is 10 % over and under it by turns."""

    task = "depth"

    def stream(self, frames, indices, labels):
        for frame in frames.stream(indices):
            truth = np.full(frame.rgb.shape[:2], 10, np.float32) if frame.depth is None else frame.depth.clip(0.01)
            yield frame, truth * np.float32(1.1 ** (-1) ** frame.index)


def outputs(dataset, indices=None, **options):
    return {
        frame.index: output
        for frame, output in refined(Flickering(), open_frames(dataset), RefineOptions(**options), indices)
    }


def test_smoothing_follows_the_motion_and_removes_most_flicker(flight):
    frames, indices = open_frames(flight), range(4, 36, 4)
    errors = []
    for frame, output in zip(frames.stream(indices), outputs(flight, indices).values(), strict=True):
        errors.append(np.abs(np.log(output / frame.depth.clip(0.01)))[frame.depth > 0].mean())
    assert np.mean(errors) < 0.5 * np.log(1.1)


def test_a_frames_result_does_not_depend_on_where_a_run_resumes(flight):
    whole, part = outputs(flight, range(12)), outputs(flight, [0, 5, 6, 11])
    assert list(part) == [0, 5, 6, 11] and all(np.array_equal(part[index], whole[index]) for index in part)


def test_stills_and_frames_across_a_leap_are_left_alone(flight, tmp_path):
    leaps = write_flight(tmp_path / "leaps", frames=4)
    for dataset in (shutil.copytree(flight / "rgb", tmp_path / "stills"), leaps):
        assert np.array_equal(outputs(dataset, [1])[1], outputs(dataset, [1], smooth=False)[1])


def test_false_alarms_go_and_instruments_at_a_round_rim_stay():
    valid = cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), 80, 1, -1) > 0
    kept, dropped = np.zeros((2, 200, 200), np.float32)
    kept[95:105, 20:35] = kept[120:145, 90:115] = 0.6
    dropped[70:80, 95:110] = dropped[20:23, 98:102] = 1
    assert np.array_equal(without_false_alarms(kept + dropped * valid, valid), kept)


def test_evaluate_scores_what_predict_writes(tiny, tmp_path, monkeypatch):
    train(options := tiny("instruments", real=(), steps=1))
    video = write_flight(tmp_path / "video", scene="colon-tools", path="flight", frames=8, stretch_mm=(40, 44))

    def speckled(self, squares):
        """Grey is taken for metal, and there is a false speck."""
        colour = np.array(squares, np.float32)
        probability = np.clip((colour[..., 2] + 1) / (colour[..., 0] + 20), 0, 1) ** 2
        probability[:, 10:16, 21:27], probability[:, 12:14, 23:25] = 0, 1
        return probability

    monkeypatch.setattr(Model, "_run", speckled)
    found = []
    for number, switches in enumerate([{}, {"smooth": False}, {"suppress_false_alarms": False}]):
        masks, report = tmp_path / f"masks-{number}", tmp_path / f"report-{number}"
        predict(PredictOptions(model=options.out, input=video, out=masks, video=False, **switches), Listener())
        evaluate(EvaluateOptions(models=options.out, data=video, out=report, **switches))
        written = open_predictions(masks)
        found.append([score_mask(written.read(one.index), one.mask)["dice"] for one in open_frames(video).stream()])
        with (report / "frames.csv").open(encoding="utf-8-sig") as file:
            assert [float(row["dice"]) for row in csv.DictReader(file)] == pytest.approx(found[-1], abs=1e-6)
    assert found[0] != found[1] and found[0] != found[2]
