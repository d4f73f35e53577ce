"""A pinhole dataset's first frame as a coloured PLY grid, without the triangles that span a step in depth.

python numpy_surface.py DATASET OUT
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

dataset, out = map(Path, sys.argv[1:])
manifest = json.loads((dataset / "manifest.json").read_text())
camera = manifest["camera"]
z = cv2.imread(str(dataset / "depth/000000.png"), cv2.IMREAD_UNCHANGED) * manifest["depth_unit_mm"]
row, column = np.indices(z.shape)
vertices = np.empty(z.shape, [("place", "<f4", 3), ("colour", "u1", 3)])
vertices["place"] = np.dstack([(column - camera["cx"]) / camera["fx"] * z, (row - camera["cy"]) / camera["fy"] * z, z])
vertices["colour"] = cv2.imread(str(dataset / "rgb/000000.png"))[..., ::-1]
width = z.shape[1]
corners = (row * width + column)[:-1, :-1].reshape(-1, 1, 1)
triangles = (corners + np.array([[0, width, 1], [1, width, width + 1]])).reshape(-1, 3)
depths = z.ravel()[triangles]
triangles = triangles[depths.max(axis=1) < 1.1 * depths.min(axis=1)]
faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
faces["count"], faces["corners"] = 3, triangles
header = [
    "ply\nformat binary_little_endian 1.0",
    f"element vertex {z.size}",
    *(f"property float {name}" for name in "xyz"),
    *(f"property uchar {name}" for name in ("red", "green", "blue")),
    f"element face {len(faces)}",
    "property list uchar int vertex_indices\nend_header\n",
]
(out / "surface.ply").write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())
