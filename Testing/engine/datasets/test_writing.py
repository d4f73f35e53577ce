import json
import pickle

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.spatial.transform import Rotation

from engine.datasets.screens import disc, tissue
from sim2real_endo.datasets.exports import export_layout, export_video
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.writer import DatasetWriter, TranslatedWriter
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.progress import Progress

CAMERA = {"model": "pinhole", "width": 48, "height": 32, "fx": 14.0, "fy": 14.0, "cx": 23.5, "cy": 15.5}
DEPTH = np.linspace(2, 150, 32 * 48, dtype=np.float32).reshape(32, 48)
NORMALS = np.dstack([np.full((32, 48), value, np.float32) for value in (0.6, 0, -0.8)])
FLOW = np.dstack([DEPTH, -DEPTH / 2])
POSES = np.tile(np.eye(4), (3, 1, 1))
POSES[:, :3, :3] = Rotation.random(3, random_state=0).as_matrix()
POSES[:, :3, 3] = [[1, 2, 3], [10, -20, 30], [-400, 5, 6]]


def start(folder, seed=0, **settings):
    return DatasetWriter(folder, frame_count=3, camera=CAMERA, case_id="c1", recipe={"seed": (seed,)}, **settings)


def fill(writer, **exports):
    for index in writer.missing():
        writer.write(index, tissue(48, 32, index), DEPTH, DEPTH > 50, {"normals": NORMALS, "flow": FLOW})
    writer.finish(poses=POSES, distances_mm=[0, 1, 2], dropped={1: "bright"}, **exports)
    return writer.folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_other_libraries_read_a_dataset_as_documented(tmp_path):
    fill(start(tmp_path))
    unit = json.loads((tmp_path / "manifest.json").read_text())["depth_unit_mm"]
    assert np.array_equal(Image.open(tmp_path / "rgb/000002.png"), tissue(48, 32, 2))
    assert np.abs(np.asarray(Image.open(tmp_path / "depth/000002.png")) * unit - DEPTH).max() < 0.0051
    assert np.array_equal(Image.open(tmp_path / "mask/000002.png"), 255 * (DEPTH > 50))
    assert np.array_equal(cv2.readOpticalFlow(str(tmp_path / "flow/000000.flo")), FLOW)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "poses.txt").reshape(3, 4, 4), POSES, atol=1e-7)
    frames = open_frames(tmp_path)
    np.testing.assert_allclose(frames.read_channel(1, "normals"), NORMALS, atol=1e-4)
    assert np.array_equal(frames.read_channel(1, "flow"), FLOW)
    assert select_for_training(frames).indices == [0, 2]


def test_depth_that_does_not_fit_is_no_depth(tmp_path):
    writer = start(tmp_path)
    for index in range(3):
        writer.write(index, tissue(48, 32, 0), np.tile(np.float32([np.nan, np.inf, -1, 700, 0.001, 5]), (32, 8)))
    writer.finish()
    assert open_frames(tmp_path).read(0).depth[0, :6] == pytest.approx([0, 0, 0, 0, 0.01, 5])


def test_an_interrupted_dataset_is_refused_then_resumed_to_the_same_bytes(tmp_path):
    writer = pickle.loads(pickle.dumps(start(tmp_path / "cut")))
    writer.write(1, tissue(48, 32, 1), DEPTH, DEPTH > 50, {"normals": NORMALS, "flow": FLOW})
    (tmp_path / "cut/rgb/.partial-00-000002.png").write_bytes(b"half")
    with pytest.raises(UserError, match="unfinished"):
        open_frames(tmp_path / "cut")
    with pytest.raises(UserError, match="--overwrite"):
        start(tmp_path / "cut", seed=1)
    assert start(tmp_path / "cut").missing() == [0, 2]
    assert contents(fill(start(tmp_path / "cut"))) == contents(fill(start(tmp_path / "whole")))


