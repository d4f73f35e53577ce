"""VTK's offscreen renderer, to colour and depth PNGs. It has no texture, bounced light, blur, noise or lens model.

python vtk_render.py COLON POSES_TXT SIZE OUT
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray, vtkUnsignedCharArray
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkRenderer, vtkRenderWindow

NEAR_MM, FAR_MM = 0.1, 650

colon, poses, size, out = Path(sys.argv[1]), np.loadtxt(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
reader = vtkXMLPolyDataReader(file_name=str(colon / "surface.vtp"))
normals = vtkPolyDataNormals(input_connection=reader.output_port, splitting=False, consistency=False)
renderer = vtkRenderer()
renderer.AddActor(vtkActor(mapper=vtkPolyDataMapper(input_connection=normals.output_port)))
window = vtkRenderWindow(off_screen_rendering=True, size=(size, size), multi_samples=0)
window.AddRenderer(renderer)
camera, colour, depth = renderer.active_camera, vtkUnsignedCharArray(), vtkFloatArray()
for index, pose in enumerate(poses.reshape(-1, 4, 4)):
    camera.position, camera.focal_point, camera.view_up = pose[:3, 3], pose[:3, 3] + pose[:3, 2], -pose[:3, 1]
    camera.view_angle, camera.clipping_range = 120, (NEAR_MM, FAR_MM)
    window.Render()
    window.GetPixelData(0, 0, size - 1, size - 1, 0, colour, 0)
    window.GetZbufferData(0, 0, size - 1, size - 1, depth)
    z_mm = NEAR_MM * FAR_MM / (FAR_MM - vtk_to_numpy(depth) * (FAR_MM - NEAR_MM))
    cv2.imwrite(str(out / f"{index}.png"), vtk_to_numpy(colour).reshape(size, size, 3)[::-1])
    cv2.imwrite(str(out / f"{index}-depth.png"), (z_mm * 100).astype(np.uint16).reshape(size, size)[::-1])
