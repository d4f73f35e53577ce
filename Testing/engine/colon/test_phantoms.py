"""Segmenting phantoms, against their truth."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from vtkmodules.vtkFiltersCore import vtkFeatureEdges, vtkImplicitPolyDataDistance, vtkMassProperties

from sim2real_endo.colon.mesh_files import read_mesh
from sim2real_endo.colon.store import load_geometry
from sim2real_endo.errors import UserError


def wall_distances(folder, points):
    distance = vtkImplicitPolyDataDistance(input=read_mesh(folder / "surface.vtp").to_vtk())
    return np.array([distance.EvaluateFunction(point) for point in np.asarray(points, float)])


def test_a_seed_gives_one_phantom(make_phantom, phantom):
    assert make_phantom(seed=1).ct.read_bytes() == phantom.ct.read_bytes()
    assert make_phantom(seed=2).facts["length_mm"] != phantom.facts["length_mm"]


def test_the_colon_is_kept_and_every_other_organ_named(colon, phantom):
    assert colon.dice(phantom.truth) > 0.98
    report = colon.report
    large = [pocket for pocket in report["pockets"] if pocket["volume_ml"] > 15]
    assert {pocket["kind"] for pocket in large} == {"outside air", "colon", "lung", "stomach", "small bowel"}
    for pocket in large:
        assert pocket["kept"] == phantom.truth.holds(pocket["point_mm"]) == colon.holds(pocket["point_mm"])
    assert report["length_mm"] == pytest.approx(phantom.facts["length_mm"], rel=0.02)
    assert report["volume_ml"] == pytest.approx(phantom.facts["volume_ml"], rel=0.02)
    assert report["pieces"][0]["profile"]["volume_ml"][-1] == pytest.approx(report["volume_ml"], rel=0.02)
    assert report["warnings"] == []


def test_the_surface_is_closed_and_faces_outward(colon):
    surface = read_mesh(colon.folder / "surface.vtp")
    assert vtkFeatureEdges(feature_edges=False, non_manifold_edges=True)(surface.to_vtk()).GetNumberOfCells() == 0
    a, b, c = surface.vertices_mm[surface.triangles.T].astype(float)
    assert (np.cross(a, b) * c).sum() / 6000 == pytest.approx(colon.report["volume_ml"], rel=0.01)


def test_a_noisy_fine_scan_gives_wall_polyps_and_centerline(make_phantom, run):
    phantom = make_phantom(seed=3, quick=False, pixel_mm=1.0, noise_hu=60, position="prone")
    colon = run(phantom.ct)
    true_wall = read_mesh(phantom.truth.folder / "surface.vtp").vertices_mm[::200]
    apexes = [polyp["apex_mm"] for polyp in phantom.facts["polyps"]]
    error_mm = np.abs(wall_distances(colon.folder, [*apexes, *true_wall]))
    assert error_mm[: len(apexes)].max() < 0.6
    assert error_mm.mean() < 0.15
    path = load_geometry(colon.folder).centerlines[0].points_mm
    assert np.linalg.norm(phantom.truth.curves[0][:, None] - path, axis=2).min(axis=1).mean() < 1
    # Neither the fluid's level nor the catheter is left standing in the lumen.
    ct = sitk.ReadImage(phantom.ct)
    deep = ndimage.binary_erosion(phantom.truth.mask_on(ct), iterations=2)
    assert (sitk.GetArrayViewFromImage(ct)[deep] > 200).sum() > 10_000
    assert (deep & ~colon.mask_on(ct)).sum() < 60


@pytest.mark.parametrize("seed", [4, 5, 6])
def test_collapsed_pieces_stay_apart_and_in_order(make_phantom, run, seed):
    phantom = make_phantom(seed=seed, collapses=3)
    colon = run(phantom.ct)
    assert colon.parts() == len(colon.curves) == 4
    for found, true in zip(colon.curves, phantom.truth.curves, strict=True):
        assert np.linalg.norm(found[[0, -1]] - true[[0, -1]], axis=1).max() < 15
    assert [gap["after_piece"] for gap in colon.report["gaps"]] == [1, 2, 3]
    assert "4 pieces" in colon.report["warnings"][0]


@pytest.mark.parametrize(
    ("order", "flips", "name"), [((2, 0, 1), (1, 0, 1), "a.nii.gz"), ((1, 0, 2), (0, 0, 1), "b.mha")]
)
def test_axis_order_and_format_do_not_matter(colon, phantom, run, tmp_path, order, flips, name):
    turned = sitk.Flip(sitk.PermuteAxes(sitk.ReadImage(phantom.ct), order), [bool(flip) for flip in flips])
    sitk.WriteImage(sitk.Cast(turned, sitk.sitkFloat32), tmp_path / name)
    again = run(tmp_path / name)
    assert again.dice(colon) == 1
    assert again.lumen.GetDirection() == pytest.approx(turned.GetDirection())
    assert again.report["case_id"] == colon.report["case_id"]
    np.testing.assert_allclose(again.curves[0], colon.curves[0], atol=0.05)


def test_an_oblique_scan_moves_the_result_with_it(colon, phantom, run, tmp_path):
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.15, -0.05, 0.1).GetMatrix(), (3, 3))
    ct = sitk.ReadImage(phantom.ct)
    ct.SetDirection(turn.ravel().tolist())
    ct.SetOrigin((turn @ ct.GetOrigin()).tolist())
    sitk.WriteImage(ct, tmp_path / "oblique.nrrd")
    path = load_geometry(run(tmp_path / "oblique.nrrd").folder).centerlines[0].points_mm @ turn
    assert np.linalg.norm(colon.curves[0][2:-2, None] - path, axis=2).min(axis=1).max() < 1.5


def test_a_scan_cropped_through_the_colon_keeps_it(phantom, run, tmp_path):
    sitk.WriteImage(sitk.ReadImage(phantom.ct)[34:146, :, 28:182], tmp_path / "cropped.nrrd")
    colon, ct = run(tmp_path / "cropped.nrrd"), sitk.ReadImage(tmp_path / "cropped.nrrd")
    found, true = colon.mask_on(ct), phantom.truth.mask_on(ct)
    assert true[0].any() and true[:, :, 0].any()
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.97
    assert found.sum() == sitk.GetArrayViewFromImage(colon.lumen).sum()


def test_a_colon_without_its_left_half_still_ends_at_the_cecum(phantom, run, save):
    ct = sitk.ReadImage(phantom.ct)
    hu, (z, _, x) = sitk.GetArrayFromImage(ct), np.indices(ct.GetSize()[::-1], sparse=True)
    hu[
        ndimage.binary_dilation(phantom.truth.mask_on(ct), iterations=2)
        & (z < 150)
        & ((x > 125) | ((x > 66) & (z < 85)))
    ] = 40
    colon = run(save(hu, like=ct))
    assert np.linalg.norm(colon.curves[-1][-1] - phantom.truth.curves[0][-1]) < 10
    assert colon.curves[0][0, 0] > 50


def test_any_verdict_can_be_overruled(colon, phantom, run):
    first = {pocket["kind"]: pocket for pocket in reversed(colon.report["pockets"])}
    changed = run(phantom.ct, keep=(first["stomach"]["id"],), drop=(first["colon"]["id"],))
    assert changed.holds(first["stomach"]["point_mm"]) and not changed.holds(first["colon"]["point_mm"])
    overruled = [pocket["kind"] for pocket in changed.report["pockets"] if pocket["overruled"]]
    assert overruled == ["colon", "stomach"]
    ileum = next(pocket for pocket in colon.report["pockets"] if "ileum" in pocket["reason"])
    assert run(phantom.ct, keep=(ileum["id"],)).holds(ileum["point_mm"])
    with pytest.raises(UserError, match="pocket 999"):
        run(phantom.ct, keep=(999,))


def test_the_paper_preset_is_a_threshold_and_a_shell(phantom, run):
    colon = run(phantom.ct, preset="paper")
    ct = sitk.ReadImage(phantom.ct)
    hu = sitk.GetArrayFromImage(ct)
    threshold = np.clip(hu.min() + np.ptp(hu) / 3, -900, -500)
    assert colon.report["threshold_hu"] == pytest.approx(threshold)
    gas, found = phantom.truth.mask_on(ct) & (hu < threshold), colon.mask_on(ct)
    assert 2 * (found & gas).sum() / (found.sum() + gas.sum()) > 0.97
    expected = sitk.BinaryDilate(colon.lumen, [3, 3, 3]) - colon.lumen
    shell = sitk.ReadImage(colon.folder / "shell.seg.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(shell), sitk.GetArrayViewFromImage(expected))
    mesh_ml = vtkMassProperties(input_data=read_mesh(colon.folder / "shell.vtp").to_vtk()).GetVolume() / 1000
    assert mesh_ml == pytest.approx(sitk.GetArrayViewFromImage(shell).sum() * 0.008, rel=0.05)


def test_a_corrected_segmentation_keeps_its_edit_and_the_measured_wall(colon, phantom, run, save):
    edited = sitk.GetArrayFromImage(colon.lumen)
    edited[:40] = 0
    path = save(edited, like=colon.lumen)
    rebuilt, alone = run(phantom.ct, segmentation=path), run(path, labelmap=True)
    for result in (rebuilt, alone):
        np.testing.assert_array_equal(result.mask_on(colon.lumen), edited > 0)
    assert rebuilt.report["case_id"] == colon.report["case_id"]
    wall = read_mesh(colon.folder / "surface.vtp").vertices_mm[::100]
    wall = wall[wall[:, 2] > 160]
    with_ct, without = (np.abs(wall_distances(result.folder, wall)).mean() for result in (rebuilt, alone))
    assert with_ct < 0.05 and with_ct < without / 2


def test_a_segmentation_on_other_voxels_is_resampled_and_one_elsewhere_refused(colon, phantom, run, tmp_path):
    finer = sitk.Expand(sitk.Flip(colon.lumen, [True, False, False]), [3, 1, 1], sitk.sitkNearestNeighbor)
    sitk.WriteImage(finer, tmp_path / "finer.nrrd")
    assert run(phantom.ct, segmentation=tmp_path / "finer.nrrd").dice(colon) == 1
    finer.SetOrigin((2000, 0, 0))
    sitk.WriteImage(finer, tmp_path / "elsewhere.nrrd")
    with pytest.raises(UserError, match="outside this CT"):
        run(phantom.ct, segmentation=tmp_path / "elsewhere.nrrd")
