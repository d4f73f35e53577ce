"""Our files in Slicer's own readers, and Slicer's files in ours."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from sim2real_endo.colon.store import load_geometry

# In a process of its own: the engine never shares one with Slicer's libraries in these tests.
ROUND_TRIP = """
import sys
import slicer

folder = sys.argv[1]
scene = slicer.vtkMRMLScene()
slicer.vtkSlicerSegmentationsModuleLogic().SetMRMLScene(scene)

def load(node, storage, name):
    scene.AddNode(node), scene.AddNode(storage)
    storage.SetFileName(f"{folder}/{name}")
    assert storage.ReadData(node), name
    return node, storage

def segments(name):
    return load(slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode(), name)

lumen, storage = segments("lumen.seg.nrrd")
both, shell = segments("shell.seg.nrrd")
assert lumen.GetSegmentation().GetNthSegment(0).GetName() == "Lumen"
assert both.GetSegmentation().CopySegmentFromSegmentation(lumen.GetSegmentation(), "Lumen")
shell.SetFileName(f"{folder}/both.seg.nrrd")
assert shell.WriteData(both)

model, _ = load(slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelStorageNode(), "surface.vtp")
curve, storage = load(slicer.vtkMRMLMarkupsCurveNode(), slicer.vtkMRMLMarkupsJsonStorageNode(), "centerline.mrk.json")
print("RESULT", *curve.GetNthControlPointPosition(0), *model.GetPolyData().GetPoint(0))
print(curve.GetCurveLengthWorld(), flush=True)
for _ in range(10):
    curve.RemoveNthControlPoint(0)
assert storage.WriteData(curve)
"""


def test_slicer_loads_our_files_and_we_load_what_it_saves(colon, run, tmp_path):
    folder = shutil.copytree(colon.folder, tmp_path / "colon")
    done = subprocess.run([sys.executable, "-c", ROUND_TRIP, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *ras, length_mm = map(float, done.stdout.partition("RESULT")[2].split()[:7])
    lps = [colon.curves[0][0], load_geometry(colon.folder).vertices_mm[0]]
    np.testing.assert_allclose(np.reshape(ras, (2, 3)) * [-1, -1, 1], lps, atol=1e-3)
    assert length_mm == pytest.approx(colon.report["length_mm"], rel=0.005)
    np.testing.assert_allclose(load_geometry(folder).centerlines[0].points_mm[0], colon.curves[0][10], atol=1e-3)
    assert run(folder / "both.seg.nrrd").dice(colon) == 1
