"""Which wall a simulated flight sees, as nodes that are saved with the scene."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.mapping import results
from sim2real_endo.options.coverage import FLIGHT_SETTINGS, CoverageOptions
from Sim2RealEndoCommon.colons import DERIVED
from Sim2RealEndoCommon.coordinates import movedPoints, nodeToFile, nodeToWorld
from Sim2RealEndoCommon.meshes import joinedMeshes, readMesh, tubeThrough
from Sim2RealEndoCommon.nodes import addModel, addShownNode, removeNodes
from Sim2RealEndoCommon.pictures import addColourPicture, setPicture
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import runJob
from VirtualEndoscopyLib.request import Request

# These names are stored in users' scenes.
_COVERAGE = "Sim2RealEndo.Coverage"
_UNROLLED = "Sim2RealEndo.Unrolled"
_COLLAPSED = "Sim2RealEndo.Collapsed"
_NOTICE = "Sim2RealEndo.Notice"
_LPS_TO_WALL = "Sim2RealEndo.LpsToWall"


@dataclass(frozen=True)
class Coverage:
    wall: Any
    """A model whose cells carry "seen" and "patch"."""

    @classmethod
    def of(cls, surface: Any) -> "Coverage | None":
        wall = surface.GetNodeReference(_COVERAGE) if surface else None
        return cls(wall) if wall else None

    @property
    def report(self) -> dict[str, Any]:
        """What `coverage` wrote to coverage.json."""
        return json.loads(self.wall.GetAttribute(_COVERAGE))

    @property
    def unrolled(self) -> Any:
        return self.wall.GetNodeReference(_UNROLLED)

    @property
    def inThreeD(self) -> list[Any]:
        """The wall, the rods across collapsed stretches, and the words that say that it is simulated."""
        return list(filter(None, (self.wall, *map(self.wall.GetNodeReference, (_COLLAPSED, _NOTICE)))))

    def viewOfPatch(self, number: int) -> np.ndarray:
        """Where to stand and what to look at, in the scene's RAS as it is now."""
        patch = next((patch for patch in self.report["patches"] if patch["number"] == number), None)
        if patch is None:
            raise UserError(_("There is no missed patch {number}. Choose one from the list.").format(number=number))
        lpsToWall = np.array(json.loads(self.wall.GetAttribute(_LPS_TO_WALL)))
        points = movedPoints([patch["viewpoint_mm"], patch["point_mm"]], lpsToWall)
        for point in points:
            self.wall.TransformPointToWorld(point.copy(), point)
        return points

    def show(self, surface: Any, visible: bool) -> None:
        """The painted wall takes the place of the plain one."""
        surface.SetDisplayVisibility(not visible)
        for node in self.inThreeD:
            node.SetDisplayVisibility(visible)


def measure(request: Request, sight: dict[str, Any]) -> Steps[Coverage]:
    if request.colon is None:
        raise UserError(_("Coverage is measured in a colon. Choose another scene."))
    surface = request.colon.surface
    # A warp is already in the files, so the results then go under no transform.
    parentId = None if nodeToWorld(surface) is None else surface.GetTransformNodeID()
    lpsToWall = np.linalg.inv(nodeToFile(surface))
    with request.folder() as folder:
        flown, out = request.liveOptions(folder), folder / "coverage"
        flight = {name: getattr(flown, name) for name in FLIGHT_SETTINGS} | {"flight": flown.path_file}
        options = CoverageOptions.from_dict(sight | flight | {"colon": folder, "out": out})
        yield from request.write(folder, _("Passing on the colon"))
        yield from runJob(options)
        mesh, picture, report = yield from inThread(_("Loading the result"), _read, out, lpsToWall)
    if not surface.GetScene():
        raise UserError(_("The colon was removed while its coverage was being measured. Choose another."))
    if earlier := Coverage.of(surface):
        removeNodes(earlier.unrolled, *earlier.inThreeD)
    wall = addModel(_("{colon} coverage (simulated)").format(colon=surface.GetName()), mesh, parentId)
    _paint(wall.GetDisplayNode())
    unrolled = addColourPicture(_("{colon} unrolled (simulated)").format(colon=surface.GetName()), saved=True)
    setPicture(unrolled, picture)
    wall.SetNodeReferenceID(_UNROLLED, unrolled.GetID())
    if report["collapsed"]:
        rods = addModel(_("Collapsed, not counted"), _rods(report["collapsed"], lpsToWall), parentId)
        rods.GetDisplayNode().SetColor(np.divide(results.COLLAPSED_COLOUR, 255))
        wall.SetNodeReferenceID(_COLLAPSED, rods.GetID())
    wall.SetNodeReferenceID(_NOTICE, _addNotice(wall).GetID())
    wall.SetAttribute(_COVERAGE, json.dumps(report))
    wall.SetAttribute(_LPS_TO_WALL, json.dumps(lpsToWall.tolist()))
    surface.SetNodeReferenceID(_COVERAGE, wall.GetID())
    for node in (unrolled, *Coverage(wall).inThreeD):
        surface.AddNodeReferenceID(DERIVED, node.GetID())
    Coverage(wall).show(surface, True)
    return Coverage(wall)


def _read(folder: Path, lpsToWall: np.ndarray) -> tuple[Any, np.ndarray, dict[str, Any]]:
    from sim2real_endo.datasets.images import read_rgb

    return (
        readMesh(folder / results.WALL, lpsToWall),
        read_rgb(folder / results.UNROLLED),
        results.read_coverage(folder),
    )


def _addNotice(wall: Any) -> Any:
    """So that a screenshot of the 3D view alone cannot pass for an examination."""
    _left, right, back, front, _bottom, top = wall.GetPolyData().GetBounds()
    notice = addShownNode("vtkMRMLMarkupsFiducialNode", _("Simulated coverage"), wall.GetTransformNodeID())
    notice.AddControlPoint([right, (back + front) / 2, top], _("Simulated flight"))
    notice.SetLocked(True)
    display = notice.GetDisplayNode()
    display.SetSelectedColor(1, 1, 1)
    display.SetGlyphScale(0.1)
    display.SetTextScale(4)
    display.SetOccludedVisibility(True)
    display.SetVisibility2D(False)
    return notice


def _paint(display: Any) -> None:
    name = "Sim2RealEndoCoverageColours"
    colours = slicer.mrmlScene.GetFirstNodeByName(name)
    if colours is None:
        colours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", name)
        colours.SetTypeToUser()
        colours.SetNumberOfColors(2)
        colours.SetColor(0, _("missed"), *np.divide(results.MISSED_COLOUR, 255), 1.0)
        colours.SetColor(1, _("seen"), *np.divide(results.SEEN_COLOUR, 255), 1.0)
    display.SetAndObserveColorNodeID(colours.GetID())
    display.SetActiveScalar("seen", vtk.vtkAssignAttribute.CELL_DATA)
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, 1)
    display.SetScalarVisibility(True)


def _rods(gaps: list[dict[str, Any]], lpsToWall: np.ndarray) -> Any:
    ends = (movedPoints([gap["from_point_mm"], gap["to_point_mm"]], lpsToWall) for gap in gaps)
    return joinedMeshes(tubeThrough(points, 3) for points in ends)
