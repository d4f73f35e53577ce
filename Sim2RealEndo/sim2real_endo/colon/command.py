"""The segment command."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

from sim2real_endo.colon.scans import read_ct, read_mask
from sim2real_endo.colon.store import REPORT
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import check_output, staged_folder


def _read_voxels(options: SegmentOptions) -> tuple[Volume | None, list[str]]:
    if options.input_kind == "ct":
        return read_ct(options.input, options.series)
    return read_mask(options.input, options.label) if options.input_kind == "labelmap" else None, []


def segment(options: SegmentOptions, progress: Progress = SILENT) -> dict[str, Any]:
    """Find the colon in a CT, or take it from a label map or a mesh, and write its COLON folder."""
    if not options.input.exists():
        raise UserError(f"{options.input} does not exist. Check the path.")
    check_output(options.out, overwrite=options.overwrite, marker=REPORT)
    progress.stage("Reading the input")
    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(_read_voxels, options)
        # SciPy and VTK take as long to load as a scan takes to read, so both happen at once.
        from sim2real_endo.colon.building import write_colon
        from sim2real_endo.colon.inputs import find_source

    # The matrices are tiny, and the spinning threads of a parallel BLAS would only take cores from the workers.
    with threadpool_limits(1, "blas"):
        source = find_source(options, *reading.result(), progress)
        progress.stage("Building the surface and the centerline")
        with staged_folder(options.out, overwrite=options.overwrite, marker=REPORT) as folder:
            report = write_colon(source, options, folder)
            progress.raise_if_stopped()
    for sentence in report["notes"] + report["warnings"]:
        progress.note(sentence)
    facts = {name: report[name] for name in ("summary", "case_id", "length_mm", "volume_ml", "warnings")}
    return {**facts, "out": str(options.out), "pieces": len(report["pieces"])}
