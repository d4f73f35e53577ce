"""Depth as surfaces in the scene."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from sim2real_endo.options.reconstruct import ReconstructOptions, SurfaceOptions
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import runJob, scratchFolder
from Sim2RealEndoLib.inputs import existing
from Sim2RealEndoLib.reconstructionNodes import Meshes, Reconstruction, addReconstruction
from Sim2RealEndoLib.reviewLogic import ReviewLogic

_LATEST = "Reconstruction"


class ReconstructionLogic(ReviewLogic):
    """Each call returns a `Reconstruction`, which takes the place of the one before.

    Options of `reconstruct` override `surfaceSettings`. `input` names other frames than those under review, and `out`
    keeps the files.

    >>> logic.frameSurface()
    >>> fused = logic.fuseClip(frame_range=(100, 400), calibration="scope.yaml")
    >>> fused.report["notes"], fused.surface, fused.track
    """

    @property
    def surfaceSettings(self) -> Settings[SurfaceOptions]:
        return self.storedSettings("Surface", SurfaceOptions)

    @property
    def reconstruction(self) -> Reconstruction | None:
        surface = self.node(_LATEST)
        return Reconstruction(surface) if surface else None

    def frameSurface(self, wait: bool = True, **options: Any) -> Any:
        """Show one frame's depth as a coloured surface: the frame on show, unless `frame` is given."""
        onShow = self.viewer.page.index if self.viewer and "input" not in options else 0
        return self.perform(self._reconstruct({"frame": onShow} | options), wait)

    def fuseClip(self, wait: bool = True, **options: Any) -> Any:
        """Fuse the frames, or a `frame_range` of them, into one surface with the camera's track."""
        return self.perform(self._reconstruct(options), wait)

    def loadReconstruction(self, folder: Path | str, wait: bool = True) -> Any:
        """Show a folder that `reconstruct` wrote."""
        return self.perform(self._loadReconstruction(folder), wait)

    def _reconstruct(self, overrides: dict[str, Any]) -> Steps[Reconstruction]:
        requirePackages()
        values = self.surfaceSettings.values()
        if "input" not in overrides:
            review = self._requireViewer("depth").review
            values |= {"input": review.frames.path, "depth": review.folder}
        with scratchFolder() as folder:
            options = ReconstructOptions.from_dict(values | {"out": folder / "surface"} | overrides)
            yield from runJob(options)
            return (yield from self._loadReconstruction(options.out))

    def _loadReconstruction(self, folder: Path | str) -> Steps[Reconstruction]:
        meshes = yield from inThread(_("Loading the surface"), Meshes.read, existing(folder))
        if earlier := self.reconstruction:
            earlier.remove()
        reconstruction = addReconstruction(meshes)
        self.setNode(_LATEST, reconstruction.surface)
        return reconstruction
