"""From each kind of input to a lumen: a CT, a corrected segmentation of one, a label map, or a mesh."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sim2real_endo.colon.finding import Finding, find_in_ct, prepare
from sim2real_endo.colon.lumen import field_of_mask, refine_mask
from sim2real_endo.colon.scans import read_mask
from sim2real_endo.colon.surface import Surface
from sim2real_endo.colon.volume import UPRIGHT, Volume, extent_of
from sim2real_endo.colon.voxelising import closed_outward, read_mesh_mm, voxelise
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.progress import Progress


@dataclass(frozen=True)
class Source:
    kind: str
    case_id: str
    grid: Volume
    """The input's own voxels, which the segmentations are written on."""
    finding: Finding
    surface: Surface | None = None
    """The input itself, if it is a closed mesh."""


def _on_grid(mask: Volume, grid: Volume) -> Volume:
    """A mask on the voxels of `grid`, cropped; resampled only if it was drawn on other voxels."""
    low, high = extent_of(mask.values)
    mask = mask.crop(low, high).aligned_to(grid.steps_mm)
    corners = grid.to_index(mask.to_mm(np.argwhere(np.ones((2, 2, 2))) * (np.array(mask.values.shape) - 1)))
    low = np.round(corners.min(axis=0)).astype(int).clip(0, grid.values.shape)
    high = (np.round(corners.max(axis=0)).astype(int) + 1).clip(low, grid.values.shape)
    start, matrix = mask.to_index(grid.to_mm(low)), grid.steps_mm @ np.linalg.inv(mask.steps_mm)
    if np.allclose(matrix, np.eye(3), atol=1e-4):
        first = np.round(start).astype(int)
        values = mask.crop(first, first + high - low).values
    else:
        values = ndimage.affine_transform(
            mask.values, matrix.T, start, tuple(high - low), order=0, mode="grid-constant"
        )
    part = Volume(values, grid.to_mm(low), grid.steps_mm)
    if np.count_nonzero(values) * part.voxel_ml < 0.5 * np.count_nonzero(mask.values) * mask.voxel_ml:
        raise UserError("Most of the segmentation lies outside this CT. Give the CT that it was drawn on.")
    return part


def _from_ct(options: SegmentOptions, scan: Volume, remarks: list[str], progress: Progress) -> Source:
    ct = scan.aligned_to(UPRIGHT)
    try:
        if options.segmentation:
            mask = _on_grid(read_mask(options.segmentation, options.label), ct)
            progress.stage("Measuring the wall")
            quiet, _, pools = prepare(ct, options)
            finding = Finding(refine_mask(mask, quiet, pools))
        else:
            finding = find_in_ct(ct, options, progress)
    except UserError as error:
        raise UserError(" ".join([str(error), *remarks])) from None
    finding.warnings[:0] = remarks
    return Source("corrected" if options.segmentation else "ct", ct.fingerprint(), scan, finding)


def _from_mesh(options: SegmentOptions) -> Source:
    surface = read_mesh_mm(options.input, options.mesh_unit)
    mask, is_shell = voxelise(surface)
    if not mask.values.any():
        raise UserError(f"{options.input} encloses nothing. Give the surface of a lumen, closed or nearly so.")
    closed = None if is_shell else closed_outward(surface)
    finding = Finding(field_of_mask(mask, exact=False))
    if closed is None:
        cause = "has a double wall, so the lumen is taken to be its hollow" if is_shell else "is not closed"
        finding.notes.append(f"The mesh {cause}. Its surface was rebuilt from voxels.")
    return Source("mesh", mask.fingerprint(), mask, finding, closed)


def find_source(options: SegmentOptions, scan: Volume | None, remarks: list[str], progress: Progress) -> Source:
    """The lumen of an input, given the voxels that were read from it. A mesh has none."""
    if scan is None:
        return _from_mesh(options)
    if options.input_kind == "ct":
        return _from_ct(options, scan, remarks, progress)
    upright = scan.aligned_to(UPRIGHT)
    return Source("labelmap", upright.fingerprint(), scan, Finding(field_of_mask(upright)))
