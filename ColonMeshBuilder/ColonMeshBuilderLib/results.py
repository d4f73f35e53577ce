"""A COLON folder as nodes that line up with their scan."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from sim2real_endo.colon import store
from sim2real_endo.markups import read_curves
from Sim2RealEndoCommon import colons
from Sim2RealEndoCommon.colons import LUMEN, SHELL, Colon
from Sim2RealEndoCommon.coordinates import movedPoints
from Sim2RealEndoCommon.images import Voxels, readVoxels, segmentLayer, setSegment
from Sim2RealEndoCommon.meshes import readMesh
from Sim2RealEndoCommon.nodes import addShownNode, removeNodes

_AS_BUILT = "Sim2RealEndo.AsBuilt"
_LUMEN_COLOUR, _SHELL_COLOUR = (0.25, 0.65, 0.95), (0.9, 0.45, 0.42)
_WALL_COLOUR, _CENTERLINE_COLOUR = (0.93, 0.6, 0.55), (0.0, 0.9, 0.25)


@dataclass(frozen=True)
class Found:
    """What a COLON folder holds, in the scan node's own RAS."""

    lumen: Voxels
    shell: Voxels
    mesh: Any
    centerlines: list[np.ndarray]
    report: dict[str, Any]
    fileToNode: np.ndarray

    @classmethod
    def read(cls, folder: Path, fileToNode: np.ndarray) -> "Found":
        lumen, shell = (readVoxels(folder / name).moved(fileToNode) for name in (store.LUMEN, store.SHELL))
        centerlines = [movedPoints(curve, fileToNode) for curve in read_curves(folder / store.CENTERLINE)]
        mesh = readMesh(folder / store.SURFACE, fileToNode)
        return cls(lumen, shell, mesh, centerlines, store.read_report(folder), fileToNode)


def addColon(found: Found, volume: Any, corrected: Any = None) -> Colon:
    """Put a result in the place of the scan's earlier one. `corrected` is a user's segmentation to go on using."""
    if earlier := Colon.of(volume):
        _retire(earlier, sparing=corrected)
    surface = _addNode("vtkMRMLModelNode", _("{scan} colon"), volume)
    surface.SetAndObservePolyData(found.mesh)
    surface.GetDisplayNode().SetColor(_WALL_COLOUR)
    surface.GetDisplayNode().SetOpacity(0.5)
    surface.GetDisplayNode().SetBackfaceCulling(True)

    segmentation = corrected or _addNode("vtkMRMLSegmentationNode", _("{scan} segments"), volume)
    if not corrected:
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        segmentation.GetDisplayNode().SetOpacity2DFill(0.25)
        setSegment(segmentation, LUMEN, _("Lumen"), _LUMEN_COLOUR, found.lumen)
    setSegment(segmentation, SHELL, _("Shell"), _SHELL_COLOUR, found.shell)
    if not corrected:
        segmentation.SetAttribute(_AS_BUILT, _segmentsChecksum(segmentation))

    for points in found.centerlines:
        surface.AddNodeReferenceID(colons.CENTERLINE, _addCenterline(points, volume).GetID())
    for pocket in found.report["pockets"]:
        pocket["point_in_scan_ras"] = movedPoints(pocket["point_mm"], found.fileToNode).tolist()
    surface.SetNodeReferenceID(colons.VOLUME, volume.GetID())
    surface.SetNodeReferenceID(colons.SEGMENTATION, segmentation.GetID())
    surface.SetAttribute(colons.REPORT, json.dumps(found.report))
    return Colon(surface)


def _addNode(className: str, name: str, volume: Any) -> Any:
    name = name.format(scan=volume.GetName())
    taken = slicer.mrmlScene.GetFirstNodeByName(name)
    name = slicer.mrmlScene.GenerateUniqueName(name) if taken else name
    return addShownNode(className, name, volume.GetTransformNodeID())


def _addCenterline(points: np.ndarray, volume: Any) -> Any:
    curve = _addNode("vtkMRMLMarkupsCurveNode", _("{scan} centerline"), volume)
    slicer.util.updateMarkupsControlPointsFromArray(curve, points)
    display = curve.GetDisplayNode()
    display.SetSelectedColor(_CENTERLINE_COLOUR)
    display.SetPropertiesLabelVisibility(False)
    display.SetPointLabelsVisibility(False)
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(4.0)
    display.SetLineThickness(0.7)
    curve.SetAttribute(_AS_BUILT, _curveChecksum(curve))
    return curve


def _curveChecksum(curve: Any) -> str:
    return str(zlib.crc32(np.rint(slicer.util.arrayFromMarkupsControlPoints(curve) * 100).astype(np.int64).data))


def _segmentsChecksum(segmentation: Any) -> str:
    """Of the voxels counted slice by slice, which saving leaves alone although it crops and merges the label maps."""
    layers = (segmentLayer(segmentation, segmentId) for segmentId in segmentation.GetSegmentation().GetSegmentIDs())
    counts = ([np.count_nonzero(plane == value) for plane in layer.values] for layer, value in layers)
    return " ".join(str(zlib.crc32(np.trim_zeros(np.array(count, np.int64)).data)) for count in counts)


def _retire(colon: Colon, sparing: Any) -> None:
    """Remove what can be built again. What the user has changed stays in the scene, hidden and renamed."""
    parts: list[tuple[Any, Callable[[Any], str]]] = [(curve, _curveChecksum) for curve in colon.centerlines]
    if colon.segmentation and colon.segmentation != sparing:
        parts.append((colon.segmentation, _segmentsChecksum))
    removeNodes(*colon.derived, colon.surface)
    for node, checksum in parts:
        if node.GetAttribute(_AS_BUILT) == checksum(node):
            removeNodes(node)
        else:
            node.SetName(slicer.mrmlScene.GenerateUniqueName(_("{name} (edited earlier)").format(name=node.GetName())))
            node.SetDisplayVisibility(False)
