"""Virtual Endoscopy's logic, with no main window."""

import contextlib
import json
from pathlib import Path

import numpy as np
import slicer
import vtk
from driving import raises, wait_until
from headless_colon import add_transform, load_colon_scene, scratch_folders

from sim2real_endo.errors import Stopped, UserError
from VirtualEndoscopy import VirtualEndoscopyLogic

RAS = np.array([-1, -1, 1])


def endoscope(colon_scene, **settings):
    _builder, colon = load_colon_scene(colon_scene)
    logic = VirtualEndoscopyLogic()
    logic.chooseColon(colon.surface)
    logic.settings.update(size=64, **settings)
    return logic, colon


def distance_to_wall(surface):
    """By VTK, not by our ray caster: negative inside the lumen, for a point in the scene's RAS."""
    field = vtk.vtkImplicitPolyDataDistance()
    field.SetInput(surface.GetPolyData())

    def distance(point):
        local = [0.0, 0.0, 0.0]
        surface.TransformPointFromWorld(list(point), local)
        return field.EvaluateFunction(local)

    return distance


def exported(folder, channel, index):
    from sim2real_endo.datasets.sources import open_frames

    with open_frames(folder) as frames:
        return getattr(frames.read(index), channel)


def test_a_recording_is_saved_replayed_and_exported_as_it_was_seen(colon_scene, tmp_path):
    logic, _colon = endoscope(colon_scene, motion_blur=0, seed=4, border="round")
    live = logic.start()
    logic.goTo(300)
    logic.startRecording()
    for _ in range(3):
        logic.steer(forwardMm=2, rightDegrees=5, rollDegrees=10)
    seen_depth, last_pose = slicer.util.arrayFromVolume(live.nodes.depth)[0].copy(), live.pose
    name = logic.stopRecording().GetName()
    assert slicer.util.saveScene(str(tmp_path / "flight.mrb"), {})
    slicer.mrmlScene.Clear(0)
    wait_until(lambda: live.renderer.process.poll() is not None, 30)
    assert logic.live is None

    slicer.util.loadScene(tmp_path / "flight.mrb", {})
    assert len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == 1, "the live pictures are not saved"
    logic.replay(slicer.util.getNode(name), wait=True)
    assert np.allclose(logic.live.pose, last_pose, atol=1e-4)
    result = logic.exportDataset(out=tmp_path / "frames")
    assert result["frames"] == 4 and logic.dataset == tmp_path / "frames"
    assert np.percentile(np.abs(exported(logic.dataset, "depth", 3) - seen_depth), 99) < 0.011
    live_colour = slicer.util.arrayFromVolume(logic.live.nodes.colour)[0].astype(int)
    assert np.abs(exported(logic.dataset, "rgb", 3) - live_colour).max() <= 1


def test_steering_goes_the_way_it_says_and_never_through_the_wall(colon_scene):
    logic, colon = endoscope(colon_scene)
    moved = add_transform([[0, -1, 0, 50], [1, 0, 0, -20], [0, 0, -1, 400], [0, 0, 0, 1]])  # A mirror, too.
    for node in (colon.surface, *colon.centerlines):
        node.SetAndObserveTransformNodeID(moved.GetID())
    live, distance = logic.start(), distance_to_wall(colon.surface)
    logic.goTo(500)
    depth = slicer.util.arrayFromVolume(live.nodes.depth)[0, 31:33, 31:33].mean()
    assert abs(distance((live.pose[:3, 3] + depth * live.pose[:3, 2]) * RAS)) < 0.5

    for motion, column, expected in (
        ({"rightDegrees": 90}, 2, (1, 0, 0)),
        ({"upDegrees": 90}, 2, (0, -1, 0)),
        ({"rollDegrees": 90}, 0, (0, 1, 0)),
        ({"upMm": 1, "rightMm": 2}, 3, (2, -1, 0)),
    ):
        before = live.pose
        logic.steer(**motion)
        assert np.allclose((np.linalg.inv(before) @ live.pose)[:3, column], expected, atol=1e-6)

    random, nearest = np.random.default_rng(0), -np.inf
    for _ in range(25):
        logic.steer(forwardMm=random.uniform(5, 300), rightDegrees=random.uniform(-90, 90))
        nearest = max(nearest, distance(live.nodes.tipRas))
    assert -3 < nearest < 0


def test_an_edited_centerline_or_a_drawn_curve_is_followed(colon_scene):
    logic, colon = endoscope(colon_scene, wobble=0)
    live, curve = logic.start(), colon.centerlines[0]
    whole_mm, points = live.track.span[1], slicer.util.arrayFromMarkupsControlPoints(curve)
    slicer.util.updateMarkupsControlPointsFromArray(curve, points[:100])
    assert not logic.isUpToDate()
    assert abs(logic.start().track.span[1] - curve.GetCurveLengthWorld()) < 5 < whole_mm - curve.GetCurveLengthWorld()

    drawn = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode")
    slicer.util.updateMarkupsControlPointsFromArray(drawn, points[60:40:-2])
    logic.chooseColon(colon.surface, drawn)
    logic.start()
    logic.goTo(0)
    assert np.allclose(logic.live.nodes.tipRas, points[60], atol=0.01)
    drawn.SetNthControlPointPosition(3, 500, 500, 500)
    with raises(UserError, f'"{drawn.GetName()}" leaves the lumen'):
        logic.start()
    logic.goTo(1000)
    assert np.allclose(logic.live.nodes.tipRas, points[42], atol=0.01), "the view that worked goes on working"


def test_an_export_outlives_its_scene_and_resumes_after_cancelling(colon_scene):
    logic, _colon = endoscope(colon_scene, frames=400, scene="colon-tools")
    folder = logic.outputFolder()
    task = logic.exportDataset(wait=False)
    wait_until(lambda: (folder / "rgb" / "000009.png").exists() or not task.active)
    task.cancel()
    with raises(Stopped, ""):
        task.wait()
    first = (folder / "rgb" / "000000.png").stat().st_mtime_ns
    assert logic.dataset is None and logic.outputFolder() == folder and logic.outputFolder(seed=1) != folder

    estimate = logic.estimateBytes()
    task = logic.exportDataset(wait=False)
    slicer.mrmlScene.Clear(0)
    assert task.wait()["frames"] == len(list((folder / "mask").glob("*.png"))) == 400
    assert json.loads((folder / "manifest.json").read_text())["complete"]
    assert (folder / "rgb" / "000000.png").stat().st_mtime_ns == first
    assert 0.3 < sum(path.stat().st_size for path in folder.rglob("*.png")) / estimate < 1
    assert not scratch_folders()


def test_a_renderer_that_dies_is_reported_and_can_be_restarted(colon_scene):
    with raises(UserError, "no colon to fly through"):
        VirtualEndoscopyLogic().start()
    logic, colon = endoscope(colon_scene)
    logic.start().renderer._connection.send(None)  # Nothing that it understands, so it ends.
    with raises(UserError, "renderer has ended"):
        logic.goTo(1)
    assert logic.live is None

    slicer.mrmlScene.RemoveNode(colon.surface)
    logic.settings.update(scene="laparoscopy")
    assert slicer.util.arrayFromVolume(logic.start().nodes.depth)[0, 32, 32] > 0


def test_the_console_session_in_the_docs_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "slicer.md").read_text("utf-8")
    names = {"slicer": slicer}
    with contextlib.chdir(tmp_path):
        exec(page.split("```python")[1].split("```")[0], names)
    assert names["depth_mm"].shape == (128, 128) and len(list((tmp_path / "frames" / "rgb").iterdir())) == 20
