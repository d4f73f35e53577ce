"""The phantom command: ct.nrrd, and the truth about it."""

from typing import Any

import numpy as np

from sim2real_endo.colon import store
from sim2real_endo.colon.curves import control_points, write_curves
from sim2real_endo.colon.mesh_files import write_mesh
from sim2real_endo.colon.phantom.patient import draw_patient
from sim2real_endo.colon.phantom.scanner import scan
from sim2real_endo.colon.segments import write_segment, write_volume
from sim2real_endo.colon.surface import contour
from sim2real_endo.geometry import arc_of
from sim2real_endo.options.phantom import PhantomOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json
from sim2real_endo.wording import counted

CT = "ct.nrrd"
TRUTH = "truth.json"


def write_phantom(options: PhantomOptions, progress: Progress = SILENT) -> dict[str, Any]:
    with staged_folder(options.out, overwrite=options.overwrite, marker=TRUTH) as folder:
        progress.stage("Scanning the phantom")
        rng = np.random.default_rng(options.seed)
        patient = draw_patient(rng, options.polyps, options.collapses)
        made = scan(patient, options, rng)

        progress.stage("Writing the scan and its truth")
        write_volume(made.ct, folder / CT)
        truth = folder / "truth"
        truth.mkdir()
        write_segment(made.lumen, truth / store.LUMEN, "Lumen")
        surface = contour(made.depth_mm, 0.0, smooth=False)
        write_mesh(surface, truth / store.SURFACE)
        curves = [control_points(piece.axis_mm, piece.radius_mm) for piece in patient.pieces]
        write_curves(truth / store.CENTERLINE, curves, [surface.nearest_wall(curve)[0] for curve in curves])
        polyps = [
            {"diameter_mm": polyp.diameter_mm, "centre_mm": polyp.centre_mm.tolist(), "apex_mm": polyp.apex_mm.tolist()}
            for polyp in patient.colon.polyps
        ]
        facts = {
            "length_mm": round(sum(float(arc_of(curve)[-1]) for curve in curves), 1),
            "volume_ml": round(int(np.count_nonzero(made.lumen.values)) * made.lumen.voxel_ml, 1),
            "pieces": len(curves),
        }
        settings = {name: value for name, value in options.to_dict().items() if name not in ("out", "overwrite")}
        write_json(folder / TRUTH, {"format_version": 1, "options": settings, **facts, "polyps": polyps})
    summary = f"Made a phantom CT with {facts['length_mm'] / 10:.0f} cm of colon and {counted(len(polyps), 'polyp')}."
    return {"summary": summary, "out": str(options.out), "ct": str(options.out / CT), **facts}
