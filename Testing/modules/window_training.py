"""The Train and Set-up tabs."""

import os
import sys
from pathlib import Path
from unittest import mock

import qt
import slicer
from driving import press, wait_until
from reviewing import TINY, add_sequence, fresh_panel, settle, slope, tissue, write_dataset, write_predictions

from sim2real_endo.consent import require_consent
from sim2real_endo.jobs.job import Job
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.requirements import REQUIREMENTS, Requirement
from Sim2RealEndoCommon import batch, installer
from Sim2RealEndoCommon.preferences import PRETRAINED_FOLDER
from Sim2RealEndoLib import reviewLogic, setupLogic
from wheels import write_wheel


def state(jobs, row=0):
    return jobs.table.item(row, 2).text()


def start_a_long_run(folder):
    """For test_restart.py, which ends this Slicer while the run goes on."""
    panel = fresh_panel(folder, "train")
    train = panel.train
    press(train.startButton)
    assert "no simulated data" in train.status.error and not train.jobs.table.visible
    train.options.fields["sim"].paths[0].edit.currentPath = str(write_dataset(folder / "dataset", 24))
    panel.logic.trainSettings.update(**TINY, steps=1_000_000)
    press(train.startButton)
    settle(panel)
    slicer.mrmlScene.Clear(0)
    wait_until(lambda: train.jobs.chart.visible)
    assert state(train.jobs).startswith("Running") and train.jobs.bar.visible
    assert "Preset quick" in train.jobs.notes.text
    return train.jobs.run.folder


def stop_and_resume_the_run(run):
    slicer.util.selectModule("Sim2RealEndo")
    panel = slicer.util.getModuleWidget("Sim2RealEndo")
    panel.showTab(panel.train)
    jobs = panel.train.jobs
    assert jobs.run.folder == run and state(jobs).startswith("Running") and not jobs.forgetButton.enabled
    press(jobs.stopButton)
    wait_until(lambda: state(jobs) == "Stopped")
    stopped_at = jobs.run.status.step
    assert "Stopped" in jobs.log.plainText and jobs.nextButton.visible, "what it has learnt so far can be tried"

    press(jobs.resumeButton)
    wait_until(lambda: (jobs.run.status.step or 0) > stopped_at)
    steps, losses = jobs.chart.curves["Training loss"]
    assert dict(zip(steps, losses, strict=True)).items() <= Job(run).history()["loss"].items()
    assert steps[0] <= stopped_at < steps[-1]
    Job(run).kill()
    wait_until(lambda: jobs.resumeButton.visible)

    press(jobs.forgetButton)
    assert not jobs.table.visible and (run / "model.safetensors").is_file()
    with mock.patch.object(qt.QFileDialog, "getExistingDirectory", side_effect=[str(run.parent), str(run)]):
        press(jobs.addButton)
        assert "is not a run" in jobs.status.error
        press(jobs.addButton)
    assert jobs.run.folder == run
    run.rename(run.with_name("elsewhere"))
    wait_until(lambda: jobs.story.error)
    assert not jobs.resumeButton.visible and jobs.forgetButton.enabled


def test_nothing_is_downloaded_until_the_user_agrees(tmp_path):
    panel = fresh_panel(tmp_path, "train")
    panel.useDataset(write_dataset(tmp_path / "dataset", 24, masks=False))
    jobs = panel.train.jobs
    empty_cache = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "SIM2REAL_ENDO_YES": ""}
    with mock.patch.dict(os.environ, {**empty_cache, "SIM2REAL_ENDO_WEIGHTS": ""}):
        press(panel.train.startButton)
        wait_until(lambda: jobs.resumeButton.visible)
        assert state(jobs) == "Waiting for you" and not jobs.story.error
        assert "DINOv2-S weights (88 MB)" in jobs.story.label.text and "--yes" not in jobs.story.label.text
        assert jobs.resumeButton.text == "Download and go on"
        press(jobs.resumeButton)
        wait_until(lambda: jobs.story.error)
    assert "could not be downloaded" in jobs.story.error and '"Weights folder"' in jobs.story.error


