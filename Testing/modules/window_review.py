"""The Review tab, on predictions whose every pixel is known."""

import shutil
from unittest import mock

import numpy as np
import qt
import slicer
from driving import open_module, pixels, press, slice_view, wait_until
from reviewing import (
    SIDE,
    add_sequence,
    colour_at,
    drag,
    fresh_panel,
    on_screen,
    rod,
    screen_with_lens,
    settle,
    slope,
    tissue,
    write_dataset,
    write_predictions,
    write_video,
)
from vtk.util.numpy_support import vtk_to_numpy

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.pictures import DEPTH_COLOURS
from sim2real_endo.datasets.sources import open_frames
from Sim2RealEndoLib import corrections
from Sim2RealEndoLib.board import CROP, ERROR, FRAME, RESULT, SEEN, TRUTH
from Sim2RealEndoLib.logic import Sim2RealEndoLogic
from Sim2RealEndoLib.viewer import INSTRUMENT, SEGMENTS


def near(colour, expected, tolerance=8):
    return np.abs(np.subtract(colour, expected)).max() <= tolerance


def open_folder(panel, folder):
    panel.review.advanced.collapsed = False
    with mock.patch.object(qt.QFileDialog, "getExistingDirectory", return_value=str(folder)):
        press(panel.review.openButton)
    panel.review.advanced.collapsed = True
    settle(panel)
    return panel.review.viewer


def video_with(folder, kind, predict, **details):
    video = write_video(folder / "clip.mkv", map(tissue, range(30)))
    return write_predictions(folder / "predictions", video, kind, predict, **details)


def scrub(panel, *indices):
    for index in indices:
        panel.review.viewer.slider.value = index
    settle(panel)


def colour_of(share):
    """As in the engine's own pictures, from near to far."""
    return DEPTH_COLOURS[round(255 * share)]


def test_depth_lies_over_its_own_frame_with_a_legend(tmp_path):
    panel = fresh_panel(tmp_path)
    viewer = open_folder(panel, video_with(tmp_path, "depth", slope))
    scrub(panel, 3, 29, 17)
    assert viewer.frameBox.value == 17 and viewer.caption.text == "clip.mkv at 0:00.68"
    assert near(colour_at(FRAME, 60, 60), tissue(17)[60, 60], 3)
    shown = pixels(slice_view(FRAME))
    rows, columns = np.nonzero(shown.min(axis=2) > 230)
    assert rows.max() < len(shown) / 2 and columns.max() < shown.shape[1] / 2, "the right way up"

    predictions = panel.logic.viewer.review.predictions
    nearest, farthest = predictions.depth_range
    for opacity in (0, 0.5, 1):
        viewer.options.fields["opacity"].widget.value = opacity
        for column in (15, 55):
            colour = colour_of((predictions.read(17)[60, column] - nearest) / (farthest - nearest))
            assert near(colour_at(RESULT, column, 60), opacity * colour + (1 - opacity) * tissue(17)[60, column])
    below = pixels(slice_view(RESULT))[len(shown) - on_screen(RESULT, 0, SIDE)[1] :].reshape(-1, 3)
    assert all(np.abs(below - colour_of(share)).max(axis=1).min() < 25 for share in (0.1, 0.5, 0.9)), "the legend"
    assert "relative" in viewer.depth.note.text and not viewer.truth.widget.visible


def test_playing_runs_to_the_last_frame_and_stops(tmp_path):
    panel = fresh_panel(tmp_path)
    viewer = open_folder(panel, video_with(tmp_path, "depth", slope))
    press(viewer.playButton)
    wait_until(lambda: not viewer.isPlaying and not viewer.isReading)
    assert panel.logic.viewer.page.index == 29 and near(colour_at(FRAME, 60, 60), tissue(29)[60, 60], 3)


def test_clicked_points_and_a_line_read_depth_in_every_frame(tmp_path):
    panel = fresh_panel(tmp_path)
    model = {"calibration": {"held_out_error": 0.12}}
    depth = open_folder(panel, video_with(tmp_path, "depth", slope, metric=True, model=model)).depth
    assert "off by 12%" in depth.note.text
    for place in ((19, 30), (76, 70)):
        press(depth.pointButton)
        drag(RESULT, place)
    assert depth.readout.text == "At the points: 32 mm, 68 mm"
    press(depth.lineButton)
    drag(FRAME, (10, 50))
    drag(FRAME, (50, 50))
    scrub(panel, 10)
    assert depth.readout.text == "At the points: 42 mm, 78 mm"
    ((_along, profile),) = depth.chart.curves.values()
    assert np.allclose(profile[[0, -1]], slope(10)[50, [10, 50]], atol=0.05) and depth.chart.visible
    assert np.isnan(panel.logic.depthAt([(-1, 5), (5, SIDE)])).all()
    press(depth.clearButton)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode") and not depth.chart.visible


