"""Virtual Endoscopy's panel and views."""

import time

import numpy as np
import slicer
from driving import choose_none, open_module, pixels, press, slice_view, three_d_view, wait_until

from ColonMeshBuilder import ColonMeshBuilderLogic
from Sim2RealEndoCommon.colons import Colon
from VirtualEndoscopyLib.layout import COLOUR_VIEW, DEPTH_VIEW, UNROLLED_VIEW


def fly(colon_scene):
    """Arrive as a user does, by Colon Mesh Builder's last button, and pause."""
    builder = open_module("ColonMeshBuilder")
    slicer.util.loadScene(colon_scene, {})
    press(builder.nextButton)
    assert slicer.util.selectedModule() == "VirtualEndoscopy"
    panel = slicer.util.getModuleWidget("VirtualEndoscopy")
    wait_until(lambda: not panel.status.busy)
    assert not panel.status.error, panel.status.error
    assert panel.logic.playing
    wait_until(lambda: panel.logic.live.framesShown > 3)
    press(panel.player.playButton)
    assert not panel.logic.playing
    return panel, panel.logic.live


def settle(panel):
    """Wait until the tip has been still for a moment, and the pictures have caught up with it."""
    live = panel.logic.live
    while True:
        pose, until = live.pose, time.monotonic() + 0.15
        wait_until(lambda until=until: time.monotonic() > until)
        if live.pose is pose and np.allclose(live.nodes.tipRas, pose[:3, 3] * (-1, -1, 1)) and not panel.player._moves:
            return live.pose


