"""Frames that are image files, with the labels that lie beside them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.frames import Frame, content_id
from sim2real_endo.datasets.images import CorruptFrame, read_rgb
from sim2real_endo.datasets.labels import DepthEncoding, read_mask
from sim2real_endo.datasets.layouts import LAYOUTS
from sim2real_endo.datasets.listing import Entry, group_keys
from sim2real_endo.datasets.real_frames import RealFrames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress


class ImageFrames(RealFrames):
    one_recording = False

    def __init__(
        self, path: Path, folder: Path, entries: list[Entry], options: FrameOptions, progress: Progress
    ) -> None:
        super().__init__(path, options, progress)
        self._folder, self._entries = folder, entries
        self.names = [entry.name for entry in entries]
        ids: dict[str, str] = {}
        self._members: dict[str, list[int]] = defaultdict(list)
        groups = []
        for index, key in enumerate(group_keys(entries, options.group_by)):
            if key not in ids:
                ids[key] = content_id([folder / entries[index].image])
            groups.append(ids[key])
            self._members[ids[key]].append(index)
        self.groups = groups
        self.has_masks = any(entry.masks for entry in entries)
        self.has_depth = any(entry.depths for entry in entries)
        self._layout = next((one for one in LAYOUTS if all(one.number(entry) is not None for entry in entries)), None)
        self._depth = DepthEncoding.given(options)
        if self._layout and not self._depth and all(map(self._layout.has_depth_of, entries)):
            self._depth = self._layout.depth
        if self.has_depth and self._depth:
            self.depth_kind = self._depth.kind
        self._read_geometry()

    def _read_geometry(self) -> None:
        if not (layout := self._layout):
            return
        poses_in = cache(layout.read_poses)
        poses = []
        for entry in self._entries:
            rows, number = poses_in((self._folder / entry.image).parent), layout.number(entry) or 0
            if rows is None:
                break
            if number >= len(rows):
                self.progress.note(f"Poses are left out, because there is none for {self._folder / entry.image}.")
                break
            poses.append(rows[number])
        else:
            self.poses = np.array(poses)
        with suppress(CorruptFrame):
            self.camera = layout.camera((self._folder / self._entries[0].image).parent, *self._screen(0).shape[1::-1])

    def files(self) -> Iterator[Path]:
        return (self._folder / path for entry in self._entries for path in (entry.image, *entry.masks, *entry.depths))

    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        return partial(self._read, index, labels)

    def _screen(self, index: int) -> np.ndarray:
        return read_rgb(self._folder / self._entries[index].image)

    def _sample_from(self, group: str) -> Sequence[int]:
        return self._members[group]

    def _read(self, index: int, labels: bool) -> Frame:
        frame = self._frame(index, self._screen(index))
        if self.poses is not None:
            frame = replace(frame, pose=self.poses[index])
        if not labels:
            return frame
        entry, shape = self._entries[index], frame.rgb.shape[:2]
        if entry.ambiguous or len(entry.depths) > 1:
            raise UserError(
                f"It is not clear which of {', '.join(entry.masks + entry.depths)} belongs to "
                f"{self._folder / entry.image}. Give each frame and its label one name that no other has."
            )
        return replace(
            frame,
            mask=self._mask(entry, shape) if self.has_masks else None,
            depth=self._depth_map(entry, shape) if self.has_depth else None,
        )

    def _mask(self, entry: Entry, shape: tuple[int, ...]) -> np.ndarray:
        # ROBUST-MIS stores no mask where there is no instrument.
        if not entry.masks and not entry.is_robust_mis:
            raise CorruptFrame(f"{self._folder / entry.image} has no mask. Add one, all black if it shows no tool.")
        mask = np.zeros(shape, bool)
        for path in entry.masks:
            mask |= self._fitting(read_mask(self._folder / path, self.options.mask_values), path, shape)
        return mask

    def _depth_map(self, entry: Entry, shape: tuple[int, ...]) -> np.ndarray:
        if self._depth is None:
            raise UserError(
                f"The depth maps in {self.path} do not say what their values mean. Give --depth-unit-mm, the "
                "millimetres per stored value, or --depth-kind if they have no unit."
            )
        if not entry.depths:
            raise CorruptFrame(f"{self._folder / entry.image} has no depth map.")
        return self._fitting(self._depth.read(self._folder / entry.depths[0]), entry.depths[0], shape)

    def _fitting(self, label: np.ndarray, path: str, shape: tuple[int, ...]) -> np.ndarray:
        if label.shape != shape:
            raise CorruptFrame(
                f"{self._folder / path} is {label.shape[1]} x {label.shape[0]} pixels, but its frame is "
                f"{shape[1]} x {shape[0]}. Save both at one size."
            )
        return label
