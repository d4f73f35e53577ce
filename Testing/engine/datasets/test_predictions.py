import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from engine.datasets.recordings import UNTOUCHED, number_on, numbered, record
from engine.datasets.screens import SCREENS, tissue
from sim2real_endo.datasets.command import inspect_frames
from sim2real_endo.datasets.images import read_rgb, write_image
from sim2real_endo.datasets.pictures import overlay_depth, overlay_mask
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.selection import same_picture, select_for_training, signature
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.options.frames import InspectOptions


def predict(frames, folder, kind, network, stop_at=None, **settings):
    with PredictionsWriter(folder, frames, kind=kind, model={"name": "test"}, **settings) as writer:
        for frame in frames.stream(writer.missing(), labels=False):
            if frame.index == stop_at:
                raise Stopped
            writer.write(frame, network(frame))
    return open_predictions(folder)


def flat(value, dtype=np.float32):
    return np.full((32, 32), value, dtype)


def played(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode()]


@pytest.fixture
def clip(tmp_path):
    path = record(
        tmp_path / "Jane Doe.mp4", map(numbered, range(8)), ticks=[0, 1, 5, 6, 7, 20, 21, 30], aspect=Fraction(2)
    )
    return open_frames(path, UNTOUCHED)


@pytest.mark.parametrize("stop_at", [None, 1, 6])
def test_relative_depth_has_one_scale_however_far_later_frames_reach(clip, tmp_path, stop_at):
    depths = [0.02, 0.01, 0.3, 4, 0.5, 0.05, 1, 9]
    if stop_at:
        with pytest.raises(Stopped):
            predict(clip, tmp_path / "out", "depth", lambda frame: flat(depths[frame.index]), stop_at)
        with pytest.raises(UserError, match="unfinished"):
            open_predictions(tmp_path / "out")
    result = predict(clip, tmp_path / "out", "depth", lambda frame: flat(depths[frame.index]))
    stored = np.array([result.read(index)[30, 60] for index in range(8)])
    assert result.depth_unit_mm is None
    assert stored == pytest.approx(np.multiply(depths, stored[-1] / 9), abs=1)


def test_one_wild_pixel_does_not_coarsen_the_folder(clip, tmp_path):
    depth = np.tile(np.linspace(1, 2, 64, dtype=np.float32), (64, 1))
    depth[32, 32] = 1e9
    row = predict(clip, tmp_path / "out", "depth", lambda frame: depth).read(0)[2]
    assert row[-1] / row[0] == pytest.approx(2, rel=0.001)


def test_a_run_that_failed_before_its_first_frame_does_not_block_the_next(tmp_path):
    write_image(tmp_path / "in/a.png", tissue(48, 32, 0))
    (tmp_path / "bad.png").touch()
    with pytest.raises(UserError, match="No frame"):
        predict(open_frames(tmp_path / "bad.png"), tmp_path / "out", "mask", None)
    assert predict(open_frames(tmp_path / "in"), tmp_path / "out", "mask", lambda frame: flat(1)).read(0).all()


def test_metric_depth_comes_back_in_millimetres(clip, tmp_path):
    result = predict(clip, tmp_path / "out", "depth", lambda frame: flat(12.3 + 150 * frame.index), metric=True)
    assert [result.read(index)[9, 9] for index in (0, 7)] == pytest.approx([12.3, 1062.3], abs=0.02)


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_overlay_video_shows_each_frame_at_its_time_undistorted(clip, tmp_path, interrupted):
    seen = []

    def network(frame):
        seen.append(frame.index)
        return flat(False, bool)

    if interrupted:
        with pytest.raises(Stopped):
            predict(clip, tmp_path / "out", "mask", network, stop_at=5)
    predict(clip, tmp_path / "out", "mask", network)
    assert seen == list(range(8))
    times, pictures = zip(*played(tmp_path / "out/overlay.webm"), strict=True)
    assert times == pytest.approx(clip.times_s, abs=0.001)
    assert list(map(number_on, pictures)) == list(range(8))
    assert pictures[0].shape == (64, 256, 3)


def test_no_name_or_burnt_in_text_reaches_what_is_shared(tmp_path):
    screen = SCREENS["octagon and a separate inset"]
    frames = open_frames(record(tmp_path / "Jane Doe.mkv", map(screen.show, range(3))))
    result = predict(frames, tmp_path / "out", "depth", lambda frame: flat(1))
    assert result.read(0).shape == screen.lens.shape
    assert not result.read(0)[screen.text].any()
    for picture in (read_rgb(tmp_path / "out/overlay/000001.jpg"), played(tmp_path / "out/overlay.webm")[1][1]):
        assert picture[screen.text | screen.inset_mask].max() < 10
    assert [path.name for path in (tmp_path / "out").rglob("*.*") if b"Doe" in path.read_bytes()] == ["source.json"]


