"""The `reconstruct` command: frames and their depth in, coloured surfaces and camera tracks out."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.manifests import heading
from sim2real_endo.datasets.pose_files import write_rows
from sim2real_endo.endoscope.vectors import lengths
from sim2real_endo.errors import UserError
from sim2real_endo.mapping import results
from sim2real_endo.mapping.clip import Clip
from sim2real_endo.mapping.preview import preview_row
from sim2real_endo.mapping.reconstruction import Piece, find_tracks, fuse, one_frame
from sim2real_endo.mapping.surface import write_surface
from sim2real_endo.options.reconstruct import ReconstructOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import check_output, staged_folder, write_json
from sim2real_endo.wording import counted

_PREVIEWED = 4
_LOSSES_NAMED = 10


def _pieces(clip: Clip, progress: Progress) -> Iterator[Piece]:
    if len(clip.indices) == 1:
        yield one_frame(clip)
        return
    tracks = find_tracks(clip, progress)
    if not tracks:
        raise UserError(
            "The camera could not be followed through these frames. They must be consecutive frames of a moving "
            "camera that show some texture. Choose another --frame-range, or use --frame for a single frame."
        )
    progress.stage("Fusing depth", sum(len(track.keyframes) for track in tracks))
    for track in tracks:
        yield fuse(clip, track, progress)


def _write_pieces(folder: Path, pieces: Iterable[Piece], unit: str | None) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    rows: list[tuple[int, int, np.ndarray]] = []
    for piece in pieces:
        surface, track, number = piece.surface, piece.track, len(entries) + 1
        if not len(surface.triangles):
            continue
        stem = f"piece-{number:03d}" if unit else f"piece-{number:03d}-no-unit"
        entries.append(
            {
                "surface": f"{stem}.ply",
                "track": f"{stem}-poses.txt",
                "frames": track.indices,
                "tracking_lost": track.lost,
                "track_length": float(lengths(np.diff(track.poses[:, :3, 3], axis=0)).sum()),
                "median_distance": float(track.median_distance),
                "voxel": piece.voxel and float(piece.voxel),
                "triangles": len(surface.triangles),
            }
        )
        colours = {results.COLOUR_ARRAY: surface.colours}
        write_surface(folder / entries[-1]["surface"], surface.vertices, surface.triangles, colours, per_triangle=False)
        write_rows(folder / entries[-1]["track"], track.poses)
        if len(rows) < _PREVIEWED or len(track.indices) > rows[-1][0]:
            first, last = track.indices[0], track.indices[-1]
            frames = f"frame {first}" if first == last else f"frames {first} to {last}"
            row = preview_row(
                surface, track.poses, f"Piece {number}, {frames}, {'in mm' if unit else 'without a unit'}"
            )
            rows = sorted([*rows, (len(track.indices), number, row)], key=lambda row: -row[0])[:_PREVIEWED]
    if not entries:
        raise UserError("The depth of these frames gives no surface. Look at the depth maps, or choose other frames.")
    write_image(folder / results.PREVIEW, np.vstack([row for _, _, row in sorted(rows, key=lambda row: row[1])]))
    return entries


def _notes(clip: Clip, entries: list[dict[str, Any]], unit: str | None, poses: str | None) -> list[str]:
    notes = []
    if unit is None:
        notes.append("The depth is relative, so the surface has no unit. Lengths on it are not millimetres.")
    if clip.assumed_lens:
        notes.append(
            f"There is no calibration, so a {clip.assumed_lens} lens was assumed. Another lens bends the shape."
        )
    if lost := [str(entry["frames"][-1]) for entry in entries if entry["tracking_lost"]]:
        more = f" and {len(lost) - _LOSSES_NAMED} more" if len(lost) > _LOSSES_NAMED else ""
        notes.append(f"Tracking was lost after frame {', '.join(lost[:_LOSSES_NAMED])}{more}.")
    if poses == "estimated" and len(entries) > 1:
        notes.append(f"Each piece has its own {'position' if unit else 'position and scale'}; they do not line up.")
    if missing := len(clip.indices) - sum(len(entry["frames"]) for entry in entries):
        notes.append(f"Left out {missing:,} of {len(clip.indices):,} frames, which could not be placed.")
    return notes


def _summary(entries: list[dict[str, Any]], unit: str | None, poses: str | None, single: bool) -> str:
    measure = "in millimetres" if unit else "without a unit"
    if single:
        return f"Made the surface of frame {entries[0]['frames'][0]}, {measure}."
    count = sum(len(entry["frames"]) for entry in entries)
    pieces = "one surface" if len(entries) == 1 else f"{len(entries)} separate pieces"
    lost = "; tracking was lost on the way" if any(entry["tracking_lost"] for entry in entries) else ""
    return f"Fused {counted(count, 'frame')} with {poses} poses into {pieces}, {measure}{lost}."


def reconstruct(options: ReconstructOptions, progress: Progress = SILENT) -> dict[str, Any]:
    check_output(options.out, overwrite=options.overwrite, marker=results.RECONSTRUCTION)
    progress.stage("Opening the frames")
    clip = Clip(options, progress)
    single = len(clip.indices) == 1
    given = clip.poses is not None and (clip.metric or not single)
    poses = "given" if given else None if single else "estimated"
    unit = "mm" if clip.metric or given else None
    with clip.frames, staged_folder(options.out, overwrite=options.overwrite, marker=results.RECONSTRUCTION) as folder:
        # BLAS's threads cost these small matrices more than they save, but finding it takes longer than one frame.
        with nullcontext() if single else threadpool_limits(1, "blas"):
            entries = _write_pieces(folder, _pieces(clip, progress), unit)
        outline = {"summary": _summary(entries, unit, poses, single), "notes": _notes(clip, entries, unit, poses)}
        sources = {
            "depth": "predicted" if clip.predicted else "given",
            "poses": poses,
            "assumed_lens": clip.assumed_lens,
        }
        start = {**heading("reconstruction"), "format_version": results.FORMAT_VERSION}
        write_json(folder / results.RECONSTRUCTION, {**start, **outline, "unit": unit, **sources, "pieces": entries})
    for note in outline["notes"]:
        progress.note(note)
    summary = f"{outline['summary']} See {options.out / results.PREVIEW}."
    return {**outline, "summary": summary, "out": str(options.out), "unit": unit, "pieces": len(entries)}