def test_a_translation_stands_beside_its_frame(tmp_path):
    panel = fresh_panel(tmp_path)
    open_folder(panel, video_with(tmp_path, "translation", lambda index: 255 - tissue(index)))
    scrub(panel, 5)
    assert near(colour_at(FRAME, 60, 60), tissue(5)[60, 60], 3)
    assert near(colour_at(RESULT, 60, 60), 255 - tissue(5)[60, 60], 0)


def test_errors_lead_to_the_worst_frames(tmp_path):
    def predict(index):
        depth = 3 * slope(index)
        depth[:, -24:] *= {4: 1.2, 9: 1.4}.get(index, 1)
        return depth

    panel = fresh_panel(tmp_path)
    dataset = write_dataset(tmp_path / "dataset")
    truth = open_folder(panel, write_predictions(tmp_path / "predictions", dataset, "depth", predict)).truth
    assert truth.label.text == "This frame: 0.0% off. All frames: 1.3% off."
    for button, index, text in ((truth.worstButton, 9, "10.0% off"), (truth.nextButton, 4, "5.0% off")):
        press(button)
        settle(panel)
        assert panel.logic.viewer.page.index == index and truth.label.text.startswith(f"This frame: {text}")
    assert near(colour_at(ERROR, 30, 40), (0, 0, 0)) and near(colour_at(ERROR, 74, 40), (128, 128, 0))
    assert near(colour_at(TRUTH, 30, 40), colour_at(RESULT, 30, 40), 3), "where it is right, the colours agree"
    assert not near(colour_at(TRUTH, 74, 40), colour_at(RESULT, 74, 40))


def stroke(editor, where):
    """What the active brush does with a stroke."""
    node, logic = editor.mrmlSegmentEditorNode(), slicer.vtkSlicerSegmentEditorLogic()
    editor.saveStateForUndo()
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentEditorNode(node)
    logic.ResetModifierLabelmapToDefault()
    brush = logic.GetModifierLabelmap()
    vtk_to_numpy(brush.GetPointData().GetScalars()).reshape(SIDE, SIDE)[where] = 1
    mode = {"Paint": logic.ModificationModeAdd, "Erase": logic.ModificationModeRemove}[node.GetActiveEffectName()]
    logic.ModifySegmentByLabelmap(node.GetSegmentationNode(), node.GetSelectedSegmentID(), brush, mode, True, False)


def test_a_mask_is_a_segment_that_can_be_corrected_for_training(tmp_path):
    panel = fresh_panel(tmp_path)
    dataset = write_dataset(tmp_path / "dataset")
    predict = lambda index: rod(index + 20) if index == 2 else rod(index) & (index != 5)  # noqa: E731
    viewer = open_folder(panel, write_predictions(tmp_path / "predictions", dataset, "mask", predict))
    masks = viewer.masks
    assert not panel.review.calibration.widget.visible, "masks have no millimetres"
    scrub(panel, 2)
    assert viewer.truth.label.text.startswith("This frame: Dice 0.50")
    assert panel.logic.viewer.board[SEGMENTS].GetSegmentation().GetSegment(INSTRUMENT)
    assert near(colour_at(RESULT, 60, 70), (tissue(2)[70, 60] + np.array((0, 255, 140))) / 2)
    assert near(colour_at(FRAME, 60, 70), tissue(2)[70, 60], 0)
    assert near(colour_at(ERROR, 20, 70), (255, 150, 0)) and near(colour_at(ERROR, 60, 70), (60, 140, 255))

    press(masks.correctButton)
    assert not viewer.slider.enabled and not panel.review.runButton.enabled, "no stroke can be lost"
    stroke(masks.editor, np.s_[:10, :10])
    press(masks.undoButton)
    stroke(masks.editor, rod(2))
    press(masks.eraseButton)
    stroke(masks.editor, np.s_[:, 52:])
    press(masks.keepButton)
    settle(panel)
    scrub(panel, 5)
    assert not panel.logic.viewer.mask().any()
    press(masks.correctButton)
    stroke(masks.editor, rod(5))
    press(masks.discardButton)
    assert not panel.logic.viewer.mask().any() and viewer.slider.enabled

    (saved,) = open_frames(corrections.folder()).stream()
    assert np.array_equal(saved.mask, rod(2))
    scrub(panel, 2)
    assert np.array_equal(panel.logic.viewer.mask(), rod(2)) and "your correction" in masks.label.text
    press(masks.nextButton)
    assert panel.train.correctionsBox.visible and panel.train.correctionsBox.checked
    panel.showTab(panel.review)
    press(masks.removeButton)
    settle(panel)
    assert corrections.count() == 0 and np.array_equal(panel.logic.viewer.mask(), rod(22))


