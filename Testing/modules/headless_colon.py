"""Colon Mesh Builder's logic, with no main window."""

import json
from pathlib import Path

import numpy as np
import slicer
import vtk
from driving import raises, wait_until
from scipy.ndimage import map_coordinates
from vtk.util.numpy_support import vtk_to_numpy

from ColonMeshBuilder import ColonMeshBuilderLogic
from sim2real_endo.errors import Stopped, UserError
from Sim2RealEndoCommon.images import volumeVoxels


def find_colon(scan):
    logic = ColonMeshBuilderLogic()
    return logic, logic.findColon(slicer.util.loadVolume(scan, {}))


def save_colon_scene(scan, path):
    find_colon(scan)
    assert slicer.util.saveScene(str(path), {})


def load_colon_scene(path):
    slicer.util.loadScene(path, {})
    logic = ColonMeshBuilderLogic()
    return logic, logic.colon


def scratch_folders():
    return list(Path(slicer.app.temporaryPath).glob("Sim2RealEndo-*"))


def values_at(volume, node, points):
    """The scan's values at points of another node, through Slicer's own transforms."""
    between, ras_to_ijk = vtk.vtkGeneralTransform(), vtk.vtkMatrix4x4()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        node.GetParentTransformNode(), volume.GetParentTransformNode(), between
    )
    volume.GetRASToIJKMatrix(ras_to_ijk)
    indices = np.array([ras_to_ijk.MultiplyPoint((*between.TransformPoint(point), 1))[:3] for point in points])

    return map_coordinates(slicer.util.arrayFromVolume(volume).astype(float), indices.T[::-1], order=1)


def assert_lines_up(colon):
    volume, (curve,) = colon.volume, colon.centerlines
    assert np.median(values_at(volume, curve, slicer.util.arrayFromMarkupsControlPoints(curve))) < -900
    wall = values_at(volume, colon.surface, slicer.util.arrayFromModelPoints(colon.surface)[::50].tolist())
    assert abs(np.median(wall) + 500) < 100, "the surface lies halfway between gas and tissue"
    lumen = slicer.util.arrayFromSegmentBinaryLabelmap(colon.segmentation, "Lumen", volume) > 0
    assert np.percentile(slicer.util.arrayFromVolume(volume)[lumen], 70) < -800
    mesh = colon.surface.GetPolyData()
    corners = vtk_to_numpy(mesh.GetPoints().GetData())[vtk_to_numpy(mesh.GetPolys().GetConnectivityArray())]
    assert np.linalg.det(corners.reshape(-1, 3, 3).astype(float)).sum() > 0, "normals point out"


def add_transform(matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, np.array(matrix, float))
    return node


def test_the_result_survives_saving_and_matches_the_phantom(colon_scene, phantom_scan):
    assert slicer.app.layoutManager() is None
    _logic, colon = load_colon_scene(colon_scene)
    assert_lines_up(colon)
    truth = slicer.util.loadMarkups(phantom_scan.parent / "truth" / "centerline.mrk.json")
    assert abs(colon.lengthMm / truth.GetCurveLengthWorld() - 1) < 0.05
    rectum = slicer.util.arrayFromMarkupsControlPoints(colon.centerlines[0])[0]
    assert np.linalg.norm(rectum - slicer.util.arrayFromMarkupsControlPoints(truth)[0]) < 25
    assert list(colon.segmentation.GetSegmentation().GetSegmentIDs()) == ["Lumen", "Shell"]
    assert not scratch_folders(), "no copy of the scan is left"


def test_a_scan_that_a_transform_puts_upright_lines_up(phantom_scan, colon_scene):
    _logic, plain = load_colon_scene(colon_scene)
    volume = slicer.util.loadVolume(phantom_scan, {})
    mirror_and_turn = np.array([[0, 0, 1, 40], [0, 1, 0, -70], [1, 0, 0, 300], [0, 0, 0, 1.0]])
    volume.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(mirror_and_turn))
    volume.SetAndObserveTransformNodeID(add_transform(np.linalg.inv(mirror_and_turn)).GetID())
    colon = ColonMeshBuilderLogic().findColon(volume)
    assert colon != plain and plain.surface.GetScene(), "each scan keeps its own result"
    assert_lines_up(colon)
    ends = [slicer.util.arrayFromMarkupsControlPoints(c.centerlines[0], world=True)[[0, -1]] for c in (colon, plain)]
    assert np.abs(ends[0] - ends[1]).max() < 0.1


def test_a_warped_scan_lines_up(phantom_scan):
    corners, moved = vtk.vtkPoints(), vtk.vtkPoints()
    for index, corner in enumerate(np.ndindex(2, 2, 2)):
        corners.InsertNextPoint(np.array(corner) * 600 - 300)
        moved.InsertNextPoint(np.array(corner) * 600 - 300 + 60 * (index == 0))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(corners)
    spline.SetTargetLandmarks(moved)
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(spline)
    volume = slicer.util.loadVolume(phantom_scan, {})
    volume.SetAndObserveTransformNodeID(warp.GetID())
    colon = ColonMeshBuilderLogic().findColon(volume)
    assert_lines_up(colon)
    first = spline.TransformPoint(colon.surface.GetPolyData().GetPoint(0))
    assert np.allclose(colon.snapshot().mesh.GetPoint(0), first, atol=1e-3)


