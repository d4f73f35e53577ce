"""The `coverage` command: a colon and a flight in, a painted wall and a list of missed patches out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo import page
from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.images import encode_image
from sim2real_endo.datasets.manifests import heading
from sim2real_endo.endoscope.border import area_for
from sim2real_endo.endoscope.calibration import lens_for
from sim2real_endo.endoscope.lens import Lens, lens_from_dict
from sim2real_endo.endoscope.paths import plan_flight
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import ColonGeometry
from sim2real_endo.mapping import results
from sim2real_endo.mapping.coverage import Coverage, find_coverage
from sim2real_endo.mapping.surface import write_surface
from sim2real_endo.mapping.unrolled import unrolled_picture
from sim2real_endo.mapping.visibility import Sight
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.coverage import FLIGHT_SETTINGS, CoverageOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.spreadsheet import write_csv
from sim2real_endo.storage import check_output, staged_folder, write_bytes, write_json
from sim2real_endo.wording import counted

_COLUMNS = ("Patch", "Area (mm2)", "From the rectum (mm)", "Starts at (mm)", "Ends at (mm)", "Piece")
_TOLERATED_OUTSIDE_SHARE = 0.02


def _flight_of_dataset(
    folder: Path, options: CoverageOptions, caster: RayCaster
) -> tuple[np.ndarray, Lens, np.ndarray]:
    from sim2real_endo.datasets.sources import open_frames  # Loads the video libraries.

    for setting in settings_of(CoverageOptions):
        if setting.name in FLIGHT_SETTINGS and getattr(options, setting.name) != setting.default:
            raise UserError(f"A dataset brings its own path and lens. Leave out {setting.flag}, or give its poses.txt.")
    with open_frames(folder) as frames:
        if frames.poses is None or frames.camera is None:
            raise UserError(f"{folder} has no poses and lens. Give --flight a dataset that `render` wrote.")
        if np.mean(~caster.in_lumen(frames.poses[:, :3, 3])) > _TOLERATED_OUTSIDE_SHARE:
            raise UserError(f"The flight of {folder} is outside this colon. Give the colon that it was rendered from.")
        return frames.poses, lens_from_dict(frames.camera), next(frames.stream(labels=False)).lens.mask


def _flight(options: CoverageOptions, geometry: ColonGeometry, caster: RayCaster) -> tuple[np.ndarray, Sight]:
    if options.flight and options.flight.is_dir():
        poses, lens, mask = _flight_of_dataset(options.flight, options, caster)
    else:
        simulation = options.simulation()
        lens, poses = lens_for(simulation), plan_flight(geometry, caster, simulation).poses
        mask = area_for(lens, simulation)
    return poses, Sight(lens, options.max_distance, options.max_angle, mask)


def _describe(
    coverage: Coverage, case_id: str, pose_count: int, options: CoverageOptions, lens: Lens
) -> dict[str, Any]:
    areas_mm2, gaps, count = coverage.wall.areas_mm2, coverage.route.gaps, len(coverage.patches)
    summary = (
        f"A simulated flight saw {coverage.seen_percent:.1f} % of the segmented wall and missed "
        f"{counted(count, 'patch', 'patches')} of {options.smallest_patch:g} mm2 or more"
    )
    if gaps:
        summary += f"; at least {sum(gap.end_mm - gap.start_mm for gap in gaps):.0f} mm is collapsed and not counted"
    return {
        **heading("coverage"),
        "format_version": results.FORMAT_VERSION,
        "notice": results.SIMULATED,
        "summary": summary + ".",
        "case_id": case_id,
        "seen_percent": coverage.seen_percent,
        "wall_area_mm2": float(areas_mm2.sum()),
        "missed_area_mm2": float(areas_mm2[~coverage.seen].sum()),
        "length_mm": float(coverage.route.distances_mm[-1]),
        "pose_count": pose_count,
        "camera": lens.to_dict(),
        "max_distance_mm": options.max_distance,
        "max_angle_degrees": options.max_angle,
        "smallest_patch_mm2": options.smallest_patch,
        "collapsed": [asdict(gap) for gap in gaps],
        "patches": [asdict(patch) for patch in coverage.patches],
    }


def _write(folder: Path, coverage: Coverage, report: dict[str, Any]) -> None:
    wall, arrays = coverage.wall, {"seen": coverage.seen.astype(np.uint8), "patch": coverage.patch_numbers}
    write_surface(folder / results.WALL, wall.vertices_mm, wall.triangles, arrays, per_triangle=True)
    picture = encode_image(unrolled_picture(coverage))
    write_bytes(folder / results.UNROLLED, picture)
    rows = [
        (patch.number, *map(round, (patch.area_mm2, patch.distance_mm, patch.from_mm, patch.to_mm)), patch.piece)
        for patch in coverage.patches
    ]
    write_csv(folder / results.PATCHES, (*_COLUMNS, "Source"), [(*row, "simulated flight") for row in rows])
    method = (
        f"From {counted(report['pose_count'], 'view')} of {report['case_id']}. Wall counts as seen if a view has it in "
        f"the picture, unhidden, within {report['max_distance_mm']:g} mm and {report['max_angle_degrees']:g} degrees "
        "of square on. Distances count a collapsed stretch as the straight line across it."
    )
    parts = [page.warning(results.SIMULATED), page.element("p", report["summary"]), page.element("p", method)]
    parts += [page.figure(picture, "png", "The colon, unrolled"), page.table(_COLUMNS, rows)]
    page.write_page(folder / results.PAGE, "Coverage of a simulated flight", parts)
    write_json(folder / results.COVERAGE, report)


def measure_coverage(options: CoverageOptions, progress: Progress = SILENT) -> dict[str, Any]:
    check_output(options.out, overwrite=options.overwrite, marker=results.COVERAGE)
    progress.stage("Loading the colon")
    geometry = load_geometry(options.colon)
    caster = RayCaster(geometry.vertices_mm, geometry.triangles)
    poses, sight = _flight(options, geometry, caster)
    coverage = find_coverage(geometry, caster, poses, sight, options.smallest_patch, progress)
    report = _describe(coverage, geometry.case_id, len(poses), options, sight.lens)
    progress.stage("Drawing the map")
    with staged_folder(options.out, overwrite=options.overwrite, marker=results.COVERAGE) as folder:
        _write(folder, coverage, report)
    counts = {"patches": len(coverage.patches), "collapsed": len(coverage.route.gaps)}
    summary = f"{report['summary']} See {options.out / results.PAGE}."
    return {"summary": summary, "out": str(options.out), "seen_percent": coverage.seen_percent, **counts}