def test_masks_land_on_the_original_pixels_of_a_mixed_nested_folder(tmp_path):
    spots = {}
    for case, name in enumerate(("circle off centre", "octagon beside a text column")):
        spots[f"p{case}/1"] = spot = cv2.circle(np.zeros(SCREENS[name].lens.shape, np.uint8), (450, 300), 50, 1, -1) > 0
        write_image(tmp_path / f"p{case}/1.jpg", np.where(spot[..., None], np.uint8(255), SCREENS[name].show()))
    (tmp_path / "p0/2.jpg").touch()

    def network(frame):
        return frame.lens.to_square(frame.rgb, 128)[..., 2] / np.float32(340)

    result = predict(open_frames(tmp_path), tmp_path / "out", "mask", network)
    for name, spot in spots.items():
        assert (result.read_named(name) ^ spot).sum() < 0.04 * spot.sum()
    assert result.skipped == {"p0/2"}
    assert result.open_source().names == result.names == ["p0/1", "p0/2", "p1/1"]


def test_overlays_mark_their_own_pixels_and_far_is_blue_even_on_red_tissue():
    rgb = tissue(60, 20, 0)
    depth = np.tile(np.repeat(np.float32([0, 5, 80]), 20), (20, 1))
    picture = overlay_depth(rgb, depth)
    assert np.array_equal(picture[:, :20], rgb[:, :20])
    assert (picture[:, 20:40].argmax(axis=2) == 0).all()
    assert (picture[:, 40:].argmax(axis=2) == 2).all()
    assert np.array_equal((overlay_mask(rgb, depth == 5) != rgb).any(axis=2), depth == 5)


def test_predictions_never_replace_their_input(clip, tmp_path):
    with pytest.raises(UserError, match="holds the input"):
        PredictionsWriter(tmp_path, clip, kind="mask", model={}, overwrite=True)


def test_training_drops_and_counts_what_teaches_nothing(tmp_path):
    screen = SCREENS["circle off centre"]
    noise = np.random.default_rng(0).integers(0, 3, (*screen.lens.shape, 3), np.uint8)
    room = screen.show(5)[..., [2, 1, 0]]
    pictures = [screen.show(0), screen.show(0) + noise, screen.show(1), noise, room, screen.show(0), screen.show(2)]
    for number, picture in enumerate([*pictures, screen.lens[..., None] * np.uint8([255, 255, 255])]):
        write_image(tmp_path / f"in/{number}.jpg", picture)
    (tmp_path / "in/8.jpg").touch()
    assert select_for_training(open_frames(tmp_path / "in"), keep=lambda frame: frame.name).kept == ["0", "2", "6"]
    result = inspect_frames(InspectOptions(input=tmp_path / "in", out=tmp_path / "out"))
    assert result["dropped"] == {"near-duplicate": 2, "blank": 2, "out-of-body": 1, "unreadable": 1}
    assert result["crop"] == pytest.approx([0, 30, 551, 546], abs=5)
    assert json.loads((tmp_path / "out/manifest.json").read_text())["dropped_frames"]["4"] == "out-of-body"
    assert read_rgb(tmp_path / "out/preview.png").any()


@pytest.mark.parametrize("channels", [[1, 1, 1], [1, 0, 2]])
def test_grey_and_narrow_band_recordings_are_not_out_of_body(tmp_path, channels):
    for number in range(3):
        write_image(tmp_path / f"{number}.png", tissue(96, 64, number)[..., channels])
    assert select_for_training(open_frames(tmp_path)).indices == [0, 1, 2]


def test_a_picture_is_known_again_when_smaller_and_compressed(tmp_path):
    write_image(tmp_path / "a.png", tissue(640, 480, 0))
    write_image(tmp_path / "b.jpg", cv2.resize(tissue(640, 480, 0), (300, 225)))
    write_image(tmp_path / "c.png", tissue(640, 480, 1))
    first, *others = open_frames(tmp_path).map(signature)
    assert same_picture(first, np.array(others)).tolist() == [True, False]


@pytest.mark.parametrize("name", ["colonoscopy/kvasir", "instruments/endovis15/train", "instruments/robustmis/train"])
def test_real_frames_are_kept(real_data, name):
    frames = open_frames(real_data / name)
    assert select_for_training(frames, indices=range(0, len(frames), 7)).counts == {}
