"""Colon Mesh Builder's panel."""

from unittest import mock

import numpy as np
import qt
import slicer
from driving import open_module, pixels, press, slice_view, three_d_view, wait_until


def finish(panel):
    wait_until(lambda: not panel.status.busy)
    assert not panel.status.error, panel.status.error


def open_with(colon_scene):
    panel = open_module("ColonMeshBuilder")
    slicer.util.loadScene(colon_scene, {})
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.util.setSliceViewerLayers(background=panel.logic.node("Scan"), fit=True)
    for section in (panel.corrections, panel.exports, panel.advanced):
        section.collapsed = False
    return panel


def colour_at(tag, point_ras):
    view = slice_view(tag)
    view.mrmlSliceNode().JumpSliceByOffsetting(*point_ras)
    shown = pixels(view)
    x, y, _, _ = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.mrmlSliceNode().GetXYToRAS())) @ (*point_ras, 1)
    return shown[-1 - round(y), round(x)]


def test_one_press_shows_the_colon(phantom_scan):
    panel = open_module("ColonMeshBuilder")
    assert panel.hint.visible and not panel.findButton.enabled and not panel.nextButton.enabled
    slicer.util.loadVolume(phantom_scan, {})
    press(panel.findButton)
    assert panel.status.bar.visible and not panel.findButton.enabled
    finish(panel)
    colon = panel.logic.colon
    assert f"{colon.lengthMm / 10:.0f} cm" in panel.sizeLabel.text and " mL" in panel.sizeLabel.text
    assert panel.nextButton.enabled

    shown = pixels(three_d_view())
    wall = shown[..., 0] > shown[..., 2] + 10
    assert 0.05 < wall.mean() < 0.6 and not wall[[0, -1]].any() and not wall[:, [0, -1]].any()
    colon.centerlines[0].SetDisplayVisibility(False)
    red, _, blue = colour_at("Red", slicer.util.arrayFromMarkupsControlPoints(colon.centerlines[0])[-10])
    assert blue > red + 30, "the lumen is tinted"


def test_a_failure_is_a_sentence_in_the_panel_and_cancelling_is_not_one():
    panel = open_module("ColonMeshBuilder")
    press(panel.phantomButton)
    press(panel.status.cancelButton)
    finish(panel)
    assert panel.status.label.text == "Cancelled." and panel.logic.node("Scan") is None

    body = np.full((60, 80, 80), -1000, np.int16)
    body[:, 10:70, 10:70] = 40
    slicer.util.addVolumeFromArray(body, np.diag([3.0, 3, 3, 1]))
    press(panel.findButton)
    wait_until(lambda: not panel.status.busy)
    assert "colon" in panel.status.error and "--" not in panel.status.error and "Unexpected" not in panel.status.error
    assert panel.findButton.enabled and "scan.nrrd" not in panel.status.error


def test_a_ticked_pocket_is_kept_until_the_threshold_changes(colon_scene):
    panel = open_with(colon_scene)
    before = panel.logic.colon.report
    index, pocket = next((i, p) for i, p in enumerate(before["pockets"]) if p["kind"] == "stomach")
    table = panel.pockets.widget
    assert table.rowCount == len(before["pockets"]) and not panel.applyButton.enabled
    panel.onPocket(pocket["point_in_scan_ras"])
    assert abs(slice_view("Red").mrmlSliceNode().GetSliceOffset() - pocket["point_mm"][2]) < 0.01
    table.item(index, 0).setCheckState(qt.Qt.Checked)
    press(panel.applyButton)
    finish(panel)
    assert panel.logic.colon.report["volume_ml"] > before["volume_ml"] + 0.8 * pocket["volume_ml"]
    assert table.item(index, 0).checkState() == qt.Qt.Checked and not panel.applyButton.enabled

    panel.threshold.widget.value = -780
    press(panel.findButton)
    finish(panel)
    assert not any(p["overruled"] for p in panel.logic.colon.report["pockets"]), "its id may now be another's"


def test_the_threshold_preview_follows_the_slider(colon_scene):
    panel = open_with(colon_scene)
    colon = panel.logic.colon
    for node in (colon.segmentation, *colon.centerlines):
        node.SetDisplayVisibility(False)

    def tinted():
        shown = pixels(slice_view("Green"))
        return (shown[..., 1] > shown[..., 0] + 60).sum()

    assert tinted() == 0
    panel.threshold.widget.value = -980
    few = tinted()
    panel.threshold.widget.value = -300
    assert 0 < few < tinted()
    assert panel.previewBox.checked and not panel.automaticBox.checked
    assert panel.scanSelector.nodeCount() == 1
    panel.automaticBox.click()
    assert panel.threshold.widget.value == -800 and panel.logic.settings["threshold_hu"] is None
    panel.previewBox.click()
    assert tinted() == 0


def test_the_papers_recipe(colon_scene):
    panel = open_with(colon_scene)
    panel.options.fields["preset"].widget.currentIndex = 1
    press(panel.findButton)
    finish(panel)
    report = panel.logic.colon.report
    assert report["preset"] == "paper" and abs(report["threshold_hu"] - panel.threshold.widget.value) <= 0.5


