"""DICOM series written here from the phantom, and real ones."""

import gzip
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

from sim2real_endo.colon.scans import read_ct
from sim2real_endo.colon.stacking import read_frames
from sim2real_endo.errors import UserError

PLANTED = {"PatientName": "Zyxwv^Qponm", "PatientID": "MRN7731905", "PatientBirthDate": "19470923"}
SECRETS = (b"Zyxwv", b"Qponm", b"7731905", b"19470923", b"1947-09-23")


def dataset(hu, series, **tags):
    one = pydicom.Dataset()
    one.file_meta = pydicom.dataset.FileMetaDataset()
    one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    one.update({"SOPClassUID": CTImageStorage, "SOPInstanceUID": generate_uid(), "Modality": "CT", **PLANTED})
    one.update({"SeriesNumber": series, "SeriesInstanceUID": f"1.2.3.7731905.{series}", "PatientPosition": "FFS"})
    one.update({"SeriesDescription": "Zyxwv supine", "RescaleIntercept": -2048, "RescaleSlope": 1, **tags})
    one.set_pixel_data((hu + 2048).astype(np.uint16), "MONOCHROME2", 16)
    return one


def write_series(folder, pictures, positions, series=1, orientation=(1, 0, 0, 0, 1, 0), spacing=(2, 2)):
    folder.mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(0).permutation(len(pictures))
    for name, picture, position in zip(names, pictures, positions, strict=True):
        place = {"ImagePositionPatient": np.round(position, 4).tolist(), "PixelSpacing": list(spacing)}
        one = dataset(picture, series, ImageOrientationPatient=np.round(orientation, 7).tolist(), **place)
        one.save_as(folder / f"S{series}_{name}", enforce_file_format=True)


@pytest.fixture(scope="module")
def slices(phantom):
    ct = sitk.ReadImage(phantom.ct)
    return sitk.GetArrayFromImage(ct), np.array(
        [ct.TransformIndexToPhysicalPoint((0, 0, k)) for k in range(ct.GetDepth())]
    )


def test_no_output_or_message_names_the_patient(slices, colon, tmp_path):
    write_series(tmp_path / "scan" / "nested", *slices)
    write_series(tmp_path / "scan" / "nested", slices[0][:3], slices[1][:3], series=2)
    (tmp_path / "scan" / "nested" / "Thumbs.db").write_bytes(b"x")
    said, codes = b"", []
    for name, flags in (("several", []), ("short", ["--series", "2"]), ("whole", ["--series", "1", "--export", "stl"])):
        command = [
            sys.executable,
            "-m",
            "sim2real_endo",
            "segment",
            tmp_path / "scan",
            "--out",
            tmp_path / "out" / name,
        ]
        done = subprocess.run([*command, *flags], capture_output=True)
        said, codes = said + done.stdout + done.stderr, [*codes, done.returncode]
    assert codes[0] and codes[1] and not codes[2]
    assert b"1: 210 axial slices" in said and b"Traceback" not in said
    written = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    written += [gzip.decompress(content.split(b"\n\n", 1)[1]) for content in written if content.startswith(b"NRRD")]
    assert len(written) >= 10
    assert not [secret for secret in SECRETS for content in (said, *written) if secret in content]
    assert (tmp_path / "out/whole/centerline.mrk.json").read_text() == (
        colon.folder / "centerline.mrk.json"
    ).read_text()


def test_a_header_of_a_converted_scan_is_not_passed_on(phantom, run, tmp_path):
    ct = sitk.ReadImage(phantom.ct)
    for tag, value in PLANTED.items():
        ct.SetMetaData(tag, value)
    sitk.WriteImage(ct, tmp_path / "Zyxwv.nrrd")
    assert b"19470923" in (tmp_path / "Zyxwv.nrrd").read_bytes()
    folder = run(tmp_path / "Zyxwv.nrrd").folder
    assert not [secret for secret in SECRETS for path in folder.iterdir() if secret in path.read_bytes()]


def test_missing_slices_are_reported_and_a_long_gap_cuts_the_colon(slices, colon, run, tmp_path):
    present = np.setdiff1d(np.arange(len(slices[0])), [60, *range(98, 106)])
    write_series(tmp_path / "scan", slices[0][present], slices[1][present])
    result = run(tmp_path / "scan")
    assert "1 between 118.0 and 122.0 mm; 8 between 194.0 and 212.0 mm" in result.report["warnings"][0]
    ct = sitk.GetImageFromArray(slices[0])
    ct.SetOrigin(slices[1][0].tolist())
    ct.SetSpacing((2, 2, 2))
    found, whole = result.mask_on(ct), colon.mask_on(ct)
    assert not found[99:105].any()
    assert (found != whole)[115:].sum() < 0.005 * whole[115:].sum()