def test_an_interrupted_copy_in_another_layout_is_resumed(tmp_path):
    class StopAtSecondLayout(Progress):
        def stage(self, name, total=None, done=0):
            if "paper" in name:
                raise Stopped

    exports = {"layouts": ("c3vd", "paper"), "video": True}
    with pytest.raises(Stopped):
        fill(start(tmp_path / "cut"), progress=StopAtSecondLayout(), **exports)
    assert contents(fill(start(tmp_path / "cut"), **exports)) == contents(fill(start(tmp_path / "whole"), **exports))


def test_nothing_is_replaced_unasked_and_a_users_folder_never(tmp_path):
    fill(start(tmp_path / "ours"))
    with pytest.raises(UserError, match="--overwrite"):
        start(tmp_path / "ours")
    assert start(tmp_path / "ours", overwrite=True).missing() == [0, 1, 2]
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(UserError, match="did not write"):
        start(tmp_path, overwrite=True)
    assert (tmp_path / "manifest.json").read_text() == "{}"


def test_a_later_format_is_refused(tmp_path):
    path = fill(start(tmp_path)) / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 2}))
    with pytest.raises(UserError, match="Update"):
        open_frames(tmp_path)


def test_a_translation_keeps_all_but_colour(tmp_path):
    writer = start(tmp_path / "plain")
    writer.set_lens_mask(disc((32, 48), 24, 16, 20))
    source = open_frames(fill(writer))
    translated = TranslatedWriter(tmp_path / "translated", source, recipe={"model": "m"})
    for frame in source.stream(translated.missing()):
        translated.write(frame.index, 255 - frame.rgb)
    translated.finish()
    before, after = contents(source.path), contents(tmp_path / "translated")
    assert {path.parts[0] for path in before if before[path] != after[path]} == {"rgb", "manifest.json", "preview.png"}
    both = open_frames(tmp_path)
    assert (len(both), both.simulated, set(both.groups), both.dropped) == (6, True, {"c1"}, {1: "bright", 4: "bright"})
    with pytest.raises(UserError, match="holds the input"):
        TranslatedWriter(source.path, source, recipe={}, overwrite=True)


def test_the_c3vd_layout_is_as_published(tmp_path):
    export_layout(fill(start(tmp_path)), tmp_path / "c3vd", "c3vd")
    stored = tifffile.imread(tmp_path / "c3vd/0001_depth.tiff")
    np.testing.assert_allclose(stored / 65535 * 100, np.minimum(DEPTH, 100), atol=0.007)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "c3vd/pose.txt", delimiter=",")[:, 12:15], POSES[:, :3, 3])
    frames = open_frames(tmp_path / "c3vd")
    np.testing.assert_allclose(frames.poses, POSES, atol=1e-7)
    np.testing.assert_allclose(frames.read(1).depth, DEPTH * (DEPTH < 100), atol=0.007)


def test_the_simcol3d_layout_is_left_handed_and_in_centimetres(tmp_path):
    export_layout(fill(start(tmp_path)), tmp_path / "simcol", "simcol3d")
    stored = np.asarray(Image.open(tmp_path / "simcol/Frames_S1/Depth_0001.png"))
    np.testing.assert_allclose(stored / 65280 * 20, DEPTH / 10, atol=0.001)
    assert np.loadtxt(tmp_path / "simcol/SavedPosition_S1.txt")[1].tolist() == [1, 2, 3]
    frames = open_frames(tmp_path / "simcol")
    np.testing.assert_allclose(frames.poses, POSES, atol=1e-7)
    assert frames.camera == CAMERA


def test_the_papers_layout_has_8_bits_and_the_video_every_frame(tmp_path):
    export_layout(fill(start(tmp_path)), tmp_path / "paper", "paper")
    stored = np.asarray(Image.open(tmp_path / "paper/depth/000001.png"))
    np.testing.assert_allclose(0.1 + stored / 255 * 199.9, DEPTH, atol=0.4)
    export_video(tmp_path, tmp_path / "flight.webm")
    with av.open(str(tmp_path / "flight.webm")) as container:
        played = [frame.to_ndarray(format="rgb24") for frame in container.decode()]
    assert np.abs(np.array(played, int) - [tissue(48, 32, index) for index in range(3)]).mean() < 6