def test_a_label_map_is_taken_as_the_lumen(colon_scene):
    logic, colon = load_colon_scene(colon_scene)
    labels = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    labels.CopyOrientation(colon.volume)
    lumen = slicer.util.arrayFromSegmentBinaryLabelmap(colon.segmentation, "Lumen", colon.volume)
    slicer.util.updateVolumeFromArray(labels, lumen)
    for build in (logic.findColon, logic.rebuildFromSegment):
        assert abs(build(labels).report["volume_ml"] / colon.report["volume_ml"] - 1) < 0.03


def test_finding_again_keeps_what_was_edited_and_nothing_else(colon_scene):
    logic, colon = load_colon_scene(colon_scene)
    colon = logic.findColon()
    counts = [len(slicer.util.getNodesByClass(f"vtkMRML{kind}Node")) for kind in ("MarkupsCurve", "Segmentation")]
    assert counts == [1, 1]
    curve, segmentation, surface = colon.centerlines[0], colon.segmentation, colon.surface
    curve.RemoveNthControlPoint(5)
    slicer.util.arrayFromSegmentInternalBinaryLabelmap(segmentation, "Lumen")[0, 0, 0] ^= 1
    logic.findColon()
    assert not surface.GetScene()
    for edited in (curve, segmentation):
        assert edited.GetScene() and "edited earlier" in edited.GetName() and not edited.GetDisplayVisibility()


def test_given_ends_bound_the_centerline(colon_scene):
    logic, colon = load_colon_scene(colon_scene)
    wanted = slicer.util.arrayFromMarkupsControlPoints(colon.centerlines[0])[[30, 90]]
    ends = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    slicer.util.updateMarkupsControlPointsFromArray(ends, wanted)
    logic.setNode("Ends", ends)
    found = slicer.util.arrayFromMarkupsControlPoints(logic.findColon().centerlines[0])[[0, -1]]
    assert np.linalg.norm(found - wanted, axis=1).max() < 10


def test_exported_meshes_load_where_the_colon_is(colon_scene, tmp_path):
    logic, colon = load_colon_scene(colon_scene)
    bounds = np.array(colon.surface.GetPolyData().GetBounds())
    for name, part, margin_mm in (("é 1.stl", "surface", 0), ("2.ply", "surface", 0), ("3.obj", "shell", 6)):
        loaded = slicer.util.loadModel(logic.exportMesh(tmp_path / name, part)).GetPolyData().GetBounds()
        assert np.abs((loaded - bounds) * np.tile((-1, 1), 3) - margin_mm).max() < (3 if margin_mm else 0.01)
    with raises(UserError, "already exists"):
        logic.exportMesh(tmp_path / "2.ply", "shell")


def test_deleting_the_scan_or_closing_the_scene_during_a_job_does_no_harm(phantom_scan):
    logic, volume = ColonMeshBuilderLogic(), slicer.util.loadVolume(phantom_scan, {})
    task = logic.findColon(volume, wait=False)
    slicer.mrmlScene.RemoveNode(volume)
    with raises(UserError, "The scan was removed"):
        task.wait()

    task = logic.findColon(slicer.util.loadVolume(phantom_scan, {}), wait=False)
    wait_until(lambda: task.stage.name == "Starting")
    slicer.mrmlScene.Clear(0)
    with raises(Stopped, ""):
        task.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert not scratch_folders()


def test_bad_input_is_named():
    logic = ColonMeshBuilderLogic()
    with raises(UserError, "There is no scan"):
        logic.findColon()
    with raises(UserError, "is a colour image"):
        logic.findColon(
            slicer.util.addVolumeFromArray(np.zeros((1, 9, 9, 3), np.uint8), nodeClassName="vtkMRMLVectorVolumeNode")
        )
    with raises(UserError, "Did you mean 'threshold_hu'"):
        logic.findColon(slicer.util.addVolumeFromArray(np.zeros((9, 9, 9), np.int16)), threshold=-700)
    with raises(UserError, "Find the colon first"):
        logic.exportMesh("colon.stl")


def test_nothing_of_a_scans_header_reaches_the_worker(tmp_path):
    volume = slicer.util.addVolumeFromArray(np.arange(24, dtype=np.float32).reshape(2, 3, 4), name="Doe^Jane")
    volume.SetAttribute("DICOM.PatientName", json.dumps("Doe^Jane"))
    volumeVoxels(volume).write(tmp_path / "scan.nrrd")
    assert b"Doe" not in (tmp_path / "scan.nrrd").read_bytes()
    assert slicer.util.arrayFromVolume(slicer.util.loadVolume(tmp_path / "scan.nrrd", {}))[1, 2, 3] == 23
