"""The one way to open frames, whatever holds them."""

import os
from collections.abc import Iterator
from pathlib import Path

from sim2real_endo.datasets.dataset_frames import DatasetFrames
from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.image_frames import ImageFrames
from sim2real_endo.datasets.images import IMAGE_ENDINGS
from sim2real_endo.datasets.joined_frames import JoinedFrames
from sim2real_endo.datasets.limits import check_count
from sim2real_endo.datasets.listing import LABEL_ENDINGS, Entry, natural_order, pair_files
from sim2real_endo.datasets.manifests import format_of, is_job
from sim2real_endo.datasets.sequence_frames import SEQUENCE_ENDINGS, SequenceFrames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import SILENT, Progress

VIDEO_ENDINGS = frozenset(
    {".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".ts", ".wmv", ".asf"}
)
_ACCEPTED = (
    "Give a video (MP4, AVI, MOV, MKV, MPG, MTS, WMV), images (PNG, JPEG, TIFF, BMP), a Slicer sequence "
    "(.seq.nrrd, .seq.mha) or a folder of those."
)
_PASSED_OVER = {"preview.png", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def open_frames(path: Path | str, options: FrameOptions | None = None, progress: Progress = SILENT) -> Frames:
    """Open a dataset, a video, a sequence file, an image, or a folder that holds any of those at any depth."""
    path, options = Path(os.path.abspath(path)), options or FrameOptions()
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return _open_folder(path, options, progress)
    if path.suffix.lower() in IMAGE_ENDINGS:
        return ImageFrames(path, path.parent, [Entry(path.stem, path.name, (), (), False)], options, progress)
    if path.suffix.lower() in VIDEO_ENDINGS:
        from sim2real_endo.datasets.video_frames import VideoFrames  # GPU nodes often have no PyAV.

        return VideoFrames(path, options, progress)
    if path.name.lower().endswith(SEQUENCE_ENDINGS):
        return SequenceFrames(path, options, progress)
    raise UserError(f"{path} is not a kind of file that holds frames. {_ACCEPTED}")


def _open_folder(folder: Path, options: FrameOptions, progress: Progress) -> Frames:
    kind = format_of(folder)
    if kind == "dataset":
        return DatasetFrames(folder, options, progress)
    if kind not in (None, "export"):
        raise UserError(f"{folder} holds results, not frames. Give the input that they were made from.")
    images: list[str] = []
    recordings: list[str] = []
    for name in _walk(folder, "", set()):
        (images if os.path.splitext(name)[1].lower() in LABEL_ENDINGS else recordings).append(name)
        check_count(len(images) // 3, folder)  # Each frame may have a mask and a depth map.
    entries, orphans = pair_files(images)
    if not entries and not recordings:
        found = f"only labels, such as {orphans[0]}" if orphans else "no frames"
        raise UserError(f"{folder} holds {found}. {_ACCEPTED}")
    if orphans:
        progress.note(f"Labels with no frame of their name are left out: {len(orphans):,}, such as {orphans[0]}.")
    parts: list[Frames] = [ImageFrames(folder, folder, entries, options, progress)] if entries else []
    for name in sorted(recordings, key=natural_order):
        with open_frames(folder / name, options, progress) as part:
            parts.append(part)
    check_count(sum(map(len, parts)), folder)
    return JoinedFrames(folder, parts, options, progress) if recordings else parts[0]


def _walk(folder: Path, prefix: str, seen: set[Path]) -> Iterator[str]:
    """The images, recordings and datasets below a folder, passing over clutter and our own results."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    subfolders = []
    with os.scandir(folder) as listing:
        for entry in listing:
            if entry.name.startswith(".") or entry.name in _PASSED_OVER:
                continue
            if entry.is_dir():
                subfolders.append(entry.name)
            elif _holds_frames(entry.name.lower()):
                yield prefix + entry.name
    for name in sorted(subfolders):
        kind = format_of(folder / name)
        if kind == "dataset":
            yield prefix + name
        elif kind in (None, "export") and not is_job(folder / name):
            yield from _walk(folder / name, f"{prefix}{name}/", seen)


def _holds_frames(name: str) -> bool:
    stem, ending = os.path.splitext(name)
    if ending in SEQUENCE_ENDINGS:
        return stem.endswith((".seq", ".igs"))  # Others are volumes.
    return ending in LABEL_ENDINGS or ending in VIDEO_ENDINGS
