"""report.json: the measurements, and in plain sentences whatever deserves a second look."""

from typing import Any

import numpy as np

from sim2real_endo.colon.finding import Finding
from sim2real_endo.colon.inputs import Source
from sim2real_endo.colon.measures import MeasuredPiece, describe_gaps
from sim2real_endo.colon.store import FORMAT_VERSION

_USUAL_LENGTH_MM = (1000, 2500)
_THICK_SLICE_MM = 3.0


def _doubts(finding: Finding, pieces: list[MeasuredPiece], gaps: list[dict[str, Any]], length_mm: float) -> list[str]:
    doubts = []
    if gaps:
        sizes = ", ".join(f"{gap['distance_mm']:.0f}" for gap in gaps)
        doubts.append(
            f"The colon is in {len(pieces)} pieces, {sizes} mm apart: it is collapsed or not scanned between them."
        )
    if not _USUAL_LENGTH_MM[0] <= length_mm <= _USUAL_LENGTH_MM[1]:
        guess = "part of it may be missing" if length_mm < _USUAL_LENGTH_MM[0] else "small bowel may be included"
        doubts.append(f"At {length_mm / 10:.0f} cm the path is not the usual length of a colon: {guess}.")
    elif pieces[-1].centerline.points_mm[-1, 0] > pieces[0].centerline.points_mm[0, 0] + 20:
        doubts.append("The path ends on the patient's left, where the cecum seldom lies. Check its ends.")
    for number, piece in enumerate(pieces, 1):
        line = piece.centerline
        if line.radius_mm.min() < 2:
            doubts.append(
                f"Piece {number} narrows to {2 * line.radius_mm.min():.0f} mm across, "
                f"{line.arc_mm[line.radius_mm.argmin()] / 10:.0f} cm from its start."
            )
        if piece.bypassed_ml > max(20, 0.03 * piece.volume_ml[-1]):
            doubts.append(
                f"The path misses about {piece.bypassed_ml:.0f} mL of piece {number}: a loop, or attached small bowel."
            )
    for pocket in finding.pockets:
        if pocket.doubtful:
            doubt = (
                "was kept for where it lies; its shape could also be small bowel or stomach"
                if pocket.kept
                else "was dropped, but has the width or the folds of colon"
            )
            doubts.append(f"Pocket {pocket.id} ({pocket.volume_ml:.0f} mL) {doubt}.")
    if (thickest_mm := finding.lumen.spacing_mm.max()) > _THICK_SLICE_MM:
        doubts.append(f"With voxels {thickest_mm:.1f} mm long, folds and small polyps are lost.")
    return doubts


def build_report(source: Source, preset: str, pieces: list[MeasuredPiece], volume_ml: float) -> dict[str, Any]:
    finding = source.finding
    length_mm = sum(piece.centerline.length_mm for piece in pieces)
    gaps = describe_gaps(pieces)
    count = "one piece" if len(pieces) == 1 else f"{len(pieces)} pieces"
    return {
        "format_version": FORMAT_VERSION,
        "case_id": source.case_id,
        "source": source.kind,
        "preset": preset,
        "summary": f"Found {length_mm / 10:.0f} cm of colon in {count}, holding {volume_ml:,.0f} mL.",
        "length_mm": round(length_mm, 1),
        "volume_ml": round(volume_ml, 1),
        "tagged_fluid_ml": round(finding.fluid_ml, 1),
        "threshold_hu": finding.threshold_hu,
        "spacing_mm": np.round(finding.lumen.spacing_mm[::-1], 4).tolist(),
        "warnings": finding.warnings + _doubts(finding, pieces, gaps, length_mm),
        "notes": finding.notes,
        "pockets": [pocket.describe() for pocket in finding.pockets],
        "pieces": [piece.describe() for piece in pieces],
        "gaps": gaps,
    }
