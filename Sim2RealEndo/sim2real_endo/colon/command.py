"""The segment command: read the input, find the lumen, trace it, and write the COLON folder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.colon import store
from sim2real_endo.colon.centerline import trace_pieces
from sim2real_endo.colon.chambers import find_chambers
from sim2real_endo.colon.curves import write_curves
from sim2real_endo.colon.filters import dilate_ball
from sim2real_endo.colon.finding import Finding, find_in_ct, prepare
from sim2real_endo.colon.lumen import HALF, field_of_mask, refine_mask
from sim2real_endo.colon.measures import measure
from sim2real_endo.colon.mesh_files import is_mesh, write_mesh
from sim2real_endo.colon.meshes import export_mesh
from sim2real_endo.colon.preview import draw_preview
from sim2real_endo.colon.report import build_report
from sim2real_endo.colon.scans import is_segmentation, read_ct, read_mask
from sim2real_endo.colon.segments import write_segment
from sim2real_endo.colon.surface import contour
from sim2real_endo.colon.volume import UPRIGHT, Volume, extent_of
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import check_output, staged_folder, write_bytes, write_json


def _find(options):
    pass


def _write_segments(mask: Volume, scan: Volume, shell_voxels: int, folder: Path) -> None:
    """Write the lumen and its shell on the scan's own grid, cropped to them."""
    low, high = extent_of(mask.values)
    lumen = mask.crop(low - shell_voxels, high + shell_voxels)
    # ITK's ball, with which the paper's tools dilate, reaches half a voxel past its radius.
    shell = lumen.holding(dilate_ball(lumen.values, shell_voxels + 0.5) > lumen.values)
    for part, file_name, name in ((lumen, store.LUMEN, "Lumen"), (shell, store.SHELL, "Shell")):
        part = part.aligned_to(scan.steps_mm)
        first = np.round(part.to_index(scan.origin_mm)).astype(int)
        low, high = np.maximum(first, 0), np.minimum(first + scan.values.shape, part.values.shape)
        write_segment(part.crop(low, high), folder / file_name, name)


def segment(options: SegmentOptions, progress: Progress = SILENT) -> dict[str, Any]:
    check_output(options.out, overwrite=options.overwrite, marker=store.REPORT)
    progress.stage("Reading")
    if options.labelmap or is_segmentation(options.input):
        scan = read_mask(options.input, options.label)
        upright = scan.aligned_to(UPRIGHT)
        finding, source = Finding(field_of_mask(upright)), "labelmap"
    else:
        scan, remarks = read_ct(options.input, options.series)
        upright = scan.aligned_to(UPRIGHT)
        finding, source = find_in_ct(upright, options, progress), "ct"
    identity = {"case_id": upright.fingerprint(), "source": source, "preset": options.preset}
    mask = finding.lumen.holding(finding.lumen.values > HALF)
    with (
        staged_folder(options.out, overwrite=options.overwrite, marker=store.REPORT) as folder,
        ThreadPoolExecutor(2) as workers,
    ):
        progress.stage("Tracing the centerline")
        contouring = workers.submit(contour, finding.lumen, HALF, smooth=True)
        writing = workers.submit(_write_segments, mask, scan, options.shell_voxels, folder)
        chambers = find_chambers(mask)
        traced = trace_pieces(chambers, options.start_mm, options.end_mm) if chambers else []
        surface = contouring.result()
        saving = workers.submit(write_mesh, surface, folder / store.SURFACE)
        pieces = [measure(piece, chambers, surface) for piece in traced]
        report = build_report(identity, finding, pieces, np.count_nonzero(mask.values) * mask.voxel_ml)
        lines = [piece.centerline for piece in pieces]
        write_curves(folder / store.CENTERLINE, [line.points_mm for line in lines], [line.radius_mm for line in lines])
        write_bytes(folder / store.PREVIEW, draw_preview(finding, surface, pieces, report))
        write_json(folder / store.REPORT, report)
        writing.result(), saving.result()
    return {
        "out": str(options.out),
        "pieces": len(pieces),
        **{k: report[k] for k in ("summary", "case_id", "length_mm", "volume_ml", "warnings")},
    }
