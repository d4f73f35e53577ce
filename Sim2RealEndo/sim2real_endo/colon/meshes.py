"""Mesh export from a finished COLON folder."""

from pathlib import Path
from typing import Literal

from sim2real_endo.colon import store
from sim2real_endo.colon.lumen import HALF, field_of_mask
from sim2real_endo.colon.mesh_files import read_mesh, write_mesh
from sim2real_endo.colon.scans import read_mask
from sim2real_endo.colon.surface import Surface, contour
from sim2real_endo.colon.volume import Volume


def surface_of_mask(mask: Volume) -> Surface:
    return contour(field_of_mask(mask), HALF, smooth=True)


def export_mesh(colon_folder: Path, target_path: Path, part: Literal["surface", "shell"] = "surface") -> None:
    """Write the lumen's surface or the shell as STL, OBJ, PLY or VTP, by the ending of `target_path`."""
    if part == "shell":
        surface = surface_of_mask(read_mask(store.part_of(colon_folder, store.SHELL)))
    else:
        surface = read_mesh(store.part_of(colon_folder, store.SURFACE))
    write_mesh(surface, Path(target_path))