def test_tilted_uneven_slices_put_every_value_where_it_was_measured(tmp_path):
    def field(points):
        return points @ [3, 7, 5]

    down = np.array([0, np.cos(0.3), -np.sin(0.3)])
    positions = np.array([(-10, -20, z) for z in (0, 2, 4, 5.3, 8.1, 10.9, 13.7)])
    rows, columns = np.indices((60, 50))
    offsets = rows[..., None] * down * 0.8 + columns[..., None] * np.array([0.5, 0, 0])
    pictures = np.round(field(positions[:, None, None] + offsets))
    pictures[:, :, :2] = -1000
    write_series(tmp_path, pictures, positions, orientation=(1, 0, 0, *down), spacing=(0.8, 0.5))
    ct, remarks = read_ct(tmp_path)
    assert "uneven" in remarks[0] and "17.2 degrees" in remarks[1]
    index = np.argwhere(np.ones(ct.values.shape))
    index = index[(index[:, 1] > 8) & (index[:, 1] < 55) & (index[:, 2] > 3)]
    np.testing.assert_allclose(ct.values[tuple(index.T)], field(ct.to_mm(index)), atol=2)


def test_one_file_of_many_frames_is_placed_by_its_frames(slices, tmp_path):
    def group(**sequences):
        item = pydicom.Dataset()
        for name, tags in sequences.items():
            setattr(item, name, [pydicom.Dataset()])
            getattr(item, name)[0].update(tags)
        return item

    levels = [103, 102, 100, 99]
    one = dataset(slices[0][levels], 1, SOPClassUID=EnhancedCTImageStorage)
    del one.RescaleIntercept, one.RescaleSlope
    one.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
            PixelMeasuresSequence={"PixelSpacing": [2, 2]},
            PixelValueTransformationSequence={"RescaleIntercept": -2048, "RescaleSlope": 1, "RescaleType": "HU"},
        )
    ]
    one.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence={"ImagePositionPatient": slices[1][level].tolist()}) for level in levels
    ]
    one.save_as(tmp_path / "all.dcm", enforce_file_format=True)
    ct, remarks = read_ct(tmp_path / "all.dcm")
    np.testing.assert_array_equal(ct.values[[4, 3, 1, 0]], slices[0][levels])
    assert "missing" in remarks[0]


def test_copies_count_once_and_damage_is_named(slices, tmp_path, capfd):
    write_series(tmp_path, slices[0][100:105], slices[1][100:105])
    whole = (tmp_path / "S1_2").read_bytes()
    (tmp_path / "S1_2 - Copy").write_bytes(whole)
    np.testing.assert_array_equal(read_ct(tmp_path)[0].values, slices[0][100:105])
    (tmp_path / "S1_2 - Copy").write_bytes(whole[:-2] + b"\x00\x01")
    with pytest.raises(UserError, match="more than one scan"):
        read_ct(tmp_path)
    (tmp_path / "S1_2 - Copy").unlink()
    (tmp_path / "S1_2").write_bytes(whole[:-5000])
    with pytest.raises(UserError, match="S1_2 is cut short"):
        read_ct(tmp_path)
    assert capfd.readouterr() == ("", "")


def test_every_codec_gives_the_same_slice(real_data):
    plain = pydicom.dcmread(real_data / "dicom/codecs/LittleEndianExplicit.dcm")
    files = list((real_data / "dicom/codecs").iterdir())
    assert len(files) == 7
    for path in files:
        np.testing.assert_array_equal(read_frames(path)[0], plain.pixel_array + int(plain.RescaleIntercept))
    with pytest.raises(UserError, match="single slice"):
        read_ct(real_data / "dicom/codecs")


def test_real_missing_slices_are_placed_and_reported(real_data, run):
    folder = real_data / "dicom/missing_slices"
    ct, _ = read_ct(folder)
    for path in folder.iterdir():
        one = pydicom.dcmread(path)
        index = ct.to_index(np.array(one.ImagePositionPatient, float))
        np.testing.assert_allclose(index, [round(index[0]), 0, 0], atol=0.01)
        np.testing.assert_array_equal(ct.values[round(index[0])], one.pixel_array + int(one.RescaleIntercept))
    with pytest.raises(UserError, match=r"missing \(43 between .*; 35 between"):
        run(folder)


def test_real_tilted_series_are_listed_without_the_localiser(real_data):
    folder = real_data / "dicom/two_tilted_series_and_localiser"
    with pytest.raises(UserError, match=r"--series:\n  1: 5 axial.*18.5 degrees\n  2: 4 axial.*16.5 degrees$"):
        read_ct(folder)
    assert "16.5 degrees" in read_ct(folder, 2)[1][0]
    remarks = read_ct(real_data / "dicom/tilt_uneven_spacing")[1]
    assert "uneven" in remarks[0] and "18.5 degrees" in remarks[-1]
