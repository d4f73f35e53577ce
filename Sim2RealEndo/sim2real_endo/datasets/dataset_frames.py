"""Frames of one of our own datasets."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.channels import LENS_FILE, POSES_FILE, channel_path, read_channel_file
from sim2real_endo.datasets.frames import Frame, Frames, frame_name
from sim2real_endo.datasets.images import CorruptFrame, read_image
from sim2real_endo.datasets.lens import LensArea
from sim2real_endo.datasets.limits import check_count, check_size
from sim2real_endo.datasets.manifests import MANIFEST, read_manifest
from sim2real_endo.datasets.pose_files import read_rows
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress
from sim2real_endo.wording import counted


class DatasetFrames(Frames):
    simulated = True

    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        required = ("frame_count", "camera", "case_id", "channels", "depth_unit_mm")
        self.manifest = manifest = read_manifest(path, "dataset", required)
        count, camera = manifest["frame_count"], manifest["camera"]
        check_count(count, path)
        check_size(camera["width"], camera["height"], path)
        self.camera = camera
        self.names = [frame_name(index) for index in range(count)]
        self.groups = manifest.get("groups") or [manifest["case_id"]] * count
        self.has_depth, self.has_masks = "depth" in manifest["channels"], "mask" in manifest["channels"]
        if self.has_depth:
            self.depth_kind = "mm" if manifest["depth_unit_mm"] else "relative"
        self.dropped = {item["frame"]: item["reason"] for item in manifest.get("dropped", [])}
        if manifest.get("distances_mm"):
            self.distances_mm = np.array(manifest["distances_mm"], float)
        if manifest.get("fps"):
            self.fps = manifest["fps"]
            self.times_s = np.arange(count) / manifest["fps"]
        if manifest.get("has_poses"):
            self.poses = read_rows(path / POSES_FILE, 16).reshape(-1, 4, 4)
            if len(self.poses) != count:
                poses, frames = counted(len(self.poses), "pose"), counted(count, "frame")
                raise UserError(f"{path / POSES_FILE} has {poses} for {frames}. Restore it.")
        self._lens = LensArea.whole((camera["height"], camera["width"]))
        if (path / LENS_FILE).is_file():
            self._lens = LensArea(read_image(path / LENS_FILE) > 0, self._lens.box)

    def files(self) -> Iterator[Path]:
        yield self.path / MANIFEST
        for channel in self.manifest["channels"]:
            yield from (channel_path(self.path, channel, index) for index in range(len(self)))

    def read_channel(self, index: int, name: str) -> np.ndarray:
        if name not in self.manifest["channels"]:
            raise UserError(f"{self.path} was rendered without {name}. Render it again with that channel.")
        path = channel_path(self.path, name, index)
        values = read_channel_file(name, path)
        if values.shape[:2] != self._lens.mask.shape:
            raise CorruptFrame(f"{path} is not of the size that {MANIFEST} states.")
        return values * np.float32(self.manifest["depth_unit_mm"] or 1) if name == "depth" else values

    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        return partial(self._read, index, labels)

    def _read(self, index: int, labels: bool) -> Frame:
        return Frame(
            index,
            self.names[index],
            self.groups[index],
            self._lens.blank(self.read_channel(index, "rgb")),
            self._lens,
            self.read_channel(index, "depth") if labels and self.has_depth else None,
            self.read_channel(index, "mask") if labels and self.has_masks else None,
            None if self.poses is None else self.poses[index],
        )
