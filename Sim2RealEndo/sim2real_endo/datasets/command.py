"""The `frames` command: what the other commands will make of an input."""

from typing import Any

import cv2
import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.lens import box_slices, resize
from sim2real_endo.datasets.manifests import MANIFEST, heading, refuse_foreign, refuse_nesting
from sim2real_endo.datasets.pictures import MASK_COLOUR, contact_sheet, fit_square, label_pictures
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.frames import InspectOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json

_CELL, _COLUMNS = 256, 6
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
        selection = select_for_training(frames, progress, labels=labels)
        readable = [index for index, name in enumerate(frames.names) if name not in frames.skipped]
        shown = list(frames.map(_crop_row, spread_evenly(selection.indices or readable, 12), labels))
        pictures = [picture for _, row in shown for picture in row]
        write_image(folder / "preview.png", contact_sheet(pictures, _COLUMNS, _CELL))
        dropped = {index: why for index, why in selection.dropped.items() if frames.names[index] not in frames.skipped}
        if dropped:
            write_image(folder / "dropped.png", _dropped_sheet(frames, dropped))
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


def crop_picture(frame: Frame) -> np.ndarray:
    """The whole frame, with what is left out in a flat colour and the lens's box outlined."""
    lens = frame.lens
    picture = np.where(lens.mask[..., None], frame.rgb, np.array(_LEFT_OUT_COLOUR, np.uint8))
    cv2.rectangle(picture, lens.box, MASK_COLOUR, max(1, max(picture.shape) // _CELL))
    return resize(picture, (max(1, round(picture.shape[1] * lens.pixel_aspect)), picture.shape[0]))


def _crop_row(frame: Frame) -> tuple[tuple[int, ...], list[np.ndarray]]:
    """The frame, what a network sees of it, and one of its labels."""
    seen = [picture[box_slices(frame.lens.box)] for picture in (frame.rgb, *label_pictures(frame)[-1:])]
    squares = [fit_square(picture, _CELL, frame.lens.pixel_aspect) for picture in seen]
    return frame.lens.box, [fit_square(crop_picture(frame), _CELL), *squares]


def _dropped_sheet(frames: Frames, dropped: dict[int, str]) -> np.ndarray:
    def picture(frame: Frame) -> tuple[np.ndarray, str]:
        square = frame.lens.to_square(frame.rgb, _CELL // 2)
        if dropped[frame.index] == "out-of-body":
            square = cv2.GaussianBlur(square, (0, 0), 6)  # It may show a face or a name.
        return square, dropped[frame.index]

    reasons = dict.fromkeys(dropped.values())
    samples = (spread_evenly([index for index in sorted(dropped) if dropped[index] == why], 12) for why in reasons)
    pictures, captions = zip(*frames.map(picture, [index for part in samples for index in part], False), strict=True)
    return contact_sheet(pictures, 2 * _COLUMNS, _CELL // 2, captions)
