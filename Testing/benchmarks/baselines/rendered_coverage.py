"""Mark the triangle under each pixel of a pinhole dataset's frames, with Embree. It finds no patches and draws no map.

python rendered_coverage.py COLON DATASET OUT
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

REACH_MM = 100

colon, dataset, out = map(Path, sys.argv[1:])
mesh = vtkXMLPolyDataReader(file_name=str(colon / "surface.vtp"))()
vertices = vtk_to_numpy(mesh.GetPoints().GetData())
triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)
camera = json.loads((dataset / "manifest.json").read_text())["camera"]
row, column = np.nonzero(cv2.imread(str(dataset / "lens.png"), cv2.IMREAD_GRAYSCALE))
rays = np.float32([(column - camera["cx"]) / camera["fx"], (row - camera["cy"]) / camera["fy"], np.ones_like(row)]).T
rays = np.ascontiguousarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))
scene, seen = EmbreeScene(), np.zeros(len(triangles) + 1, np.uint8)
TriangleMesh(scene, vertices.astype(np.float32), triangles.astype(np.int32))
scene.run(rays[:1], rays[:1])


def mark(pose):
    turned = cv2.transform(rays[None], pose[:3, :3])[0]
    seen[scene.run(np.broadcast_to(pose[:3, 3], rays.shape), turned, dists=REACH_MM)] = 1


with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(mark, np.loadtxt(dataset / "poses.txt", np.float32).reshape(-1, 4, 4)))
first, second, third = vertices[triangles.T]
print(f"{np.average(seen[:-1], weights=np.linalg.norm(np.cross(second - first, third - first), axis=1)):.1%} seen")
mesh.GetCellData().SetScalars(numpy_to_vtk(seen[:-1]))
writer = vtkXMLPolyDataWriter(file_name=str(out / "wall.vtp"), input_data=mesh, encode_appended_data=False)
writer.SetCompressorTypeToNone()
writer.Write()
