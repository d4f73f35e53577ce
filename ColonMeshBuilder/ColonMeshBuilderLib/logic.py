"""Everything that Colon Mesh Builder does, with or without a window."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import slicer
from slicer.i18n import tr as _

from ColonMeshBuilderLib.preview import ThresholdPreview
from ColonMeshBuilderLib.results import Found, addColon
from sim2real_endo.colon import store
from sim2real_endo.errors import UserError
from sim2real_endo.options.phantom import PhantomOptions
from sim2real_endo.options.segment import ColonOptions, SegmentOptions
from Sim2RealEndoCommon.colons import LUMEN, SHELL, Colon
from Sim2RealEndoCommon.coordinates import flipped, movedPoints, nodeToFile
from Sim2RealEndoCommon.images import Voxels, addVolume, readVoxels, segmentLayer, volumeVoxels, writeSegment
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import runJob, scratchFolder

SCAN, ENDS = "Scan", "Ends"
_POCKET_CHOICES = "Sim2RealEndo.PocketChoices"
_NUMBERED_BY = "Sim2RealEndo.PocketsNumberedBy"


class ColonMeshBuilderLogic(ModuleLogic):
    """CT to lumen, shell, surface and centerline.

    >>> from ColonMeshBuilder import ColonMeshBuilderLogic
    >>> logic = ColonMeshBuilderLogic()
    >>> colon = logic.findColon(logic.loadPhantom())
    >>> colon.lengthMm, colon.report["volume_ml"]
    >>> logic.exportMesh("colon.stl")

    Calls that take `volume` use the scan chosen in the panel when it is None, and otherwise choose it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.settings = self.storedSettings("Segment", ColonOptions)
        self.preview = ThresholdPreview()

    @property
    def colon(self) -> Colon | None:
        """The result for the chosen scan."""
        return Colon.of(self.node(SCAN))

    def loadPhantom(self, wait: bool = True, **options: Any) -> Any:
        """Add a synthetic scan, choose it and return its node. Takes the options of `phantom`, such as `seed`."""
        return self.perform(self._loadPhantom(options), wait)

    def findColon(self, volume: Any = None, wait: bool = True, **options: Any) -> Any:
        """Segment a CT or a label map and return its `Colon`. Options of `segment` override `settings`."""
        return self.perform(self._build(volume, options, fromSegment=False), wait)

    def rebuildFromSegment(self, volume: Any = None, wait: bool = True, **options: Any) -> Any:
        """Make the shell, surface and centerline anew from the lumen segment as it has been corrected."""
        return self.perform(self._build(volume, options, fromSegment=True), wait)

    def pocketChoices(self) -> dict[int, bool]:
        """The user's verdicts on the gas pockets of `colon.report`, by id."""
        stored = self._requireColon().surface.GetAttribute(_POCKET_CHOICES) or "{}"
        return {int(pocketId): keep for pocketId, keep in json.loads(stored).items()}

    def choosePockets(self, keep: Mapping[int, bool]) -> None:
        """Overrule verdicts on gas pockets. The next `findColon` with the same threshold and recipe obeys."""
        self._requireColon().surface.SetAttribute(_POCKET_CHOICES, json.dumps(self.pocketChoices() | dict(keep)))
        self.getParameterNode().Modified()

    def thresholdHu(self) -> float:
        """The gas threshold that the settings give for the chosen scan."""
        from sim2real_endo.colon.thresholds import gas_threshold_hu

        options, volume = self.settings.options(), self.node(SCAN)
        needsRange = options.preset == "paper" and volume and volume.GetImageData()
        return gas_threshold_hu(options, *(volume.GetImageData().GetScalarRange() if needsRange else (-1024, 3071)))

    def previewThreshold(self, show: bool = True) -> None:
        """Tint what the present threshold takes for gas, in the slice views that show the scan."""
        if show:
            self.preview.show(self._requireScan(), self.thresholdHu())
        else:
            self.preview.hide()

    def exportMesh(
        self,
        path: Path | str,
        part: Literal["surface", "shell"] = "surface",
        overwrite: bool = False,
        wait: bool = True,
    ) -> Any:
        """Write the surface or the shell as STL, OBJ, PLY or VTP, in LPS millimetres. Returns the path."""
        path = Path(path).expanduser().absolute()
        if path.exists() and not overwrite:
            raise UserError(_("{path} already exists. Choose another name, or pass overwrite=True.").format(path=path))
        return self.perform(self._exportMesh(path, part), wait, needsScene=False)

    def _requireScan(self) -> Any:
        volume = self.node(SCAN)
        if volume is None or volume.GetImageData() is None:
            raise UserError(_("There is no scan. Load a CT and choose it, or load the phantom."))
        if volume.GetImageData().GetNumberOfScalarComponents() != 1:
            raise UserError(_("{name} is a colour image. Choose a CT.").format(name=volume.GetName()))
        return volume

    def _requireColon(self) -> Colon:
        if self.colon is None:
            raise UserError(_("No colon has been found in this scan yet. Find the colon first."))
        return self.colon

    def segmentOf(self, segmentId: str) -> Any:
        """The segmentation that holds the `LUMEN` or the `SHELL`."""
        segmentation = self._requireColon().segmentation
        if segmentation is None or segmentation.GetSegmentation().GetSegment(segmentId) is None:
            raise UserError(_("The {name} segment has been deleted. Find the colon again.").format(name=segmentId))
        return segmentation

    def _layer(self, segmentId: str) -> tuple[Voxels, int]:
        segmentation = self.segmentOf(segmentId)
        layer, value = segmentLayer(segmentation, segmentId)
        return layer.moved(nodeToFile(segmentation)), value

    def _loadPhantom(self, options: dict[str, Any]) -> Steps[Any]:
        requirePackages()
        with scratchFolder() as folder:
            yield from runJob(PhantomOptions.from_dict({**options, "out": folder / "phantom"}))
            voxels = yield from inThread(_("Loading the phantom"), readVoxels, folder / "phantom" / "ct.nrrd")
        volume = addVolume(voxels.moved(flipped(np.eye(4))), _("Phantom"))
        volume.GetDisplayNode().SetAutoWindowLevel(False)
        volume.GetDisplayNode().SetWindowLevel(1600, -200)
        self.setNode(SCAN, volume)
        return volume

    def _build(self, volume: Any, overrides: dict[str, Any], fromSegment: bool) -> Steps[Colon]:
        requirePackages()
        if volume is not None:
            self.setNode(SCAN, volume)
        volume = self._requireScan()
        toFile = nodeToFile(volume)
        with scratchFolder({"scan.nrrd": volume.GetName(), "lumen.nrrd": _("Lumen")}) as folder:
            options = self._options(volume, folder, overrides, fromSegment)
            corrected = self.segmentOf(LUMEN) if fromSegment else None
            lumen = self._layer(LUMEN) if fromSegment else None
            if not (lumen and options.labelmap):
                yield from inThread(_("Passing on the scan"), volumeVoxels(volume).moved(toFile).write, options.input)
            if lumen:
                yield from inThread(
                    _("Passing on the lumen"), writeSegment, *lumen, options.segmentation or options.input
                )
            yield from runJob(options)
            found = yield from inThread(_("Loading the result"), Found.read, options.out, np.linalg.inv(toFile))
        if not volume.GetScene():
            raise UserError(_("The scan was removed while its colon was being found. Load it and try again."))
        colon = addColon(found, volume, corrected if corrected and corrected.GetScene() else None)
        choices = dict.fromkeys(options.keep, True) | dict.fromkeys(options.drop, False)
        colon.surface.SetAttribute(_POCKET_CHOICES, json.dumps(choices))
        colon.surface.SetAttribute(_NUMBERED_BY, _numbering(options.to_dict(), toFile, fromSegment))
        self.getParameterNode().Modified()
        return colon

    def _options(self, volume: Any, folder: Path, overrides: dict[str, Any], fromSegment: bool) -> SegmentOptions:
        values = self.settings.values() | {"labelmap": bool(volume.IsA("vtkMRMLLabelMapVolumeNode"))} | overrides
        values |= {"input": folder / "scan.nrrd", "out": folder / "colon"}
        if fromSegment:
            values |= {"label": None} if values["labelmap"] else {"segmentation": folder / "lumen.nrrd"}
        numbering = _numbering(SegmentOptions.from_dict(values).to_dict(), nodeToFile(volume), fromSegment)
        if self.colon and self.colon.surface.GetAttribute(_NUMBERED_BY) == numbering and not fromSegment:
            choices = self.pocketChoices()
            values.setdefault("keep", [pocketId for pocketId, keep in choices.items() if keep])
            values.setdefault("drop", [pocketId for pocketId, keep in choices.items() if not keep])
        return SegmentOptions.from_dict(self._ends(volume) | values)

    def _ends(self, volume: Any) -> dict[str, Any]:
        ends = self.node(ENDS)
        if ends is None:
            return {}
        if ends.GetNumberOfControlPoints() > 2:
            raise UserError(_("The centerline's ends are at most two points: the rectum, then the cecum."))
        points = slicer.util.arrayFromMarkupsControlPoints(ends, world=True)
        for point in points:
            volume.TransformPointFromWorld(point.copy(), point)
        return dict(zip(("start_mm", "end_mm"), movedPoints(points, nodeToFile(volume)).tolist(), strict=False))

    def _exportMesh(self, path: Path, part: Literal["surface", "shell"]) -> Steps[Path]:
        requirePackages()
        colon, shell = self._requireColon().snapshot(), self._layer(SHELL) if part == "shell" else None

        def export(folder: Path) -> None:
            from sim2real_endo.colon.meshes import export_mesh

            colon.write(folder)
            if shell:
                writeSegment(*shell, folder / store.SHELL)
            export_mesh(folder, path, part)

        with scratchFolder() as folder:
            yield from inThread(_("Writing the mesh"), export, folder)
        return path


def _numbering(options: Mapping[str, Any], toFile: np.ndarray, fromSegment: bool) -> str:
    """All that decides which pocket has which id."""
    deciding = [options[name] for name in ("preset", "threshold_hu", "labelmap", "label")]
    return json.dumps([*deciding, (toFile.round(3) + 0.0).tolist(), fromSegment])
