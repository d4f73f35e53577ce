"""A reconstruction in the scene: one model for its surfaces, and one for the camera's tracks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import vtk
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.mapping.results import COLOUR_ARRAY, read_reconstruction
from Sim2RealEndoCommon.coordinates import flipped
from Sim2RealEndoCommon.meshes import ballAt, joinedMeshes, movedMesh, tubeThrough
from Sim2RealEndoCommon.nodes import addModel, removeNodes

# These names are stored in users' scenes.
RECONSTRUCTION = "Sim2RealEndo.Reconstruction"
TRACK = "Sim2RealEndo.Track"
NO_UNIT_SCALE = 100.0
"""Slicer has only millimetres. At this size, nobody takes a surface without a unit for a colon's true size."""
# A surface that has no place in a patient lies well above any, as its first camera saw it from the front.
_CAMERA_TO_RAS = np.array([[-1.0, 0, 0, 0], [0, 0, -1, 0], [0, -1, 0, 5000], [0, 0, 0, 1]])
_TRACK_COLOUR = (0.0, 0.5, 1.0)


def _trackMesh(points: np.ndarray, radius: float) -> Any:
    """With a ball at its start, which is all that a camera leaves if it does not move."""
    ball = ballAt(points[0], 3 * radius)
    return ball if np.ptp(points, axis=0).max() < radius else joinedMeshes([ball, tubeThrough(points, radius)])


@dataclass(frozen=True)
class Meshes:
    """What a reconstruction folder holds, in RAS. Pieces that do not line up lie side by side."""

    surface: Any
    track: Any
    report: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Meshes":
        from sim2real_endo.datasets.pose_files import read_rows

        report, surfaces, tracks, edge = read_reconstruction(folder), [], [], 0.0
        scale = 1.0 if report["unit"] else NO_UNIT_SCALE
        for piece in report["pieces"]:
            path = folder / Path(piece["surface"]).name
            mesh = vtk.vtkPLYReader(file_name=str(path))() if path.is_file() else None
            if not (mesh and mesh.GetNumberOfPolys()):
                raise UserError(_("{path} is missing or damaged. Reconstruct again.").format(path=path))
            positions = read_rows(folder / Path(piece["track"]).name, 16)[:, [3, 7, 11]]
            toRas = flipped(np.eye(4))
            if report["poses"] != "given":
                left, right = mesh.GetBounds()[:2]
                toRas = _CAMERA_TO_RAS @ np.diag([scale, scale, scale, 1])
                toRas[0, 3] = scale * (left - edge)
                edge += 1.1 * (right - left)
            surfaces.append(movedMesh(mesh, toRas))
            tracks.append(movedMesh(_trackMesh(positions, piece["median_distance"] / 50), toRas))
        return cls(vtk.vtkTriangleMeshPointNormals()(joinedMeshes(surfaces)), joinedMeshes(tracks), report)


@dataclass(frozen=True)
class Reconstruction:
    """`track` is None if the user has deleted it."""

    surface: Any

    @property
    def track(self) -> Any:
        return self.surface.GetNodeReference(TRACK)

    @property
    def report(self) -> dict[str, Any]:
        """What `reconstruct` wrote to reconstruction.json."""
        return json.loads(self.surface.GetAttribute(RECONSTRUCTION))

    def remove(self) -> None:
        removeNodes(self.track, self.surface)


def addReconstruction(meshes: Meshes) -> Reconstruction:
    first, last = meshes.report["pieces"][0]["frames"][0], meshes.report["pieces"][-1]["frames"][-1]
    name = (_("Frame {first}") if first == last else _("Frames {first}-{last}")).format(first=first, last=last)
    unit = "" if meshes.report["unit"] else " " + _("(no unit)")
    surface = addModel(_("{frames} surface").format(frames=name) + unit, meshes.surface)
    surface.SetAttribute(RECONSTRUCTION, json.dumps(meshes.report))
    display = surface.GetDisplayNode()
    display.SetActiveScalar(COLOUR_ARRAY, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetScalarRangeFlag(display.UseDirectMapping)
    display.SetScalarVisibility(True)
    display.SetBackfaceCulling(True)  # From outside, the near wall would hide the far one and the track.
    display.SetAmbient(0.6)  # The colours already hold the endoscope's light.
    display.SetDiffuse(0.5)
    track = addModel(_("{frames} camera").format(frames=name) + unit, meshes.track)
    track.GetDisplayNode().SetColor(_TRACK_COLOUR)
    surface.SetNodeReferenceID(TRACK, track.GetID())
    return Reconstruction(surface)
