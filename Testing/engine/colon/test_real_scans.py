import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from sim2real_endo.colon.store import load_geometry
from sim2real_endo.errors import UserError


def assert_flyable(colon, clearance_mm):
    for line in load_geometry(colon.folder).centerlines:
        assert all(colon.holds(point) for point in line.points_mm)
        assert line.radius_mm.min() > clearance_mm


def test_the_supine_scan_gives_its_two_pieces(real_data, run):
    colon = run(real_data / "ct/supine.nrrd")
    assert colon.parts() == 2
    # The gas below -800 HU is about 500 and 360 mL; the wall lies a little further out.
    assert [piece["volume_ml"] for piece in colon.report["pieces"]] == pytest.approx([600, 385], rel=0.08)
    left, right = colon.curves
    assert left[0, 2] < -410 and left[:, 2].max() > -125
    assert right[0, 2] > -215 and right[-1, 2] < -320
    assert_flyable(colon, 2)


def test_tagged_fluid_joins_the_prone_scan_without_lungs_or_small_bowel(real_data, run):
    colon = run(real_data / "ct/prone_tagged.nrrd")
    assert colon.parts() == len(colon.curves) == 1
    assert colon.report["warnings"] == []
    ct = sitk.ReadImage(real_data / "ct/prone_tagged.nrrd")
    hu, lumen = sitk.GetArrayViewFromImage(ct)[::2, ::2, ::2], colon.mask_on(ct)[::2, ::2, ::2]
    assert not lumen[-3:].any()
    # The colon's fluid is about 750 HU, and the small bowel's about half of that.
    assert (lumen & (hu > 600)).sum() * 0.00288 > 300
    assert (ndimage.binary_erosion(lumen) & (hu > 150) & (hu < 450)).sum() * 0.00288 < 30
    assert_flyable(colon, 3)


def test_the_tangled_mask_is_flown_from_the_rectum_through_every_loop(real_data, run):
    colon = run(real_data / "ct/tangled_lumen_mask.nrrd", labelmap=True)
    (curve,) = colon.curves
    assert curve[0, 2] < curve[:, 2].min() + 1 and np.ptp(curve[:, 2]) > 330
    assert colon.report["length_mm"] > 2700
    assert not any("misses" in warning for warning in colon.report["warnings"])
    assert_flyable(colon, 3)


@pytest.mark.parametrize("name", ["chest.nrrd", "unprepared_abdomen.nrrd"])
def test_a_scan_without_a_distended_colon_needs_insisting(real_data, run, name):
    with pytest.raises(UserError, match=r"No distended colon.*--insist"):
        run(real_data / "ct" / name)
    assert "No distended colon" in run(real_data / "ct" / name, insist=True).report["warnings"][0]


def test_the_atlas_is_a_wall_in_metres_with_y_up(real_data, run):
    colon = run(real_data / "ct/atlas_colon.glb")
    (curve,) = colon.curves
    assert 1200 < colon.report["length_mm"] < 1700
    assert curve[0, 2] < curve[:, 2].min() + 5 and curve[-1, 0] < curve[0, 0] - 50
    assert_flyable(colon, 4)
