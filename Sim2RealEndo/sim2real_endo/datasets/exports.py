"""One of our datasets in another's layout, or as a video."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from sim2real_endo.datasets import layouts
from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.manifests import MANIFEST, heading, refuse_nesting
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.video_writer import VideoWriter
from sim2real_endo.errors import UserError
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json

_PAPER_NEAR_MM, _PAPER_FAR_MM = 0.1, 200.0


def _write_paper_frame(folder: Path, frame: Frame) -> None:
    assert frame.depth is not None
    levels = np.rint(255 * (frame.depth - _PAPER_NEAR_MM) / (_PAPER_FAR_MM - _PAPER_NEAR_MM))
    write_image(folder / "images" / f"{frame.name}.png", frame.rgb)
    write_image(folder / "depth" / f"{frame.name}.png", np.clip(levels, frame.depth > 0, 255).astype(np.uint8))


_WRITERS: dict[str, tuple[Callable[[Path, Frame], None], Callable[[Path, Frames], None] | None]] = {
    "c3vd": (layouts.write_c3vd_frame, layouts.write_c3vd_poses),
    "simcol3d": (layouts.write_simcol_frame, layouts.write_simcol_poses),
    "paper": (_write_paper_frame, None),
}


def export_layout(dataset: Path, out: Path, layout: str, progress: Progress = SILENT) -> None:
    """Write `dataset` as 'c3vd', 'simcol3d' or 'paper'. `out` may lie inside the dataset."""
    frames = open_frames(dataset, progress=progress)
    refuse_nesting(out, dataset)
    if frames.depth_kind != "mm" or not frames.manifest:
        raise UserError(f"{dataset} is not a rendered dataset with depth, which the {layout} layout needs.")
    write_frame, write_poses = _WRITERS[layout]
    with staged_folder(out, overwrite=False, marker=MANIFEST) as folder:
        progress.stage(f"Writing the {layout} layout", len(frames))
        for _ in frames.map(partial(write_frame, folder)):
            progress.advance()
        if write_poses:
            write_poses(folder, frames)
        write_json(folder / MANIFEST, {**heading("export"), "layout": layout, "camera": frames.camera})


def export_video(dataset: Path, out: Path, progress: Progress = SILENT) -> None:
    """Write the colour frames as WebM."""
    frames = open_frames(dataset, progress=progress)
    progress.stage("Writing the video", len(frames))
    with VideoWriter(out, frames.fps or 30) as video:
        for frame in frames.stream(labels=False):
            video.write(frame.rgb)
            progress.advance()
