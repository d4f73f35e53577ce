"""Writing a dataset, so that an interrupted one is plainly unfinished and can be carried on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.datasets.channels import (
    CHANNELS,
    LENS_FILE,
    POSES_FILE,
    channel_path,
    encode_channel,
    read_channel_file,
)
from sim2real_endo.datasets.dataset_frames import DatasetFrames
from sim2real_endo.datasets.frames import Frames, frame_name
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.labels import quantise_depth
from sim2real_endo.datasets.limits import check_count, check_size
from sim2real_endo.datasets.manifests import EXPORTING, MANIFEST, refuse_nesting, start_folder
from sim2real_endo.datasets.pictures import colour_depth, contact_sheet, overlay_mask
from sim2real_endo.datasets.pose_files import write_rows
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.errors import UserError
from sim2real_endo.own_files import LAYOUTS, own_files, remove_files
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import write_bytes, write_json
from sim2real_endo.wording import counted


class DatasetWriter:
    """Frames may be written in any order, from any thread or process."""

    def __init__(
        self,
        folder: Path,
        *,
        frame_count: int,
        camera: Mapping[str, Any],
        case_id: str,
        recipe: Mapping[str, Any],
        depth_unit_mm: float | None = 0.01,
        fps: float | None = None,
        overwrite: bool = False,
    ) -> None:
        """`recipe` holds all else that decides the frames, and no paths. Only the same recipe resumes a folder."""
        check_count(frame_count, "The dataset")
        check_size(camera["width"], camera["height"], "Each frame")
        plan = {
            "frame_count": frame_count,
            "case_id": case_id,
            "camera": dict(camera),
            "depth_unit_mm": depth_unit_mm,
            "fps": fps,
            "recipe": dict(recipe),
        }
        self.folder = folder
        self.manifest = start_folder(folder, "dataset", plan, overwrite)

    def missing(self) -> list[int]:
        """The frames that are still to be written."""
        colour = self.folder / "rgb"
        written = set(os.listdir(colour)) if colour.is_dir() else set()
        return [index for index in range(self.manifest["frame_count"]) if f"{frame_name(index)}.png" not in written]

    def set_lens_mask(self, mask: np.ndarray) -> None:
        write_image(self.folder / LENS_FILE, mask != 0)

    def write(
        self,
        index: int,
        rgb: np.ndarray,
        depth_mm: np.ndarray | None = None,
        mask: np.ndarray | None = None,
        channels: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        depth = None if depth_mm is None else quantise_depth(depth_mm, self.manifest["depth_unit_mm"] or 1)
        # Colour goes last, so a frame that has it is whole.
        for channel, values in {**(channels or {}), "depth": depth, "mask": mask, "rgb": rgb}.items():
            if values is not None:
                self.store(channel, index, encode_channel(channel, values))

    def store(self, channel: str, index: int, content: bytes) -> None:
        if channel not in CHANNELS:
            raise ValueError(f"unknown channel {channel!r}")
        path = channel_path(self.folder, channel, index)
        path.parent.mkdir(exist_ok=True)
        write_bytes(path, content)

    def finish(
        self,
        *,
        poses: np.ndarray | None = None,
        distances_mm: np.ndarray | Sequence[float] | None = None,
        dropped: Mapping[int, str] | None = None,
        groups: Sequence[str] | None = None,
        details: Mapping[str, Any] | None = None,
        layouts: Sequence[str] = (),
        video: bool = False,
        progress: Progress = SILENT,
    ) -> dict[str, Any]:
        """Dropped frames stay on disk, so that numbers, poses and flow line up; training passes over them."""
        if missing := self.missing():
            raise UserError(
                f"{self.folder} lacks {counted(len(missing), 'frame')}, from {frame_name(missing[0])} on. Run the "
                "command again to write them."
            )
        if poses is not None:
            write_rows(self.folder / POSES_FILE, np.asarray(poses))
        channels = [channel for channel in CHANNELS if (self.folder / channel).is_dir()]
        self._write_preview(channels)
        self.manifest |= {
            "complete": True,
            "channels": channels,
            "has_poses": poses is not None,
            "details": dict(details or {}),
            "dropped": [{"frame": int(index), "reason": why} for index, why in sorted((dropped or {}).items())],
            "groups": None if groups is None else list(groups),
            "distances_mm": None if distances_mm is None else np.asarray(distances_mm, float).round(3).tolist(),
        }
        if layouts or video:
            write_json(self.folder / MANIFEST, {**self.manifest, EXPORTING: True})
            self._export(layouts, video, progress)
        write_json(self.folder / MANIFEST, self.manifest)
        return self.manifest

    def _export(self, layouts: Sequence[str], video: bool, progress: Progress) -> None:
        from sim2real_endo.datasets.exports import export_layout, export_video

        for layout in layouts:
            if not (self.folder / layout / MANIFEST).is_file():
                begun = {name for name in own_files(self.folder, LAYOUTS) if name.startswith(f"{layout}/")}
                remove_files(self.folder, begun)
                export_layout(self.folder, self.folder / layout, layout, progress)
        if video:
            export_video(self.folder, self.folder / "video.webm", progress)

    def _write_preview(self, channels: list[str]) -> None:
        def row(channel: str) -> list[np.ndarray]:
            return [read_channel_file(channel, channel_path(self.folder, channel, index)) for index in shown]

        shown = spread_evenly(range(self.manifest["frame_count"]), 8)
        colour = row("rgb")
        pictures = [*colour, *(map(colour_depth, row("depth")) if "depth" in channels else ())]
        for channel in ("mask", "polyp_mask"):
            pictures += map(overlay_mask, colour, row(channel)) if channel in channels else ()
        write_image(self.folder / "preview.png", contact_sheet(pictures, columns=len(shown)))


class TranslatedWriter:
    """A dataset with new colour and another's labels, copied byte for byte."""

    def __init__(self, folder: Path, source: Frames, *, recipe: Mapping[str, Any], overwrite: bool = False) -> None:
        if not isinstance(source, DatasetFrames):
            raise UserError(f"{source.path} is not one rendered dataset. Give a folder that render wrote.")
        refuse_nesting(folder, source.path)
        self._source = source
        earlier = source.manifest
        self._writer = DatasetWriter(
            folder,
            frame_count=len(source),
            camera=earlier["camera"],
            case_id=earlier["case_id"],
            recipe={**earlier.get("recipe", {}), "translation": {**recipe, "source": source.fingerprint()}},
            depth_unit_mm=earlier["depth_unit_mm"],
            fps=source.fps,
            overwrite=overwrite,
        )

    def missing(self) -> list[int]:
        return self._writer.missing()

    def write(self, index: int, rgb: np.ndarray) -> None:
        for channel in self._source.manifest["channels"]:
            path = channel_path(self._source.path, channel, index)
            # The last frame of a flight has no flow.
            if channel != "rgb" and (channel != "flow" or path.exists()):
                self._writer.store(channel, index, path.read_bytes())
        self._writer.write(index, rgb)

    def finish(self) -> dict[str, Any]:
        source = self._source
        if (source.path / LENS_FILE).is_file():
            write_bytes(self._writer.folder / LENS_FILE, (source.path / LENS_FILE).read_bytes())
        return self._writer.finish(
            poses=source.poses,
            distances_mm=source.distances_mm,
            dropped=source.dropped,
            groups=source.manifest.get("groups"),
            details=source.manifest.get("details"),
        )