def test_editing_the_lumen_and_rebuilding(colon_scene):
    panel = open_with(colon_scene)
    colon = panel.logic.colon
    volume, segmentation, length_mm = colon.volume, colon.segmentation, colon.lengthMm
    press(panel.editButton)
    editor = slicer.util.getModuleWidget(slicer.util.selectedModule()).editor
    assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (segmentation, volume)
    assert editor.currentSegmentID() == "Lumen"

    lumen = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Lumen", volume)
    lowest = lumen.any(axis=(1, 2)).argmax()
    lumen[: lowest + 20] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(lumen, segmentation, "Lumen", volume)
    open_module("ColonMeshBuilder")
    press(panel.rebuildButton)
    finish(panel)
    assert 20 < length_mm - panel.logic.colon.lengthMm < 150
    assert panel.logic.colon.segmentation == segmentation
    assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Lumen", volume), lumen)


def test_exporting_a_mesh(colon_scene, tmp_path):
    panel = open_with(colon_scene)
    with mock.patch.object(qt, "QFileDialog") as dialog:
        dialog.getSaveFileName.return_value = str(tmp_path / "colon.stl")
        press(panel.surfaceButton)
    finish(panel)
    triangles = panel.logic.colon.surface.GetPolyData().GetNumberOfPolys()
    assert (tmp_path / "colon.stl").stat().st_size == 84 + 50 * triangles


def test_the_panel_follows_deleted_nodes(colon_scene):
    panel = open_with(colon_scene)
    assert panel.sizeLabel.visible
    slicer.mrmlScene.RemoveNode(panel.logic.colon.segmentation)
    press(panel.rebuildButton)
    assert "Lumen segment has been deleted" in panel.status.error
    slicer.mrmlScene.RemoveNode(panel.logic.colon.surface)
    assert not panel.sizeLabel.visible and not panel.nextButton.enabled
    slicer.mrmlScene.Clear(0)
    assert panel.hint.visible and not panel.status.error


def test_each_scan_is_shown_with_its_own_colon_only(colon_scene, phantom_scan):
    panel = open_with(colon_scene)
    first, other = panel.logic.colon, slicer.util.loadVolume(phantom_scan, {"show": False})
    panel.scanSelector.setCurrentNode(other)
    assert not first.segmentation.GetDisplayVisibility() and not panel.sizeLabel.visible
    assert (
        slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode().GetBackgroundVolumeID() == other.GetID()
    )
    panel.scanSelector.setCurrentNode(first.volume)
    assert first.segmentation.GetDisplayVisibility() and panel.sizeLabel.visible


def add_two(class_name):
    return [slicer.mrmlScene.AddNewNodeByClass(class_name, name) for name in ("First", "Second")]


def test_loading_a_scene_keeps_its_choices(tmp_path):
    panel = open_module("ColonMeshBuilder")
    scans = [slicer.util.addVolumeFromArray(np.zeros((2, 2, 2), np.int16), name=name) for name in "ABC"]
    panel.scanSelector.setCurrentNode(scans[1])
    panel.endsSelector.setCurrentNode(add_two("vtkMRMLMarkupsFiducialNode")[1])
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    assert panel.logic.node("Scan").GetName() == panel.scanSelector.currentNode().GetName() == "B"
    assert panel.logic.node("Ends").GetName() == panel.endsSelector.currentNode().GetName() == "Second"


def test_no_other_points_take_the_place_of_deleted_ends():
    panel = open_module("ColonMeshBuilder")
    ends, _other = add_two("vtkMRMLMarkupsFiducialNode")
    panel.endsSelector.setCurrentNode(ends)
    slicer.mrmlScene.RemoveNode(ends)
    assert panel.logic.node("Ends") is None and panel.endsSelector.currentNode() is None


def test_a_newly_loaded_scan_is_chosen_and_hides_the_last_colon(colon_scene, phantom_scan):
    panel = open_with(colon_scene)
    first, other = panel.logic.colon, slicer.util.loadVolume(phantom_scan, {})
    assert panel.scanSelector.currentNode() == other and not first.segmentation.GetDisplayVisibility()


def test_a_clicked_pocket_is_ringed_until_the_module_is_left(colon_scene):
    panel = open_with(colon_scene)

    def yellow():
        shown = pixels(slice_view("Red"))
        return ((shown[..., 0] > 200) & (shown[..., 1] > 180) & (shown[..., 2] < 80)).sum()

    panel.onPocket(next(p for p in panel.logic.colon.report["pockets"] if p["kind"] == "stomach")["point_in_scan_ras"])
    assert yellow() > 30
    open_module("VirtualEndoscopy")
    assert yellow() == 0


def test_reload_and_test():
    open_module("ColonMeshBuilder")
    slicer.util.reloadScriptedModule("ColonMeshBuilder")
    slicer.selfTests["ColonMeshBuilder"](msec=0)
    assert " mL" in slicer.util.getModuleWidget("ColonMeshBuilder").sizeLabel.text