def test_a_review_survives_saving_the_scene_and_moving_the_video(tmp_path):
    panel = fresh_panel(tmp_path)
    viewer = open_folder(panel, video_with(tmp_path, "depth", slope, metric=True))
    scrub(panel, 21)
    viewer.options.fields["opacity"].widget.value = 0.8
    press(viewer.depth.pointButton)
    drag(RESULT, (19, 30))
    before = colour_at(RESULT, 40, 60)
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    assert not viewer.widget.visible

    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    settle(panel)
    assert viewer.slider.value == 21 and viewer.depth.readout.text == "At the points: 53 mm"
    assert near(colour_at(RESULT, 40, 60), before, 0)

    slicer.mrmlScene.Clear(0)
    shutil.move(tmp_path / "clip.mkv", tmp_path / "moved.mkv")
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    settle(panel)
    assert "clip.mkv does not exist" in panel.review.status.error
    other = write_video(tmp_path / "other.mkv", map(tissue, range(1, 31)))
    for video, opens in ((other, False), (tmp_path / "moved.mkv", True)):
        panel.review.options.fields["input"].edit.currentPath = str(video)
        press(panel.review.locateButton)
        settle(panel)
        assert viewer.widget.visible == opens, "an overlay is never put on another video"


def test_deleted_nodes_and_a_closed_scene_do_no_harm(tmp_path):
    panel = fresh_panel(tmp_path)
    viewer = open_folder(panel, video_with(tmp_path, "mask", rod))
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    settle(panel)
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    press(viewer.masks.correctButton)
    for role in (SEGMENTS, FRAME):
        slicer.mrmlScene.RemoveNode(panel.logic.viewer.board[role])
    scrub(panel, 8)
    assert colour_at(RESULT, 30, 70)[1] > 150
    press(viewer.playButton)
    viewer.slider.value = 20
    slicer.mrmlScene.Clear(0)
    settle(panel)
    assert not viewer.isPlaying and not slicer.util.getNodesByClass("vtkMRMLVolumeNode")


def test_a_damaged_prediction_is_named_and_nothing_stale_is_shown(tmp_path):
    panel = fresh_panel(tmp_path)
    folder = video_with(tmp_path, "depth", slope)
    (folder / "depth" / "000004.png").write_bytes(b"not a picture")
    viewer = open_folder(panel, folder)
    scrub(panel, 4)
    assert "000004.png is damaged" in viewer.caption.text
    assert near(colour_at(RESULT, 40, 60), tissue(4)[60, 40], 3)
    open_folder(panel, tmp_path)
    assert "is not a predictions folder" in panel.review.status.error and viewer.widget.visible


def test_the_panel_shows_what_the_console_opens_but_leaves_other_modules_their_views(tmp_path):
    panel, logic = fresh_panel(tmp_path), Sim2RealEndoLogic()
    open_module("ColonMeshBuilder")
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    logic.openReview(video_with(tmp_path, "depth", slope))
    logic.showFrame(11)
    assert slice_view("Red").visible
    open_module("Sim2RealEndo")
    assert panel.review.viewer.slider.value == 11 and near(colour_at(FRAME, 60, 60), tissue(11)[60, 60], 3)
    logic.openReview(write_predictions(tmp_path / "masks", tmp_path / "clip.mkv", "mask", rod))
    settle(panel)
    assert panel.review.viewer.masks.widget.visible and len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == 1
    logic.closeReview()
    assert slice_view("Red").visible


def test_the_crop_is_shown_and_can_be_dragged(tmp_path):
    for index in range(4):
        write_image(tmp_path / "frames" / f"{index}.png", screen_with_lens(index))
    panel = fresh_panel(tmp_path)
    crop, settings = panel.review.crop, panel.logic.predictSettings
    panel.review.options.fields["input"].edit.currentPath = str(tmp_path / "frames")
    press(crop.showButton)
    settle(panel)
    assert near(crop.check.lens.box, (80, 20, 120, 120), 3) and settings["crop"] is None
    assert near(colour_at(CROP, 120, 60), (170, 90, 70), 12) and near(colour_at(CROP, 220, 80), (25, 25, 70), 12)
    assert near(colour_at(SEEN, 30, 30), (170, 90, 70), 12)
    beside = slicer.util.arrayFromVolume(crop.check.board[CROP])[0, :, :60]
    assert np.abs(np.diff(beside.astype(int), axis=1)).max() < 15, "the name cannot be read"

    left, top, width, height = crop.check.lens.box
    drag(CROP, (left + width - 0.5, top + height / 2), (180, 80), (159.5, 80))
    assert near(settings["crop"], (left, top, 160 - left, height), 1) and crop.label.text == "Your own box"
    assert colour_at(CROP, 180, 60)[2] > 90
    press(crop.automaticButton)
    assert settings["crop"] is None
    crop.check.setCrop((90, 30, 50, 60))
    press(crop.doneButton)
    assert settings["crop"] == [90, 30, 50, 60] and not slice_view(CROP).visible
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsROINode")

    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    panel.review.sequenceSelector.setCurrentNode(add_sequence(map(screen_with_lens, range(3))))
    assert settings["crop"] is None, "the crop was drawn on other frames"
    press(crop.showButton)
    settle(panel)
    assert len(crop.check.examples) == 3 and near(crop.check.lens.box, (80, 20, 120, 120), 3)
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    assert settings["crop"] == [90, 30, 50, 60] and crop.check is None
