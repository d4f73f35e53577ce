import csv
import json
import shutil

import pytest
from distributed import LocalCluster

from sim2real_endo import CohortOptions, PhantomOptions, UserError, run
from sim2real_endo.errors import Stopped
from sim2real_endo.progress import Progress

SMALL = {"frames": 3, "size": 32}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    made, folder = tmp_path_factory.mktemp("phantoms"), tmp_path_factory.mktemp("scans")
    for seed, name in enumerate(["Jones_supine", "Jones_prone", "Smith"]):
        run(PhantomOptions(out=made / name, seed=seed, quick=True))
        shutil.copy(made / name / "ct.nrrd", folder / f"{name}.nrrd")
    shutil.copy(folder / "Smith.nrrd", folder / "Taylor.nrrd")
    (folder / "=Brown<b>.nrrd").write_bytes((folder / "Smith.nrrd").read_bytes()[:5000])
    return folder


@pytest.fixture(scope="module")
def cohort(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("cohort")
    return out, run(CohortOptions(input=scans, out=out, **SMALL))


def rows_by_name(out):
    def table(name):
        with (out / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    pairs = zip(table("key.csv"), table("scans.csv"), strict=True)
    return {key["path"].rpartition("/")[2].removesuffix(".nrrd"): row for key, row in pairs}


def test_a_bad_scan_and_a_copy_are_flagged_and_the_rest_go_on(cohort):
    out, result = cohort
    rows = rows_by_name(out)
    assert result["failed"] == 2 and rows["=Brown<b>"]["verdict"] == "failed"
    assert f"same scan as {rows['Smith']['scan']}" in rows["Taylor"]["remarks"]
    assert len(list(out.glob("datasets/*/*/rgb/*.png"))) == 3 * 3


def test_a_patients_scans_share_a_split_and_a_case_id(cohort):
    out, rows = cohort[0], rows_by_name(cohort[0])

    def place(name):
        row = rows[name]
        return row["split"], json.loads((out / "datasets" / row["split"] / row["scan"] / "manifest.json").read_text())[
            "case_id"
        ]

    assert place("Jones_prone") == place("Jones_supine")
    assert not set(place("Jones_prone")) & set(place("Smith"))


def test_what_gets_shared_names_no_file(cohort):
    out = cohort[0]
    shared = [out / "index.html", out / "scans.csv", *out.glob("colons/**/*.json"), *out.glob("datasets/**/*.json")]
    for path in shared:
        words = " ".join(word for word in path.read_text().split('"') if not word.startswith("data:"))
        assert not any(name in words for name in ("Jones", "Smith", "Brown")), path


def test_a_second_run_does_only_what_is_left_and_refuses_other_options(scans, cohort):
    out = cohort[0]
    shutil.rmtree(next(out.glob("datasets/*/*")))
    again = run(CohortOptions(input=scans, out=out, **SMALL))
    assert (again["segmented_now"], again["rendered_now"]) == (1, 1)
    with pytest.raises(UserError, match="made with --size 32"):
        run(CohortOptions(input=scans, out=out, frames=3, size=48))


def test_a_dask_cluster_gives_the_same_colon(scans, cohort, tmp_path):
    (tmp_path / "list.csv").write_text(f"path;split\n{scans / 'Smith.nrrd'};test\nmissing.nrrd;\n")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        result = run(CohortOptions(input=tmp_path / "list.csv", out=tmp_path / "out", scheduler=address, **SMALL))
        assert cluster.scheduler.n_tasks == 3
    assert result["failed"] == 1 and (tmp_path / "out/datasets/test/scan-0001/poses.txt").exists()
    local = cohort[0] / "colons" / rows_by_name(cohort[0])["Smith"]["scan"]
    assert (tmp_path / "out/colons/scan-0001/surface.vtp").read_bytes() == (local / "surface.vtp").read_bytes()


def test_a_copy_that_sorts_first_does_not_part_a_patients_scans(scans, tmp_path):
    for source, name in (("supine", "Copy of p1_supine"), ("supine", "p1_supine"), ("prone", "p1_prone")):
        shutil.copy(scans / f"Jones_{source}.nrrd", tmp_path / f"{name}.nrrd")
    for _ in range(2):
        run(CohortOptions(input=tmp_path, out=tmp_path / "out", render=False))
        used = [row for row in rows_by_name(tmp_path / "out").values() if row["verdict"] != "failed"]
        assert [(row["patient"], row["split"]) for row in used] == [("patient-0001", "train")] * 2


def test_resuming_an_overwrite_keeps_what_it_has_done(scans, tmp_path):
    class StopsAtRendering(Progress):
        def stage(self, name, total=None, done=0):
            if name == "Rendering":
                raise Stopped

    (tmp_path / "list.txt").write_text(str(scans / "Smith.nrrd"))
    options = CohortOptions(input=tmp_path / "list.txt", out=tmp_path / "out", overwrite=True, **SMALL)
    with pytest.raises(Stopped):
        run(options, StopsAtRendering())
    assert [run(options)["segmented_now"] for _ in range(2)] == [0, 1]
