from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.colon.test_dicom import write_series
from sim2real_endo.cohort.register import Register
from sim2real_endo.cohort.scan import Scan
from sim2real_endo.cohort.scan_folder import find_scans, guess_patients
from sim2real_endo.cohort.scan_list import read_scan_list
from sim2real_endo.cohort.splits import assign_splits
from sim2real_endo.errors import UserError

CLEAN = "path,patient,split\nscans/a é.nrrd,p1,train\nscans/b.nrrd,p2,\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    return read_scan_list(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Colon study, 2026;;\n;;\n" + CLEAN.replace(",", ";") + ";;\n\n",
        "Scan\n" + CLEAN,
        'Notes,Patient ID,Split,File path\n"a, b",P1,Training,"""scans/a é.nrrd"""\n,p2,,scans/b.nrrd',
    ],
)
def test_a_list_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    expected = [Scan(tmp_path / "scans/a é.nrrd", None, "p1", "train"), Scan(tmp_path / "scans/b.nrrd", None, "p2")]
    assert read(tmp_path, text) == expected


def test_a_bare_list_of_paths_needs_no_heading(tmp_path):
    (tmp_path / "a, b.nrrd").touch()
    assert [scan.path.name for scan in read(tmp_path, "a, b.nrrd\r\nc.nrrd\r\n")] == ["a, b.nrrd", "c.nrrd"]


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (CLEAN, "cp1252", "CSV UTF-8"),
        (CLEAN, "utf-16", "CSV UTF-8"),
        (CLEAN.replace("path", "where"), "utf-8", "no column headed path"),
        (CLEAN.replace("p2", ""), "utf-8", "line 3, has no patient"),
        (CLEAN.replace("p2", "1.23457E+15"), "utf-8", "line 3, .* lost its digits"),
        (CLEAN.replace("train", "tarin"), "utf-8", "line 2, has the split 'tarin'"),
    ],
)
def test_an_ambiguous_list_gets_its_cause_named(tmp_path, text, encoding, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, encoding)


@pytest.mark.parametrize(
    "names",
    [
        ["p1_supine.nrrd", "P1-Prone.nii.gz", "p10_supine.nrrd"],
        ["supine/p1.nrrd", "prone/p1.nrrd", "prone/p2.nrrd"],
        ["ct/p1/first.mha", "ct/p1/second.mha", "ct/p2/first.mha"],
    ],
)
def test_two_scans_of_a_patient_are_told_from_another_patients(names):
    first, second, other = guess_patients([Scan(Path("/data", name)) for name in names])
    assert first.patient == second.patient != other.patient


def test_a_patient_cannot_be_put_in_two_splits():
    with pytest.raises(UserError, match="test and train"):
        Register().enrol([Scan(Path("a"), None, "p", "train"), Scan(Path("b"), None, "p", "test")])


@given(st.integers(3, 60), st.integers(0, 40), st.integers(0, 99))
def test_splits_follow_the_shares_and_hold_as_the_cohort_grows(first, more, seed):
    patients = [f"p{number}" for number in range(first + more)]
    earlier = assign_splits(patients[:first], {}, 0.2, 0.1, seed)
    later = assign_splits(patients, earlier, 0.2, 0.1, seed)
    assert earlier.items() <= later.items() and set(earlier.values()) == {"train", "validation", "test"}
    counts = Counter(later.values())
    assert abs(counts["validation"] - 0.2 * len(patients)) <= 1 and abs(counts["test"] - 0.1 * len(patients)) <= 1


@pytest.mark.parametrize("heading", ["patient", "Patient no.", "Case ID", "MRN", "subject_name"])
@pytest.mark.parametrize("spellings", [("0", "000"), ("7", "7.0"), ("M\u00fcller", "Mu\u0308ller")])
def test_a_patient_is_one_however_the_list_spells_them(tmp_path, heading, spellings):
    text = "path,{}\na.nrrd,{}\nb.nrrd,{}\nc.nrrd,70\n".format(heading, *spellings)
    first, second, other = guess_patients(read(tmp_path, text))
    assert first.patient == second.patient != other.patient


def test_segmentations_are_not_scans_unless_asked_for_and_damaged_dicom_is_not_lost(tmp_path):
    for name in ("p1.nrrd", "p1.SEG.nrrd", "colon/lumen.seg.nrrd", "colon/shell.seg.nrrd", "clip.seq.nrrd"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write_series(tmp_path / "p2", np.zeros((2, 4, 4)), [(0, 0, 0), (0, 0, 1)], spacing=(0, 0))

    def found(labelmaps):
        return {scan.path.name for scan in find_scans(tmp_path, tmp_path / "out", labelmaps)}

    assert found(False) == {"p1.nrrd", "p2"} and found(True) - found(False) == {"p1.SEG.nrrd", "lumen.seg.nrrd"}


def test_listed_dicom_goes_by_its_patient_id_at_any_depth(tmp_path):
    for name in ("march/study/ct", "april/study/ct"):
        write_series(tmp_path / name, np.zeros((2, 4, 4)), [(0, 0, 0), (0, 0, 1)])
    first, second = guess_patients(read(tmp_path, "path\nmarch\napril\n"))
    assert first.patient == second.patient