def test_predicting_and_gathering_ask_before_they_download(tmp_path):
    panel, allowed = fresh_panel(tmp_path), []

    def worker(options, _interpreter, allowDownloads):
        allowed.append(allowDownloads)
        with mock.patch.dict(os.environ, SIM2REAL_ENDO_YES="1" * allowDownloads):
            require_consent("the weights")
        yield from ()
        if isinstance(options, PredictOptions):
            write_predictions(options.out, options.input, "depth", slope)
        return {"summary": f"Wrote {options.out.name}."}

    review, setup = panel.review, panel.setUp
    panel.logic.predictSettings.update(input=write_dataset(tmp_path / "dataset", 2))
    with mock.patch.object(reviewLogic, "runJob", worker):
        press(review.runButton)
        assert review.status.label.text == "This needs to download the weights. Nothing of yours is sent."
        press(review.consentButton)
        settle(panel)
    assert allowed == [False, True] and review.viewer.widget.visible and not review.consentButton.visible

    panel.showTab(setup)
    with (
        mock.patch.object(setupLogic, "runJob", worker),
        mock.patch.object(qt.QFileDialog, "getExistingDirectory", return_value=str(tmp_path / "stick")),
        mock.patch.object(slicer.util, "confirmOkCancelDisplay", side_effect=[False, True]),
    ):
        for count in (2, 3):
            press(setup.gatherButton)
            assert len(allowed) == count
    assert setup.status.label.text == "Wrote stick."


def test_a_sequence_that_is_no_video_or_goes_away_is_refused(tmp_path):
    panel = fresh_panel(tmp_path)
    review = panel.review
    assert not review.sequenceSelector.visible
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "Tracker")
    sequence.SetDataNodeAtValue(slicer.vtkMRMLLinearTransformNode(), "0")
    assert review.sequenceSelector.visible
    review.sequenceSelector.setCurrentNode(sequence)
    press(review.runButton)
    settle(panel)
    assert "Tracker does not hold video frames" in review.status.error

    review.sequenceSelector.setCurrentNode(sequence := add_sequence(map(tissue, range(20))))
    press(review.runButton)
    wait_until(lambda: "Copying" in review.status.label.text)
    slicer.mrmlScene.RemoveNode(sequence)
    settle(panel)
    assert "changed while it was being read" in review.status.error and not list(tmp_path.rglob("*.png"))


def test_the_check_runs_a_kernel_in_the_chosen_python(tmp_path):
    panel = fresh_panel(tmp_path, "setUp")
    setup = panel.setUp
    try:
        setup.interpreterEdit.currentPath = f'"{tmp_path}/absent"'
        press(setup.checkButton)
        assert "There is no Python program" in setup.status.error
        setup.interpreterEdit.currentPath = sys.executable
        press(setup.checkButton)
        settle(panel)
    finally:
        findings, verdict = setup.findings, setup.verdictLabel.text
        setup.interpreterEdit.currentPath = ""
    assert verdict.startswith("Everything works.\nUsing ")
    assert sys.executable in next(finding.detail for finding in findings if finding.subject == "Python")
    assert not setup.verdictLabel.visible, "it said nothing of another Python"


def test_installing_from_a_folder_asks_first_and_keeps_the_weights(tmp_path):
    gathered, site = tmp_path / "stick", tmp_path / "site"
    write_wheel(gathered / "wheels", "sample_network")
    (gathered / "weights").mkdir()
    (gathered / "weights" / "encoder.safetensors").write_bytes(b"weights")
    site.mkdir()
    needed = (*REQUIREMENTS, Requirement("sample_network", "1", "sample_network", "train"))
    with (
        mock.patch.object(installer, "REQUIREMENTS", needed),
        mock.patch.object(sys, "path", [*sys.path, str(site)]),
        mock.patch.dict(os.environ, PIP_TARGET=str(site)),
        mock.patch.object(qt.QFileDialog, "getExistingDirectory", return_value=str(gathered)),
    ):
        panel = fresh_panel(tmp_path)
        press(panel.review.runButton)
        assert "Nothing was installed" in panel.review.status.label.text
        setup = panel.setUp
        panel.showTab(setup)
        assert "sample_network" in setup.missingLabel.text and setup.installButton.visible
        press(setup.folderButton)
        assert not setup.status.busy, "nobody agreed"
        with mock.patch.object(installer, "askToInstall"), mock.patch.object(setup, "onCheck"):
            press(setup.folderButton)
            assert "is not a whole folder" in setup.status.error
            (gathered / "gathered.json").write_text("{}")
            press(setup.folderButton)
            settle(panel)
        assert (site / "sample_network.py").is_file() and not setup.installButton.visible
    weights = Path(batch._interpreterFor("train").environment["SIM2REAL_ENDO_WEIGHTS"])
    PRETRAINED_FOLDER.set("")
    assert weights.is_relative_to(tmp_path / "results") and (weights / "encoder.safetensors").read_bytes() == b"weights"
