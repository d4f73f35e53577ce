"""The Sim2RealEndo module's logic, with no main window."""

import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import slicer
from driving import raises
from reviewing import (
    SIDE,
    WHOLE,
    add_sequence,
    rod,
    screen_with_lens,
    slope,
    start_afresh,
    tissue,
    write_predictions,
    write_video,
)

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoLib import corrections, reviewLogic
from Sim2RealEndoLib.board import FRAME
from Sim2RealEndoLib.logic import Sim2RealEndoLogic
from Sim2RealEndoLib.sequences import keepSequence


def test_the_self_test_passes(tmp_path):
    start_afresh(tmp_path)
    slicer.selfTests["Sim2RealEndo"](msec=0)
    assert not Sim2RealEndoLogic().runs() and not list(tmp_path.iterdir()), "it leaves nothing behind"


def test_a_review_is_opened_again_from_a_saved_scene(tmp_path):
    logic = Sim2RealEndoLogic()
    video = write_video(tmp_path / "é <b> 影片.avi", map(tissue, range(9)))
    logic.openReview(write_predictions(tmp_path / "depth", video, "depth", slope))
    logic.showFrame(6)
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    with raises(UserError, "Nothing is under review"):
        logic.showFrame(0)
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    assert not slicer.util.getNodesByClass("vtkMRMLVolumeNode"), "no frame travels with a scene"
    logic.openReview()
    assert np.array_equal(
        slicer.util.arrayFromVolume(logic.viewer.board[FRAME])[0], open_frames(video, WHOLE).read(6).rgb
    )
    profile = logic.depthAlong([(0, 40), (SIDE - 1, 40)])
    assert np.allclose(profile / profile[0], slope(6)[40] / slope(6)[40, 0], rtol=1e-3) and profile.max() < 1.1
    for call, cause in ((lambda: logic.showFrame(9), "from 0 to 8"), (logic.scoreFrames, "no truth")):
        with raises(UserError, cause):
            call()
    with raises(UserError, "holds no mask"):
        logic.addCorrection()


def test_frames_of_several_sizes_and_one_without_truth_are_reviewed(tmp_path):
    start_afresh(tmp_path)
    for index, width in enumerate((SIDE, 60, SIDE)):
        write_image(tmp_path / "set" / "images" / f"{index}.png", np.ascontiguousarray(tissue(index)[:, :width]))
        if index < 2:
            write_image(tmp_path / "set" / "masks" / f"{index}.png", rod(index)[:, :width].copy())
    logic = Sim2RealEndoLogic()
    logic.openReview(write_predictions(tmp_path / "masks", tmp_path / "set", "mask", rod))
    errors = logic.scoreFrames()
    assert errors.keys() == {0, 1} and errors[0] == 0 < errors[1]
    assert "2.png has no mask" in logic.showFrame(2).problem and np.array_equal(logic.viewer.mask(), rod(2))
    logic.showFrame(1)
    assert logic.viewer.mask().shape == (SIDE, 60)
    with raises(UserError, "the frame's shape"):
        logic.addCorrection(rod(1))
    logic.addCorrection(np.zeros((SIDE, 60)))
    assert corrections.count() == 1 and not logic.viewer.mask().any()


def kept(pictures, kind="vtkMRMLVectorVolumeNode", options=WHOLE):
    folder = Task(keepSequence(add_sequence(pictures, kind), options)).wait()
    return folder, np.array([frame.rgb for frame in open_frames(folder, WHOLE).stream()])


def test_a_sequence_is_copied_exactly_and_once(tmp_path):
    start_afresh(tmp_path)
    pictures = np.array([tissue(index)[:70] for index in range(20)])
    folder, copies = kept(pictures)
    assert np.array_equal(copies, pictures)
    assert kept(pictures, "vtkMRMLStreamingVolumeNode")[0] == folder != kept(pictures[::-1])[0]
    assert np.array_equal(kept(pictures[..., 0], "vtkMRMLScalarVolumeNode")[1][..., 1], pictures[..., 0])


def test_the_name_beside_a_sequences_picture_is_not_kept(tmp_path):
    start_afresh(tmp_path)
    screens = np.array([screen_with_lens(index) for index in range(3)])
    copies = kept(screens, options=FrameOptions())[1]
    assert screens[:, :, :70].any() and not copies[:, :, :70].any()
    assert np.array_equal(copies[:, 30:130, 90:190], screens[:, 30:130, 90:190])
    assert not list(Path(slicer.app.temporaryPath).glob("Sim2RealEndo-*/*.png"))


def test_a_cancelled_prediction_goes_on_in_its_folder_and_a_finished_one_is_kept(tmp_path):
    start_afresh(tmp_path)
    logic, asked = Sim2RealEndoLogic(), []
    video = write_video(tmp_path / "clip.mp4", map(tissue, range(5)))

    def worker(options, *_how):
        def depth(index):
            if len(asked) == 1 and index == 3:
                raise Stopped
            return slope(index)

        asked.append(options)
        yield from ()
        write_predictions(options.out, options.input, "depth", depth, overwrite=options.overwrite)

    logic.predictSettings.update(input=video, crop=(0, 0, 50, 50))
    with mock.patch.object(reviewLogic, "runJob", worker):
        with unittest.TestCase().assertRaises(Stopped):
            logic.predict()
        logic.predict()
        logic.predict()
        logic.predict(input=write_video(tmp_path / "other.mp4", map(tissue, range(5))))
    assert asked[0].out == asked[1].out != asked[2].out and asked[0].model == "starter-depth"
    assert [options.crop for options in asked[2:]] == [(0, 0, 50, 50), None], "a crop belongs to its own video"
