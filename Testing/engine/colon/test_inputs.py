"""Label maps and meshes as input, and input that must be refused."""

import numpy as np
import pytest
import SimpleITK as sitk

from sim2real_endo.colon.command import segment
from sim2real_endo.colon.mesh_files import read_mesh, write_mesh
from sim2real_endo.colon.meshes import export_mesh
from sim2real_endo.colon.surface import Surface
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import SegmentOptions


@pytest.fixture
def refused(tmp_path, capfd):
    """Check that an input gives one message, with nothing printed and nothing left behind."""

    def refused(source, message, **options):
        with pytest.raises(UserError, match=message):
            segment(SegmentOptions(input=source, out=tmp_path / "results" / "colon", **options))
        assert not list(tmp_path.glob("results/*"))
        assert capfd.readouterr() == ("", "")

    return refused


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.nii", "ct.nii.gz", "ct.mha"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_file_is_refused(phantom, refused, tmp_path, name, compress):
    path = tmp_path / name
    sitk.WriteImage(sitk.ReadImage(phantom.ct)[:, :, 100:120], path, compress)
    path.write_bytes(path.read_bytes()[:-2000])
    refused(path, "cut short")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda hu: (hu + 1100).astype(np.uint16), "not Hounsfield"),
        (lambda hu: np.clip((hu + 1000) / 8, 0, 255).astype(np.uint8), "not Hounsfield"),
        (lambda hu: (hu / 1000).astype(np.float32), "not Hounsfield"),
        (lambda hu: hu < -500, "--labelmap"),
        (lambda hu: hu[100], "not a 3D volume"),
        (lambda hu: hu[100:101], "not a 3D volume"),
        (lambda hu: np.stack([hu[:9], hu[:9]]), "not a 3D volume|values to a voxel"),
        (lambda hu: hu[185:], "No distended colon.*--insist"),
        (lambda hu: hu[:3], "No distended colon"),
        (lambda hu: np.full_like(hu, -1000), "No distended colon"),
    ],
)
def test_what_is_not_a_colonography_is_refused(phantom, refused, save, change, message):
    refused(save(change(sitk.GetArrayFromImage(sitk.ReadImage(phantom.ct))), voxel_mm=2), message)


def test_a_huge_volume_is_refused_from_its_header(refused, tmp_path):
    path = tmp_path / "huge.nrrd"
    path.write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 2048 2048 4000\nendian: little\nencoding: gzip\n\n")
    refused(path, "limit is 1,073,741,824")


@pytest.mark.parametrize("name", ["notes.txt", "a.nrrd", "a.stl", "a.obj", "a.ply", "a.vtp", "a.vtk", "a.glb", "a.dcm"])
def test_a_file_of_another_kind_is_named(refused, tmp_path, name):
    refused(tmp_path / name, "does not exist")
    (tmp_path / name).write_text("Dear colleague, the scan follows.\n")
    refused(tmp_path / name, name)


@pytest.mark.parametrize("ending", ["stl", "ply", "vtp"])
def test_a_truncated_mesh_is_refused(colon, refused, tmp_path, ending):
    whole = (colon.folder / f"surface.{ending}").read_bytes()
    (tmp_path / f"cut.{ending}").write_bytes(whole[: len(whole) * 3 // 4])
    refused(tmp_path / f"cut.{ending}", "cut short")


def test_an_earlier_result_and_a_correction_in_it_are_safe(colon, phantom):
    with pytest.raises(UserError, match="--overwrite"):
        segment(SegmentOptions(input=phantom.ct, out=colon.folder))
    with pytest.raises(UserError, match="could delete"):
        segment(SegmentOptions(input=colon.folder / "lumen.seg.nrrd", out=colon.folder, overwrite=True))


def test_several_labels_need_a_choice(colon, phantom, refused, run, save):
    labels = sitk.GetArrayFromImage(colon.lumen) * 20
    labels[:3] = 5
    path = save(labels, like=colon.lumen)
    refused(path, r"\(5, 20\).*--label", labelmap=True)
    refused(path, "no voxel of value 7", labelmap=True, label=7)
    refused(phantom.ct, "intensities", labelmap=True)
    assert run(path, labelmap=True, label=20).dice(colon) == 1


@pytest.mark.parametrize("ending", ["stl", "obj", "ply"])
def test_exports_hold_the_same_triangles(colon, ending):
    ours, exported = (read_mesh(colon.folder / f"surface.{name}") for name in ("vtp", ending))
    np.testing.assert_allclose(exported.vertices_mm[exported.triangles], ours.vertices_mm[ours.triangles], atol=1e-3)


def test_a_mesh_that_cannot_be_written_is_not_called_a_fault(colon, tmp_path):
    with pytest.raises(UserError, match="Check that its folder exists"):
        write_mesh(read_mesh(colon.folder / "surface.vtp"), tmp_path / "missing" / "surface.stl")


def test_a_closed_mesh_is_kept_as_it_is(colon, refused, run, tmp_path):
    surface = read_mesh(colon.folder / "surface.vtp")
    write_mesh(Surface(surface.vertices_mm / 10, surface.triangles[:, ::-1].copy()), tmp_path / "inward_cm.stl")
    refused(tmp_path / "inward_cm.stl", "--mesh-unit")
    result = run(tmp_path / "inward_cm.stl", mesh_unit="cm")
    assert result.dice(colon) > 0.98
    kept = read_mesh(result.folder / "surface.vtp")
    a, b, c = kept.vertices_mm[kept.triangles.T].astype(float)
    assert len(a) == len(surface.triangles)
    assert (np.cross(a, b) * c).sum() / 6000 == pytest.approx(colon.report["volume_ml"], rel=0.01)


def test_an_open_mesh_and_a_shell_give_the_lumen(colon, run, tmp_path):
    surface = read_mesh(colon.folder / "surface.vtp")
    heights_mm = surface.vertices_mm[surface.triangles[:, 0], 2]
    write_mesh(
        Surface(surface.vertices_mm, surface.triangles[heights_mm > heights_mm.min() + 6]), tmp_path / "open.ply"
    )
    export_mesh(colon.folder, tmp_path / "shell.stl", "shell")
    for name in ("open.ply", "shell.stl"):
        result = run(tmp_path / name)
        assert result.dice(colon) > 0.97
        assert result.report["length_mm"] == pytest.approx(colon.report["length_mm"], rel=0.03)
