"""From a lumen to the files of a COLON folder."""

from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.colon import store
from sim2real_endo.colon.centerline import trace_pieces
from sim2real_endo.colon.curves import write_curves
from sim2real_endo.colon.filters import dilate_ball
from sim2real_endo.colon.inputs import Source
from sim2real_endo.colon.lumen import HALF
from sim2real_endo.colon.measures import measure
from sim2real_endo.colon.mesh_files import write_mesh
from sim2real_endo.colon.meshes import surface_of_mask
from sim2real_endo.colon.preview import draw_preview
from sim2real_endo.colon.report import build_report
from sim2real_endo.colon.segments import write_segment
from sim2real_endo.colon.surface import Surface, contour
from sim2real_endo.colon.volume import Volume, extent_of
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.storage import write_bytes, write_json


def _write_masks(mask: Volume, grid: Volume, options: SegmentOptions, folder: Path) -> None:
    """Write the lumen and its shell on the input's own grid, cropped to them, and the shell's meshes."""
    low, high = extent_of(mask.values)
    lumen = mask.crop(low - options.shell_voxels, high + options.shell_voxels)
    # ITK's ball, which is what Slicer's tools dilate with, reaches half a voxel past its radius.
    shell = lumen.holding(dilate_ball(lumen.values, options.shell_voxels + 0.5) > lumen.values)
    for part, file_name, name in ((lumen, store.LUMEN, "Lumen"), (shell, store.SHELL, "Shell")):
        part = part.aligned_to(grid.steps_mm)
        first = np.round(part.to_index(grid.origin_mm)).astype(int)
        low, high = np.maximum(first, 0), np.minimum(first + grid.values.shape, part.values.shape)
        write_segment(part.crop(low, high), folder / file_name, name)
    if endings := set(options.export) or ({"vtp"} if options.preset == "paper" else set()):
        surface = surface_of_mask(shell)
        for ending in endings:
            write_mesh(surface, folder / f"shell.{ending}")


def _write_surface(surface: Surface, options: SegmentOptions, folder: Path) -> None:
    for ending in {"vtp", *options.export}:
        write_mesh(surface, (folder / store.SURFACE).with_suffix(f".{ending}"))


def _build(source: Source, options: SegmentOptions, folder: Path, workers: Executor) -> dict[str, Any]:
    """Write every file. The libraries release the interpreter, so the workers' share runs beside the tracing."""
    field = source.finding.lumen
    contouring = workers.submit(lambda: source.surface or contour(field, HALF, smooth=True))
    mask = field.holding(field.values > HALF)
    writing = [workers.submit(_write_masks, mask, source.grid, options, folder)]
    chambers, traced = trace_pieces(mask, options.start_mm, options.end_mm, source.finding.anus_mm)
    surface = contouring.result()
    writing.append(workers.submit(_write_surface, surface, options, folder))
    pieces = [measure(piece, chambers, surface) for piece in traced]
    lines = [piece.centerline for piece in pieces]
    write_curves(folder / store.CENTERLINE, [line.points_mm for line in lines], [line.radius_mm for line in lines])
    report = build_report(source, options.preset, pieces, int(np.count_nonzero(mask.values)) * mask.voxel_ml)
    write_bytes(folder / store.PREVIEW, draw_preview(source.finding, surface, pieces, report))
    write_json(folder / store.REPORT, report)
    for task in writing:
        task.result()
    return report


def write_colon(source: Source, options: SegmentOptions, folder: Path) -> dict[str, Any]:
    """Fill a folder, and return its report."""
    with ThreadPoolExecutor(2) as workers:
        return _build(source, options, folder, workers)
