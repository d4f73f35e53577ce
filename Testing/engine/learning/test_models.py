import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file, save_file

from engine.learning.toy_data import REAL_TISSUE, draw_frame, write_dataset, write_real_frames
from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.lens import LensArea
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.video_writer import VideoWriter
from sim2real_endo.errors import UserError
from sim2real_endo.learning import export as exporting
from sim2real_endo.learning.frame_hash import frame_hash
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.predict import predict
from sim2real_endo.learning.train import train
from sim2real_endo.learning.translate import translate
from sim2real_endo.options.export import ExportOptions
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.options.translate import TranslateOptions


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: good[:-100],
        lambda good: b"",
        lambda good: good.replace(b": 48,", b": 68,"),
        lambda good: good[:-9000] + bytes([good[-9000] ^ 1]) + good[-8999:],
    ],
)
def test_a_damaged_model_is_refused_by_name(trained, tmp_path, damage):
    path = tmp_path / "mine.safetensors"
    path.write_bytes(damage((trained["depth"] / "model.safetensors").read_bytes()))
    with pytest.raises(UserError, match=r"mine\.safetensors is damaged"):
        load_model(path)


def test_what_is_not_a_model_is_refused(trained, tmp_path):
    save_file({"weight": torch.ones(1)}, tmp_path / "other.safetensors")
    for path, message in [
        (tmp_path / "other.safetensors", "not a Sim2RealEndo model"),
        (trained["depth"] / "checkpoint.safetensors", "not a Sim2RealEndo model"),
        (tmp_path, "holds no model.safetensors"),
        (tmp_path / "absent", "no model at"),
    ]:
        with pytest.raises(UserError, match=message):
            load_model(path)


def test_a_head_is_refused_on_another_encoder_than_its_own(tiny, weights_folder, tmp_path):
    train(options := tiny("depth", encoder="resnet18", weights=weights_folder, steps=1))
    load_model(options.out, "cpu", weights_folder)
    (path,) = weights_folder.iterdir()
    save_file({name: value + 1 for name, value in load_file(path).items()}, tmp_path / path.name)
    with pytest.raises(UserError, match="not the encoder that this model was trained on"):
        load_model(options.out, "cpu", tmp_path)


@pytest.mark.parametrize("task", ["depth", "translation"])
def test_nothing_outside_the_lens_reaches_or_leaves_the_network(trained, task):
    rgb = cv2.resize(draw_frame(np.random.default_rng(0), 64, REAL_TISSUE)[0], (200, 120))
    lens = LensArea.around(cv2.circle(np.zeros((120, 200), np.uint8), (120, 60), 55, 1, -1).view(bool))
    with_text = np.where(lens.mask[..., None], rgb, 255).astype(np.uint8)
    clean, other = load_model(trained[task], "cpu").predict([rgb, with_text], lens)
    np.testing.assert_array_equal(clean, other)
    assert not clean[~lens.mask].any() and clean[lens.mask].mean() > 1


def test_predict_writes_for_each_frame_of_a_video_what_the_model_gives(trained, tmp_path):
    random = np.random.default_rng(0)
    with VideoWriter(tmp_path / "clip.webm", 25) as video:
        for _ in range(7):
            video.write(cv2.resize(draw_frame(random, 64, REAL_TISSUE)[0], (96, 64)))
    predict(PredictOptions(model=trained["depth"], input=tmp_path / "clip.webm", out=tmp_path / "out", device="cpu"))
    written, model = open_predictions(tmp_path / "out"), load_model(trained["depth"], "cpu")
    assert len(written) == 7 and written.depth_unit_mm is None
    with open_frames(tmp_path / "clip.webm") as frames:
        pairs = [(written.read(f.index), model.predict([f.rgb], f.lens)[0]) for f in frames.stream()]
    scales = np.concatenate([stored[direct > 0] / direct[direct > 0] for stored, direct in pairs])
    assert np.ptp(scales) < 0.01 * scales.mean()


