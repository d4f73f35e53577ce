"""The `frames` command: what the other commands will make of an input."""

from collections import Counter, defaultdict
from typing import Any

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.lens import LensArea, box_slices
from sim2real_endo.datasets.manifests import MANIFEST, heading, refuse_foreign, refuse_nesting
from sim2real_endo.datasets.pictures import MASK_COLOUR, contact_sheet, fit_square, label_pictures
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.frames import InspectOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json

_CELL, _COLUMNS, _SHOWN = 256, 6, 12
_LEFT_OUT_COLOUR = (70, 70, 110)


def inspect_frames(options: InspectOptions, progress: Progress = SILENT) -> dict[str, Any]:
    refuse_nesting(options.out, options.input)
    refuse_foreign(options.out, "frames")
    with (
        open_frames(options.input, options, progress) as frames,
        staged_folder(options.out, overwrite=options.overwrite, marker=MANIFEST) as folder,
    ):
        labels = not frames.has_depth or frames.depth_kind is not None
        if not labels:
            progress.note("The depth maps are not checked: give --depth-unit-mm or --depth-kind for that.")
        samples = _Samples()
        selection = select_for_training(frames, progress, labels=labels, watch=samples.watch)
        unread = {index: why for index, why in frames.dropped.items() if frames.names[index] not in frames.skipped}
        for reason in set(unread.values()):
            chosen = spread_evenly([index for index in sorted(unread) if unread[index] == reason], _SHOWN)
            for frame in frames.stream(chosen, labels=False):
                samples.watch(frame, reason)
        readable = [index for index, name in enumerate(frames.names) if name not in frames.skipped]
        shown = samples.of(None) or list(frames.map(_crop_row, spread_evenly(readable, _SHOWN), labels))
        pictures = [picture for _, row in shown for picture in row]
        write_image(folder / "preview.png", contact_sheet(pictures, _COLUMNS, _CELL))
        if dropped := [(picture, why) for why in selection.counts for picture in samples.of(why)]:
            tiles, captions = zip(*dropped, strict=True)
            write_image(folder / "dropped.png", contact_sheet(tiles, _SHOWN, _CELL // 2, captions))
        found = {
            "frame_count": len(frames),
            "group_count": len(set(frames.groups)),
            "has_masks": frames.has_masks,
            "has_depth": frames.has_depth,
            "crop": list(shown[0][0]),
            "kept": len(selection.indices),
            "dropped": selection.counts,
        }
        reasons = {frames.names[index]: why for index, why in sorted(selection.dropped.items())} | frames.skipped
        write_json(folder / MANIFEST, {**heading("frames"), "complete": True, **found, "dropped_frames": reasons})
    preview = options.out / "preview.png"
    crop = " ".join(map(str, shown[0][0]))
    summary = f"{selection.summary} The first lens area is --crop {crop}; see {preview}."
    return {"summary": summary, "out": str(options.out), "preview": str(preview), **found}


class _Samples:
    """Pictures of frames spread over each verdict, made as they pass, since going back would decode a video twice."""

    def __init__(self) -> None:
        self._pictures: dict[str | None, list[Any]] = defaultdict(list)
        self._passed: Counter[str | None] = Counter()

    def watch(self, frame: Frame, fault: str | None) -> None:
        pictures, number = self._pictures[fault], self._passed[fault]
        self._passed[fault] += 1
        stride = 1 << (number // (2 * _SHOWN)).bit_length()
        if number % stride == 0:
            if len(pictures) == 2 * _SHOWN:
                del pictures[1::2]
            pictures.append(_dropped_picture(frame, fault) if fault else _crop_row(frame))

    def of(self, fault: str | None) -> list[Any]:
        pictures = self._pictures[fault]
        return [pictures[place] for place in spread_evenly(range(len(pictures)), _SHOWN)]


def _crop_picture(frame: Frame) -> np.ndarray:
    """The whole frame in a square, with what is left out in a flat colour and the lens's box outlined."""
    lens, whole = frame.lens, LensArea.whole(frame.rgb.shape, frame.lens.pixel_aspect)
    picture, (left, top, width, height) = whole.to_square(frame.rgb, _CELL), whole.place_in_square(_CELL)
    picture[whole.square_mask(_CELL) & ~whole.to_square(lens.mask, _CELL)] = _LEFT_OUT_COLOUR
    box = np.tile(np.divide((width, height), whole.box[2:]), 2) * lens.box + (left, top, 0, 0)
    return cv2.rectangle(picture, box.round().astype(int).tolist(), MASK_COLOUR)


def _crop_row(frame: Frame) -> tuple[tuple[int, ...], list[np.ndarray]]:
    """The frame, what a network sees of it, and one of its labels."""
    seen = [picture[box_slices(frame.lens.box)] for picture in (frame.rgb, *label_pictures(frame)[-1:])]
    squares = [fit_square(picture, _CELL, frame.lens.pixel_aspect) for picture in seen]
    return frame.lens.box, [_crop_picture(frame), *squares]


def _dropped_picture(frame: Frame, fault: str) -> np.ndarray:
    square = frame.lens.to_square(frame.rgb, _CELL // 2)
    return cv2.GaussianBlur(square, (0, 0), 6) if fault == "out-of-body" else square  # It may show a face or a name.
