"""--overwrite leaves what a fresh run would write, and whatever the user had saved in the folder."""

import shutil

import numpy as np
import pytest

from sim2real_endo import RenderOptions, TrainOptions, UserError, run
from sim2real_endo.cohort.layout import CohortFolder
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.jobs.claim import create_job
from sim2real_endo.jobs.status import Status
from sim2real_endo.storage import staged_folder, write_json


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return set(names)


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_colon(tmp_path):
    def write(*names):
        with staged_folder(tmp_path, overwrite=True, marker="report.json") as staging:
            write_json(staging / "report.json", {"format_version": 1})
            return {"report.json", *save(staging, *names)}

    write("surface.vtp", "shell.stl", "truth/a")
    mine = save(tmp_path, "notes.docx", "corrected.seg.nrrd", "truth/b", "frames/preview.png")
    fresh = write("surface.vtp", "truth/a")
    assert files(tmp_path) == fresh | mine


def test_a_dataset(tmp_path):
    def render(name, **options):
        run(RenderOptions(scene="laparoscopy", size=32, workers=1, out=tmp_path / name, overwrite=True, **options))
        return files(tmp_path / name)

    render("out", frames=3, path="flight", flow=True, normals=True, video=True, layouts=("c3vd", "simcol3d", "paper"))
    mine = save(tmp_path / "out", "notes.txt", "rgb/000001 marked.png", "paper/draft.tex", "predicted/depth/000000.png")
    assert render("out", frames=2) == render("fresh", frames=2) | mine
    assert not (tmp_path / "out/flow").exists()
    with pytest.raises(UserError, match="did not write"):
        render("out", frames=1, layouts=("paper",))
    assert mine < files(tmp_path / "out")


def test_predictions(tmp_path):
    def predict(name):
        write_image(tmp_path / name / f"{name}.png", np.full((32, 32, 3), (200, 90, 80), np.uint8))
        with (
            open_frames(tmp_path / name) as frames,
            PredictionsWriter(tmp_path / "out", frames, kind="mask", model={}, overwrite=True) as writer,
        ):
            writer.write(frames.read(0), np.zeros((32, 32), np.float32))
        return {"manifest.json", "source.json", f"mask/{name}.png", f"overlay/{name}.jpg"}

    predict("first")
    mine = save(tmp_path / "out", "figure.png", "mask/first corrected.png", "overlay/for the talk.jpg")
    assert predict("second") | mine == files(tmp_path / "out")


def test_a_run(tmp_path):
    options = TrainOptions(task="depth", sim=["frames"], out=tmp_path, overwrite=True)
    create_job(tmp_path, options)
    fresh = files(tmp_path)
    Status("train", state="finished").write(tmp_path)
    save(tmp_path, "model.safetensors", "translation/checkpoint.safetensors", "translated/sim-1/rgb/000000.png")
    mine = save(tmp_path, "best model.safetensors", "previews/figure 2.png", "report/report.html")
    create_job(tmp_path, options)
    assert files(tmp_path) == fresh | mine


def test_a_cohort(tmp_path):
    save(tmp_path, "index.html", "colons/scan-0001/surface.vtp", "datasets/test/scan-0001/rgb/000000.png")
    mine = save(tmp_path, "ethics.pdf", "colons/notes.txt")
    save(tmp_path, "colons/scan-0001/corrected.seg.nrrd")
    before = files(tmp_path)
    with pytest.raises(UserError, match=r"corrected\.seg\.nrrd"):
        CohortFolder(tmp_path).clear()
    assert files(tmp_path) == before
    shutil.move(tmp_path / "colons/scan-0001/corrected.seg.nrrd", tmp_path)
    CohortFolder(tmp_path).clear()
    assert files(tmp_path) == {*mine, "corrected.seg.nrrd"} and not (tmp_path / "datasets").exists()