def test_translate_changes_colour_keeps_labels_and_detail_at_any_size(trained, tmp_path):
    source = open_frames(write_dataset(tmp_path / "sim", 3, size=200))
    options = TranslateOptions(model=trained["translation"], dataset=source.path, out=tmp_path / "out", device="cpu")
    translate(options)
    before, after = source.read(2), open_frames(options.out).read(2)
    np.testing.assert_array_equal(before.depth, after.depth)
    np.testing.assert_array_equal(before.mask, after.mask)
    edges = [np.abs(np.diff(frame.rgb.astype(int), axis=1)).max() for frame in (before, after)]
    assert not np.array_equal(before.rgb, after.rgb) and edges[1] > 0.8 * edges[0]
    with pytest.raises(UserError, match="is a model of depth"):
        translate(replace(options, model=trained["depth"]))


def test_a_model_knows_its_frames_after_resizing_and_compression(trained, toy_real, tmp_path):
    def remade(frame):
        rgb = cv2.imdecode(cv2.imencode(".jpg", cv2.resize(frame.rgb, (200, 200)))[1], cv2.IMREAD_COLOR)
        return replace(frame, rgb=rgb, lens=LensArea.whole(rgb.shape))

    model = load_model(trained["instruments"], "cpu")
    assert all(model.saw(remade(frame)) for frame in open_frames(toy_real).stream())
    assert not any(map(model.saw, open_frames(write_real_frames(tmp_path / "new", seed=5)).stream()))


def test_frame_hashes_stay_as_stored_models_have_them():
    rgb = (np.arange(64 * 64 * 3) ** 2 // 7 % 251).astype(np.uint8).reshape(64, 64, 3)
    stored = np.frombuffer(bytes.fromhex("75943c56024143aecee84c8df9ab70c6"), np.uint8)
    assert np.unpackbits(frame_hash(Frame(0, "", "", rgb, LensArea.whole(rgb.shape))) ^ stored).sum() <= 2


@pytest.mark.parametrize("task", ["translation", "depth"])
def test_onnx_gives_pytorchs_output_for_any_batch_and_names_no_path(trained, tmp_path, task):
    exporting.export(ExportOptions(model=trained[task], out=tmp_path / "onnx"))
    path = shutil.move(tmp_path / "onnx" / "model.onnx", tmp_path / "alone.onnx")
    images = torch.rand(1, 3, 48, 48)
    (output,) = onnxruntime.InferenceSession(path).run(None, {"image": images.numpy()})
    np.testing.assert_allclose(
        output, load_model(trained[task], "cpu").predictor(images).detach(), rtol=1e-3, atol=1e-4
    )
    assert b"sim2real_endo/learning" not in path.read_bytes()


def test_an_export_that_disagrees_with_pytorch_is_not_written(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *_: [np.full((3, 1, 48, 48), 2.0)])
    with pytest.raises(UserError, match="differs from PyTorch"):
        exporting.export(ExportOptions(model=trained["instruments"], out=tmp_path / "onnx"))
    assert not list(tmp_path.rglob("*.onnx"))


def test_an_export_never_replaces_a_folder_that_has_someone_elses_model(trained, tmp_path):
    (tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(UserError, match="did not write"):
        exporting.export(ExportOptions(model=trained["instruments"], out=tmp_path, overwrite=True))
    assert (tmp_path / "model.onnx").read_text() == "mine"


def test_input_that_predict_refuses_leaves_no_folder_and_costs_no_result(trained, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), draw_frame(np.random.default_rng(0), 64, REAL_TISSUE)[0])
    (tmp_path / "b.png").write_text("not a picture")
    options = PredictOptions(model=trained["depth"], input=tmp_path / "a.png", out=tmp_path / "out", overwrite=True)
    with pytest.raises(UserError, match="No frame"):
        predict(replace(options, input=tmp_path / "b.png"))
    assert not options.out.exists()
    predict(options)
    with pytest.raises(UserError, match="does not fit"):
        predict(replace(options, crop=(500, 500, 10, 10)))
    assert len(open_predictions(options.out)) == 1
