"""The COLON folder: its file names, and reading it back."""

from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.colon.curves import resample
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import Centerline, ColonGeometry, arc_of
from sim2real_endo.markups import read_curves
from sim2real_endo.storage import read_json

FORMAT_VERSION = 1
REPORT = "report.json"
LUMEN = "lumen.seg.nrrd"
SHELL = "shell.seg.nrrd"
SURFACE = "surface.vtp"
CENTERLINE = "centerline.mrk.json"
PREVIEW = "preview.png"


def part_of(folder: Path, name: str) -> Path:
    """The path of one of the folder's files, which must be there."""
    path = Path(folder, name)
    if not path.is_file():
        raise UserError(f"{folder} has no {name}. Give the folder that segment wrote, or run segment again.")
    return path


def read_report(folder: Path) -> dict[str, Any]:
    return read_json(part_of(folder, REPORT), FORMAT_VERSION)


def load_geometry(folder: Path) -> ColonGeometry:
    """The surface, and the centerlines as they are now: a spline through the control points, in steps of 1 mm."""
    # Slow to load, and not needed for the names or the report.
    from scipy.interpolate import CubicSpline

    from sim2real_endo.colon.mesh_files import read_mesh

    case_id = str(read_report(folder).get("case_id", "case"))
    curves = read_curves(part_of(folder, CENTERLINE))
    surface = read_mesh(part_of(folder, SURFACE))
    centerlines = []
    for controls_mm in curves:
        arc_mm = arc_of(controls_mm)
        spline = CubicSpline(arc_mm, controls_mm, bc_type="natural")
        points_mm = resample(
            spline(np.linspace(0, arc_mm[-1], int(min(arc_mm[-1], 1e4) * 4) + 2)), max(1, arc_mm[-1] / 1e4)
        )
        centerlines.append(Centerline(points_mm, surface.nearest_wall(points_mm)[0]))
    return ColonGeometry(surface.vertices_mm, surface.triangles, tuple(centerlines), case_id)
