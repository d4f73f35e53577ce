"""Reading a predictions folder."""

from pathlib import Path
from typing import Literal

import numpy as np

from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.images import CorruptFrame, read_image
from sim2real_endo.datasets.manifests import SOURCE_FILE, read_manifest
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.storage import read_json

Kind = Literal["depth", "mask", "translation"]

VIDEO_FILE = "overlay.webm"


def prediction_path(folder: Path, kind: Kind, name: str) -> Path:
    return folder / ("rgb" if kind == "translation" else kind) / f"{name}.png"


def overlay_path(folder: Path, name: str) -> Path:
    return folder / "overlay" / f"{name}.jpg"


class Predictions:
    """Numbered as the input's frames are, so `read(i)` belongs on `open_source().read(i)`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder, "predictions", ("kind", "names", "skipped", "depth_unit_mm"))
        self.kind: Kind = self.manifest["kind"]
        self.names: list[str] = self.manifest["names"]
        self.skipped = frozenset(self.manifest["skipped"])
        """The names of input frames that could not be read, and so have no prediction."""
        self.depth_unit_mm: float | None = self.manifest["depth_unit_mm"]
        self.depth_range: tuple[float, float] | None = tuple(self.manifest.get("depth_range") or ()) or None
        """The usual nearest and farthest values that `read` returns."""
        self.source = Path(read_json(folder / SOURCE_FILE)["input"]) if (folder / SOURCE_FILE).is_file() else None

    def __len__(self) -> int:
        return len(self.names)

    def read(self, index: int) -> np.ndarray:
        return self.read_named(self.names[index])

    def read_named(self, name: str) -> np.ndarray:
        """Depth as float32, in mm or else as stored; a mask as bool; a translation as RGB."""
        if name in self.skipped:
            raise CorruptFrame(f"Frame {name} has no prediction, because it could not be read.")
        values = read_image(prediction_path(self.folder, self.kind, name))
        if self.kind == "depth":
            return values * np.float32(self.depth_unit_mm or 1)
        return values > 0 if self.kind == "mask" else values

    def open_source(self, path: Path | None = None) -> Frames:
        """The input, cropped as it was for these predictions. Give `path` if it has moved."""
        if (path := path or self.source) is None:
            raise UserError(f"{self.folder} has no {SOURCE_FILE} to say where its frames are. Choose them yourself.")
        frames = open_frames(path, FrameOptions.from_dict(self.manifest.get("frame_options", {})))
        if list(frames.names) != self.names:
            raise UserError(f"{path} no longer holds the frames that {self.folder} was made from. Predict again.")
        return frames


def open_predictions(folder: Path | str) -> Predictions:
    return Predictions(Path(folder))
