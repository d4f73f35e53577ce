"""What the scene and the settings ask the renderer for. The live view and the export both go through it."""

import dataclasses
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.render import RenderOptions, SimulationOptions
from Sim2RealEndoCommon.colons import REPORT, Colon, worldPoints, writeCurves
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import scratchFolder
from VirtualEndoscopyLib.recordings import RECORDING, recordedPoses

LIVE_WIDTH_PX = 256
_RECORDING_FILE, _CURVE_FILE = "flight.json", "path.mrk.json"
_NOT_YET_KNOWN = Path("unknown")


def _state(node: Any) -> tuple[Any, ...]:
    """Something that changes whenever the node's shape or place does."""
    if node.IsA("vtkMRMLMarkupsNode"):
        return node.GetID(), worldPoints(node).tobytes()
    if node.IsA("vtkMRMLTextNode"):
        return node.GetID(), hash(node.GetText())
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    return node.GetID(), node.GetPolyData() and node.GetPolyData().GetMeshMTime(), tuple(bounds)


def _writeFlight(path: Path, poses: Any) -> None:
    from sim2real_endo.endoscope.path_files import write_flight

    write_flight(path, poses)


@dataclass(frozen=True)
class Request:
    colon: Colon | None
    pathNode: Any
    options: RenderOptions
    """Without the folders, which are known only once it has been written."""
    shape: tuple[Any, ...]
    route: tuple[Any, ...]

    @classmethod
    def of(cls, surface: Any, pathNode: Any, values: dict[str, Any]) -> "Request":
        if values["scene"] == "laparoscopy":
            return cls(None, None, RenderOptions.from_dict(values | {"colon": None, "out": _NOT_YET_KNOWN}), (), ())
        if surface is None or not surface.GetAttribute(REPORT):
            raise UserError(_("There is no colon to fly through. Find one in Colon Mesh Builder first."))
        colon = Colon(surface)
        if not colon.centerlines:
            raise UserError(_("This colon's centerline has been deleted. Find the colon again in Colon Mesh Builder."))
        if pathNode and values["path_file"]:
            raise UserError(_("There is both a path in the scene and a path file. Clear one of them."))
        options = RenderOptions.from_dict(values | {"colon": _NOT_YET_KNOWN, "out": _NOT_YET_KNOWN})
        shape = tuple(map(_state, (surface, *colon.centerlines)))
        return cls(colon, pathNode, options, shape, _state(pathNode) if pathNode else ())

    @property
    def isRecording(self) -> bool:
        return bool(self.pathNode and self.pathNode.GetAttribute(RECORDING))

    @property
    def view(self) -> tuple[Any, ...]:
        """All that the live view depends on."""
        return self.shape, self.route, self.liveOptions(_NOT_YET_KNOWN)

    def folder(self) -> AbstractContextManager[Path]:
        """A scratch folder to `write` to."""
        name = self.pathNode.GetName() if self.pathNode else ""
        return scratchFolder(dict.fromkeys((_RECORDING_FILE, _CURVE_FILE), name))

    def _pathFile(self, folder: Path) -> Path | None:
        if self.pathNode is None:
            return self.options.path_file
        return folder / (_RECORDING_FILE if self.isRecording else _CURVE_FILE)

    def write(self, folder: Path, stage: str, withColon: bool = True) -> Steps[None]:
        """The scene is read in the first step."""
        if self.colon is None:
            return
        poses = recordedPoses(self.pathNode, self.colon.surface) if self.isRecording else None
        if self.pathNode and poses is None:
            writeCurves(folder / _CURVE_FILE, [worldPoints(self.pathNode)])
        if withColon:
            yield from inThread(stage, self.colon.snapshot().write, folder)
        if poses is not None:
            yield from inThread(stage, _writeFlight, folder / _RECORDING_FILE, poses)

    def renderOptions(self, folder: Path, out: Path) -> RenderOptions:
        colon = folder if self.colon else None
        return dataclasses.replace(self.options, colon=colon, out=out, path_file=self._pathFile(folder))

    def liveOptions(self, folder: Path) -> SimulationOptions:
        """One continuous flight with one look, no wider than the processor can keep up with."""
        values = {setting.name: getattr(self.options, setting.name) for setting in settings_of(SimulationOptions)}
        width = min(self.options.size, LIVE_WIDTH_PX)
        height = self.options.height and max(16, round(self.options.height * width / self.options.size))
        fixed = {"path": "flight", "frames": None, "frames_per_look": None, "empty_share": 0.0}
        return SimulationOptions.from_dict(
            values | fixed | {"size": width, "height": height, "path_file": self._pathFile(folder)}
        )

    def frameCount(self) -> int:
        if self.colon and self.isRecording and not self.options.frames:
            return len(recordedPoses(self.pathNode, self.colon.surface))
        return self.options.frame_count

    @property
    def measure(self) -> Literal["centerline", "curve", "time"]:
        if self.colon is None or self.isRecording or self.options.path_file:
            return "time"
        return "curve" if self.pathNode else "centerline"