def sampled(tag, fractions):
    """The view's colours at fractions across and down the square picture that it shows."""
    shown = pixels(slice_view(tag))
    side = min(shown.shape[:2])
    rows, columns = ((size - side) // 2 + (fractions * side).astype(int) for size in shown.shape[:2])
    return shown[np.ix_(rows, columns)]


def is_yellow(shown):
    return (shown[..., 0] > 170) & (shown[..., 1] > 150) & (shown[..., 2] < 0.5 * shown[..., 1])


def send(event, key=None, position=None):
    interactor = slice_view(COLOUR_VIEW).interactor()
    if key:
        interactor.SetKeySym(key)
    if position:
        interactor.SetEventPosition(*position)
    interactor.InvokeEvent(event)


def test_a_colon_that_is_found_meanwhile_is_chosen(colon_scene):
    panel = open_module("VirtualEndoscopy")
    slicer.util.loadScene(colon_scene, {})
    colon = ColonMeshBuilderLogic().findColon()
    slicer.app.processEvents()
    assert panel.colonSelector.currentNode() == colon.surface and panel.startButton.enabled


def test_the_views_show_the_picture_its_depth_and_the_tip(colon_scene):
    from sim2real_endo.datasets.pictures import colour_depth

    panel, live = fly(colon_scene)
    panel.player.positionSlider.value = 60
    settle(panel)
    assert live.position == 600
    fractions = np.linspace(0.05, 0.7, 14)
    at = np.ix_(*[(fractions * 256).astype(int)] * 2)
    colour, depth = (slicer.util.arrayFromVolume(node)[0] for node in (live.nodes.colour, live.nodes.depth))
    assert colour.std() > 15 and np.median(np.abs(sampled(COLOUR_VIEW, fractions) - colour[at])) <= 3
    assert np.median(np.abs(sampled(DEPTH_VIEW, fractions) - colour_depth(depth, (0, 80))[at])) <= 4

    with_legend = pixels(slice_view(DEPTH_VIEW))
    slicer.modules.colors.logic().GetColorLegendDisplayNode(live.nodes.depth).SetVisibility(False)
    assert (pixels(slice_view(DEPTH_VIEW)) != with_legend).any(axis=-1).sum() > 1000

    assert abs(slice_view("Red").mrmlSliceNode().GetSliceOffset() - live.pose[2, 3]) < 0.01
    for view in (three_d_view(), slice_view("Red")):
        live.nodes.tip.SetDisplayVisibility(True)
        with_tip = is_yellow(pixels(view)).sum()
        live.nodes.tip.SetDisplayVisibility(False)
        assert with_tip > is_yellow(pixels(view)).sum() + 10


def test_play_reverse_steer_record_and_replay(colon_scene):
    panel, live = fly(colon_scene)
    player = panel.player
    player.positionSlider.value, player.speedSlider.value = 1, 150
    settle(panel)
    press(player.reverseButton)
    wait_until(lambda: not panel.logic.playing)
    assert live.position == live.track.span[0] and player.playButton.text == "Play"

    player.positionSlider.value = 50
    start, offset = settle(panel), slice_view(COLOUR_VIEW).mrmlSliceNode().GetSliceOffset()
    press(player.recordButton)
    send("MouseWheelForwardEvent")
    assert np.allclose((np.linalg.inv(start) @ settle(panel))[:3, 3], (0, 0, 2), atol=1e-6)
    for key, row, column, sign in (("s", 2, 3, -1), ("D", 0, 3, 1), ("Left", 0, 2, -1), ("Up", 1, 2, -1)):
        before = live.pose
        send("KeyPressEvent", key)
        send("KeyReleaseEvent", key)
        assert sign * (np.linalg.inv(before) @ settle(panel))[row, column] > 0.01
    before = live.pose
    for event, position in (("LeftButtonPress", (99, 99)), ("MouseMove", (150, 99)), ("LeftButtonRelease", (150, 99))):
        send(f"{event}Event", position=position)
    end = settle(panel)
    assert (np.linalg.inv(before) @ end)[0, 2] > 0.1
    assert slice_view(COLOUR_VIEW).mrmlSliceNode().GetSliceOffset() == offset, "Slicer's own bindings stay out of it"

    press(player.recordButton)
    send("KeyPressEvent", "space")
    assert panel.logic.playing
    press(player.replayButton)
    wait_until(lambda: not panel.status.busy and not panel.logic.playing)
    assert np.allclose(live.pose, end, atol=1e-4) and player.positionLabel.text == "Time:"
    assert panel.pathSelector.currentNode().GetName() == "Recorded flight"
    assert panel.estimateLabel.text.startswith("A flight of 7 frames")


def test_controls_change_the_live_picture_and_a_bad_one_is_named(colon_scene, tmp_path):
    panel, live = fly(colon_scene)
    panel.player.positionSlider.value = 40
    pose, fields = settle(panel), panel.options.fields

    def changed():
        wait_until(lambda: panel.logic.isUpToDate() and not panel.status.busy)
        return [slicer.util.arrayFromVolume(node)[0].copy() for node in (live.nodes.colour, live.nodes.depth)]

    colour, depth = changed()
    fields["exposure"].widget.value = -2
    darker, same_depth = changed()
    assert darker.mean() < 0.8 * colour.mean() and np.array_equal(depth, same_depth) and live.pose is pose
    fields["scene"].widget.currentIndex = 1
    assert (changed()[1] < depth - 1).mean() > 0.005, "an instrument is in front of the wall"
    for border, corner_is_lit in (("None", True), ("Round", False)):
        fields["border"].widget.currentText = border
        changed()
        assert [sampled(tag, np.array([0.02])).any() for tag in (COLOUR_VIEW, DEPTH_VIEW)] == [corner_is_lit] * 2

    fields["calibration"].edit.currentPath = str(tmp_path / "absent.json")
    wait_until(lambda: panel.status.error)
    assert "absent.json" in panel.status.error
    fields["calibration"].edit.currentPath = ""
    wait_until(lambda: not panel.status.error)

    curve, whole_mm = Colon(panel.logic.node("Colon")).centerlines[0], live.track.span[1]
    slicer.util.updateMarkupsControlPointsFromArray(curve, slicer.util.arrayFromMarkupsControlPoints(curve)[:-20])
    curve.InvokeEvent(curve.PointEndInteractionEvent)
    wait_until(lambda: live.track.span[1] < whole_mm - 50, 60)

    slicer.mrmlScene.RemoveNode(panel.logic.node("Colon"))
    assert panel.logic.live is None and panel.hint.visible and not panel.player.widget.visible


def test_exporting_shows_its_size_and_progress(colon_scene, tmp_path):
    slicer.util.loadScene(colon_scene, {})
    panel = open_module("VirtualEndoscopy")
    assert not panel.nextButton.enabled
    panel.options.fields["frames"].widget.text = "30"
    panel.options.fields["out"].edit.currentPath = str(tmp_path / "frames")
    wait_until(lambda: " MB" in panel.estimateLabel.text)
    assert panel.estimateLabel.text.startswith("30 scattered frames")
    press(panel.exportButton)
    assert panel.exportStatus.cancelButton.visible and not panel.exportButton.enabled
    wait_until(lambda: not panel.exportStatus.busy)
    assert "30 frames" in panel.exportStatus.label.text and panel.nextButton.enabled
    assert len(list((tmp_path / "frames" / "depth").iterdir())) == 30
    panel.pathSelector.setCurrentNode(Colon(panel.logic.node("Colon")).centerlines[0])
    assert panel.estimateLabel.text.startswith("A flight of 30 frames")
    choose_none(panel.pathSelector)

    press(panel.exportButton)
    wait_until(lambda: not panel.exportStatus.busy)
    assert "already holds" in panel.exportStatus.error and '"Output folder"' in panel.exportStatus.error


def test_coverage_is_painted_listed_and_saved(colon_scene, tmp_path):
    slicer.util.loadScene(colon_scene, {})
    panel = open_module("VirtualEndoscopy")
    missed = panel.missed
    missed.widget.collapsed = False
    panel.logic.settings.update(frames=60, size=64)
    press(missed.measureButton)
    wait_until(lambda: not missed.status.busy)
    assert slicer.util.saveScene(str(tmp_path / "coverage.mrb"), {}), missed.status.error
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(tmp_path / "coverage.mrb", {})
    open_module("ColonMeshBuilder")
    open_module("VirtualEndoscopy")
    report = panel.logic.coverage.report
    assert f"{report['seen_percent']:.1f} %" in missed.summary.text and "not a patient's" in missed.summary.text
    assert missed.table.rowCount == len(report["patches"]) > 3
    for view in (three_d_view(), slice_view(UNROLLED_VIEW)):
        shown = pixels(view)
        assert ((shown[..., 2] > 120) & (shown[..., 0] < 50)).mean() > 0.005
        assert (shown[..., 0] > shown[..., 2] + 20).mean() > 0.02

    missed.onPatch(2)
    wait_until(lambda: not missed.status.busy)
    live = panel.logic.live
    ahead = live.pose[:3, 3] + live.pose[:3, 2] * slicer.util.arrayFromVolume(live.nodes.depth)[0, 31:33, 31:33].mean()
    assert np.linalg.norm(ahead - report["patches"][2]["point_mm"]) < 1.5
    assert pixels(slice_view(COLOUR_VIEW)).mean() > 20
    missed.showBox.click()
    assert panel.logic.node("Colon").GetDisplayVisibility() and slice_view(DEPTH_VIEW).visible

    wall = panel.logic.coverage.wall
    open_module("ColonMeshBuilder").logic.findColon()
    assert not wall.GetScene() and slice_view("Yellow").visible
