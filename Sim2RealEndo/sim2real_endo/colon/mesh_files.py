"""Surfaces as STL, OBJ, PLY, VTP, VTK and glTF files."""

import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkObject, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleFilter

from sim2real_endo.colon.surface import Surface
from sim2real_endo.errors import UserError
from sim2real_endo.storage import atomic_path

# Named, not imported: each format's module takes time to load.
_READERS = {
    ".stl": "vtkIOGeometry:vtkSTLReader",
    ".obj": "vtkIOGeometry:vtkOBJReader",
    ".ply": "vtkIOPLY:vtkPLYReader",
    ".vtp": "vtkIOXML:vtkXMLPolyDataReader",
    ".vtk": "vtkIOLegacy:vtkPolyDataReader",
    ".glb": "vtkIOGeometry:vtkGLTFReader",
    ".gltf": "vtkIOGeometry:vtkGLTFReader",
}
_WRITERS = {
    ".stl": "vtkIOGeometry:vtkSTLWriter",
    ".obj": "vtkIOGeometry:vtkOBJWriter",
    ".ply": "vtkIOPLY:vtkPLYWriter",
    ".vtp": "vtkIOXML:vtkXMLPolyDataWriter",
}

_PLY_BYTES = {b"char": 1, b"int8": 1, b"short": 2, b"int16": 2, b"double": 8, b"float64": 8}
GLTF_ENDINGS = (".glb", ".gltf")
# glTF has x to the figure's left, y up and z to its front.
_GLTF_TO_LPS = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)


def _read(reader: Any, path: Path) -> bool:
    """Run a reader with VTK's own complaints kept off the terminal, and say whether it went well."""
    reader.SetFileName(str(path))
    shown = vtkObject.GetGlobalWarningDisplay()
    vtkObject.GlobalWarningDisplayOff()
    try:
        return bool(reader.GetExecutive().Update()) and not reader.GetErrorCode()
    finally:
        vtkObject.SetGlobalWarningDisplay(shown)


def _ply_is_whole(content: bytes) -> bool:
    """Whether a PLY is as long as its header says. VTK's reader crashes the process on one that is not."""
    header, _, body = content.partition(b"end_header")
    elements = re.findall(rb"element \S+ (\d+)\s+((?:(?:property|comment) .*\n)*)", header)
    if not content.startswith(b"ply") or not elements:
        return False
    if b"format ascii" in header:
        return len(body.strip().splitlines()) >= sum(int(count) for count, _ in elements)
    needed = 0
    for count, properties in elements:
        for counter, kind in re.findall(rb"property (?:list (\S+) )?(\S+)", properties):
            size = _PLY_BYTES.get(kind.lstrip(b"u"), 4)
            needed += int(count) * (_PLY_BYTES.get(counter.lstrip(b"u"), 4) + 3 * size if counter else size)
    return len(body) > needed


def _is_ras(mesh: vtkPolyData, path: Path) -> bool:
    """Slicer notes the coordinate system in a VTP's field data, and in the header of the other formats."""
    space = mesh.GetFieldData().GetAbstractArray("SPACE")
    with path.open("rb") as file:
        return space.GetValue(0) == "RAS" if space else b"SPACE=RAS" in file.read(400)


def read_mesh(path: Path) -> Surface:
    """The triangles of a file in LPS, in the file's own unit."""
    ending = path.suffix.lower()
    reader = resolve_name(f"vtkmodules.{_READERS[ending]}")()
    went_well = (ending != ".ply" or _ply_is_whole(path.read_bytes())) and _read(reader, path)
    mesh = reader.GetOutputDataObject(0)
    if went_well and ending in GLTF_ENDINGS:
        mesh = resolve_name("vtkmodules.vtkFiltersGeometry:vtkCompositeDataGeometryFilter")()(mesh)
    if not went_well or mesh.GetNumberOfPolys() + mesh.GetNumberOfStrips() == 0:
        raise UserError(f"{path} holds no surface: it is empty, damaged or cut short. Write or copy it again.")
    all_triangles = mesh.GetPolys().IsHomogeneous() == 3 and not mesh.GetNumberOfStrips()
    surface = Surface.from_vtk(mesh if all_triangles else vtkTriangleFilter()(mesh))
    if not np.isfinite(surface.vertices_mm).all() or surface.triangles.max() >= len(surface.vertices_mm):
        raise UserError(f"{path} is damaged: some of its points are missing or not numbers. Write or copy it again.")
    if ending in GLTF_ENDINGS:
        return Surface(surface.vertices_mm @ _GLTF_TO_LPS, surface.triangles)
    if _is_ras(mesh, path):
        return Surface(surface.vertices_mm * np.array([-1, -1, 1], np.float32), surface.triangles)
    return surface


def write_mesh(surface: Surface, path: Path) -> None:
    """Write in the format that the ending names, in LPS, and say so where Slicer looks for it."""
    ending = path.suffix.lower()
    if ending not in _WRITERS:
        raise UserError(f"{path.name} does not name a mesh format. End it in {', '.join(_WRITERS)}.")
    writer, mesh = resolve_name(f"vtkmodules.{_WRITERS[ending]}")(), surface.to_vtk()
    if ending == ".vtp":
        space = vtkStringArray(name="SPACE")
        space.InsertNextValue("LPS")
        mesh.GetFieldData().AddArray(space)
        writer.SetCompressorTypeToLZ4()
        writer.EncodeAppendedDataOff()
    elif ending == ".stl":
        writer.SetFileTypeToBinary()
        writer.SetHeader("Sim2RealEndo output. SPACE=LPS")
    elif ending == ".ply":
        writer.AddComment("SPACE=LPS")
        writer.SetArrayName("RGB")
    writer.SetInputData(mesh)
    writer.AddObserver("ErrorEvent", lambda *_: None)
    with atomic_path(path) as partial:
        writer.SetFileName(str(partial))
        writer.Update()  # Unlike Write, it releases Python's lock, so Slicer's window stays alive.
        if writer.GetErrorCode():
            raise UserError(f"{path} could not be written. Check that its folder exists and the disk has room.")
