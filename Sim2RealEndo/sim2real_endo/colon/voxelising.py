"""The inside of a surface mesh, which may have holes, overlapping parts or a double wall."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkPolyDataNormals

from sim2real_endo.colon.filters import dilate, dilate_ball, erode, islands
from sim2real_endo.colon.mesh_files import GLTF_ENDINGS, read_mesh
from sim2real_endo.colon.surface import Surface
from sim2real_endo.colon.volume import UPRIGHT, Volume
from sim2real_endo.errors import UserError

_VOXEL_MM = 0.8
_WIDEST_PLUG_VOXELS = 8
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_PLAUSIBLE_MM = (70.0, 2000.0)


def read_mesh_mm(path: Path, unit: str | None) -> Surface:
    """A mesh in millimetres, with duplicate points merged and the triangles of each part wound alike."""
    mesh = read_mesh(path)
    assumed = unit or ("m" if path.suffix.lower() in GLTF_ENDINGS else "mm")
    vertices_mm = mesh.vertices_mm * np.float32(_MM_PER_UNIT[assumed])
    size_mm = np.ptp(vertices_mm, axis=0)
    if not (10 if unit else _PLAUSIBLE_MM[0]) <= size_mm.max() <= _PLAUSIBLE_MM[1] or size_mm.prod() > 3e8:
        raise UserError(
            f"Read in {assumed}, {path} is {size_mm.max():,.4g} mm across, which is not the size of a colon. "
            "Give its unit with --mesh-unit."
        )
    merged = vtkCleanPolyData()(Surface(vertices_mm, mesh.triangles).to_vtk())
    return Surface.from_vtk(vtkPolyDataNormals(splitting=False, consistency=True)(merged))


def _crossings(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where triangles, (m, 3 corners, 3 axes) in voxels, cut the grid's lines along axis 0; and which way they face."""
    low = np.ceil(corners[:, :, 1:].min(axis=1)).astype(int)
    size = np.floor(corners[:, :, 1:].max(axis=1)).astype(int) + 1 - low
    count = size.prod(axis=1)
    triangle = np.repeat(np.arange(len(corners)), count)
    place = np.arange(len(triangle)) - (count.cumsum() - count)[triangle]
    line = low[triangle] + np.stack(np.divmod(place, size[triangle, 1]), axis=1)
    rows, columns = np.moveaxis(corners[triangle, :, 1:] - line[:, None], 2, 0)
    weights = rows[:, [1, 2, 0]] * columns[:, [2, 0, 1]] - rows[:, [2, 0, 1]] * columns[:, [1, 2, 0]]
    hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    area = weights[hit].sum(axis=1)
    depth = (weights[hit] * corners[triangle[hit], :, 0]).sum(axis=1) / area
    return np.column_stack([np.ceil(depth).astype(int), line[hit]]), np.sign(area).astype(np.int8)


def voxelise(surface: Surface) -> tuple[Volume, bool]:
    """A voxel is inside if it is so seen from at least four of six sides. Also says whether the wall was double."""
    # The odd offset keeps the grid's lines off the edges of a mesh that was itself made on a grid.
    origin_mm = surface.vertices_mm.min(axis=0) - _VOXEL_MM * (_WIDEST_PLUG_VOXELS + np.array([2.3719, 2.4127, 2.2843]))
    shape = (np.ptp(surface.vertices_mm, axis=0)[::-1] / _VOXEL_MM).astype(int) + 2 * _WIDEST_PLUG_VOXELS + 7
    votes = Volume(np.zeros(shape, np.uint8), origin_mm, UPRIGHT * _VOXEL_MM)
    vertices = votes.to_index(surface.vertices_mm)
    for axes in ([0, 1, 2], [1, 0, 2], [2, 0, 1]):
        winding = np.zeros(shape[axes], np.int8)
        for triangles in np.array_split(surface.triangles, 1 + len(surface.triangles) // 20_000):
            voxels, facing = _crossings(vertices[triangles][:, :, axes])
            np.add.at(winding, tuple(voxels.T), facing)
        for level in range(1, len(winding)):
            winding[level] += winding[level - 1]
        seen = (winding != 0).view(np.uint8) + (winding != winding[-1]).view(np.uint8)
        np.add(votes.values, seen.transpose(np.argsort(axes)), out=votes.values)
    solid = votes.values >= 4
    hollow = _hollow_of(solid)
    return votes.holding(solid if hollow is None else hollow), hollow is not None


def _hollow_of(solid: np.ndarray) -> np.ndarray | None:
    """What a mesh of the wall encloses, with its open ends plugged; None if the mesh is of the lumen itself."""
    if np.count_nonzero(erode(solid, 5)) > 0.15 * np.count_nonzero(solid):
        return None
    for plug in (0, 3, _WIDEST_PLUG_VOXELS):
        sealed, hollow = dilate(solid, plug), np.zeros_like(solid)
        enclosed = islands(sealed, true_below=0)
        hollow.ravel()[enclosed] = True
        for _ in range(2 * plug):
            hollow = dilate_ball(hollow, 1) > solid
        if np.count_nonzero(hollow) > 0.3 * np.count_nonzero(solid):
            return hollow
    return None


def closed_outward(surface: Surface) -> Surface | None:
    """The surface with its normals pointing out, if it is closed."""
    first, second = surface.triangles.ravel().astype(np.int64), surface.triangles[:, [1, 2, 0]].ravel().astype(np.int64)
    count = len(surface.vertices_mm)
    if not np.array_equal(np.sort(first * count + second), np.sort(second * count + first)):
        return None
    parts, part = connected_components(sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count)))
    a, b, c = surface.vertices_mm[surface.triangles.T].astype(float)
    volumes = np.bincount(part[surface.triangles[:, 0]], (np.cross(a, b) * c).sum(axis=1), parts)
    inverted = (volumes < 0)[part[surface.triangles[:, :1]]]
    return Surface(surface.vertices_mm, np.where(inverted, surface.triangles[:, ::-1], surface.triangles))
