"""A colon in the scene. Its surface node refers to the rest, so it survives saving and needs no folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sim2real_endo.colon import store
from sim2real_endo.errors import UserError
from sim2real_endo.storage import write_json
from Sim2RealEndoCommon.coordinates import flipped, flippedPoints, nodeToWorld
from Sim2RealEndoCommon.meshes import movedMesh, transformedMesh

# These names are stored in users' scenes.
REPORT = "Sim2RealEndo.Report"
VOLUME = "Sim2RealEndo.Volume"
SEGMENTATION = "Sim2RealEndo.Segmentation"
CENTERLINE = "Sim2RealEndo.Centerline"
DERIVED = "Sim2RealEndo.Derived"
LUMEN, SHELL = "Lumen", "Shell"


@dataclass(frozen=True)
class Colon:
    """`volume` and `segmentation` are None, and `centerlines` is shorter, if the user has deleted them."""

    surface: Any

    @classmethod
    def of(cls, volume: Any) -> "Colon | None":
        """The latest that was found in a scan."""
        models = slicer.util.getNodesByClass("vtkMRMLModelNode") if volume else ()
        return next((cls(model) for model in reversed(models) if model.GetNodeReference(VOLUME) == volume), None)

    @property
    def volume(self) -> Any:
        return self.surface.GetNodeReference(VOLUME)

    @property
    def segmentation(self) -> Any:
        return self.surface.GetNodeReference(SEGMENTATION)

    @property
    def centerlines(self) -> list[Any]:
        """One curve for each piece, rectum first."""
        return self._referenced(CENTERLINE)

    @property
    def derived(self) -> list[Any]:
        """What other modules have made of this surface, and means nothing once it is rebuilt."""
        return self._referenced(DERIVED)

    @property
    def editEvents(self) -> list[tuple[Any, int]]:
        """Each (node, event) that says that the user has finished moving a part of it."""
        drags = [(curve, curve.PointEndInteractionEvent) for curve in self.centerlines]
        return [*drags, (self.surface, self.surface.TransformModifiedEvent)]

    def _referenced(self, role: str) -> list[Any]:
        count = self.surface.GetNumberOfNodeReferences(role)
        return [node for index in range(count) if (node := self.surface.GetNthNodeReference(role, index))]

    @property
    def report(self) -> dict[str, Any]:
        """What `segment` wrote to report.json."""
        return json.loads(self.surface.GetAttribute(REPORT))

    @property
    def lengthMm(self) -> float:
        """Of the centerlines as they are now."""
        return sum(curve.GetCurveLengthWorld() for curve in self.centerlines)

    def snapshot(self) -> "ColonSnapshot":
        """The colon where the views show it, with the user's edits. It takes no time, and a thread may then use it."""
        if self.surface.GetPolyData() is None or self.surface.GetPolyData().GetNumberOfPolys() == 0:
            raise UserError(_("The colon's surface is empty. Find the colon again in Colon Mesh Builder."))
        mesh, toWorld = vtk.vtkPolyData(), nodeToWorld(self.surface)
        mesh.CopyStructure(self.surface.GetPolyData())
        if toWorld is None:
            warp = vtk.vtkGeneralTransform()
            self.surface.GetParentTransformNode().GetTransformToWorld(warp)
            mesh, toWorld = transformedMesh(mesh, warp), np.eye(4)
        return ColonSnapshot(mesh, flipped(toWorld), [worldPoints(curve) for curve in self.centerlines], self.report)


def showOnly(colon: Colon | None) -> None:
    """Slicer draws every segment over every scan, so a second scan's colon would pass for this one's."""
    for other in (
        Colon(model) for model in slicer.util.getNodesByClass("vtkMRMLModelNode") if model.GetAttribute(REPORT)
    ):
        own = list(filter(None, (other.surface, other.segmentation, *other.centerlines)))
        if other != colon:
            for node in (*own, *other.derived):
                node.SetDisplayVisibility(False)
        elif not any(node.GetDisplayVisibility() for node in own):
            for node in own:
                node.SetDisplayVisibility(True)


@dataclass(frozen=True)
class ColonSnapshot:
    mesh: Any
    meshToLps: np.ndarray
    centerlines: list[np.ndarray]
    report: dict[str, Any]

    def write(self, folder: Path) -> None:
        """Write what `render` and `coverage` read of a COLON folder."""
        writeCurves(folder / store.CENTERLINE, self.centerlines)
        write_json(folder / store.REPORT, self.report)
        writer = vtk.vtkXMLPolyDataWriter()
        writer.SetInputData(movedMesh(self.mesh, self.meshToLps))
        writer.SetFileName(str(folder / store.SURFACE))
        writer.SetCompressorTypeToNone()
        writer.EncodeAppendedDataOff()
        if not writer.Write() or writer.GetErrorCode():
            raise UserError(f"Could not write to {folder}. Make room on its disk.")


def worldPoints(markups: Any) -> np.ndarray:
    """The control points where the views show them, in LPS."""
    return flippedPoints(slicer.util.arrayFromMarkupsControlPoints(markups, world=True))


def writeCurves(path: Path, curves: list[np.ndarray]) -> None:
    lists = ([{"position": point} for point in curve.tolist()] for curve in curves)
    markups = [{"type": "Curve", "coordinateSystem": "LPS", "controlPoints": points} for points in lists]
    write_json(path, {"markups": markups})
