"""Training, in processes that outlive Slicer."""

from functools import cached_property
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.jobs.job import Job
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.options.translate import TranslateOptions
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.preferences import newFolder
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.tasks import Steps
from Sim2RealEndoCommon.workers import networkInterpreter, runJob, startJob, watchJob
from Sim2RealEndoLib import corrections
from Sim2RealEndoLib.inputs import RealFrames, existing
from Sim2RealEndoLib.runs import Run, RunList
from Sim2RealEndoLib.setupLogic import requireLearningPackages
from Sim2RealEndoLib.state import PanelOptions

TRAINING_SEQUENCE = "TrainingSequence"


class TrainingLogic(ModuleLogic):
    """`run` is always a run's folder."""

    _runs = RunList()

    @cached_property
    def trainSettings(self) -> Settings[TrainOptions]:
        return self.storedSettings("Train", TrainOptions)

    @property
    def trainingFrames(self) -> RealFrames:
        return RealFrames(self.trainSettings, "real", self.node(TRAINING_SEQUENCE))

    def startTraining(self, wait: bool = True, allowDownloads: bool = False, **options: Any) -> Any:
        """Start a run and return its folder. Options of `train` override `trainSettings`; `real` takes nodes too."""
        return self.perform(self._start(options, allowDownloads), wait)

    def train(self, wait: bool = True, allowDownloads: bool = False, **options: Any) -> Any:
        """`startTraining`, then `followRun`."""

        def steps() -> Steps[dict[str, Any]]:
            return (yield from self._follow((yield from self._start(options, allowDownloads))))

        return self.perform(steps(), wait, needsScene=False)

    def followRun(self, run: Path | str, wait: bool = True) -> Any:
        """Return a run's result when it ends, with its `model` and `summary`. Cancelling the task stops the run."""
        return self.perform(self._follow(run), wait, needsScene=False)

    def runs(self) -> list[Run]:
        """The job list, newest first. It is kept between sessions."""
        return [self._runs.read(folder) for folder in self._runs.folders()]

    def job(self, run: Path | str) -> Job:
        """For a run's `status()`, `history()` of losses and `log_tail()`."""
        return self._runs.job(existing(run))

    def stopRun(self, run: Path | str) -> None:
        """Ask a run to save and stop."""
        self.job(run).stop()

    def resumeRun(self, run: Path | str, allowDownloads: bool = False) -> None:
        """Go on in the background from what a run last saved."""
        requireLearningPackages()
        python = networkInterpreter()
        self.job(run).resume(interpreter=python.path, environment=python.environment, allow_downloads=allowDownloads)

    def addRun(self, run: Path | str) -> Path:
        """List a run that was started elsewhere, such as on a cluster."""
        found = self._runs.read(existing(run))
        if found.options is None:
            raise UserError(found.status.error)
        self._runs.add(self.job(run))
        return self.job(run).folder

    def forgetRun(self, run: Path | str) -> None:
        """Take a run off the list. Its folder stays."""
        self._runs.remove(Path(run).expanduser().absolute())

    def translate(self, model: Path | str, *datasets: Path | str, wait: bool = True, **options: Any) -> Any:
        """Give simulated datasets the look that a translation model learnt. Returns the new datasets' folders."""
        return self.perform(self._translate(model, datasets, options), wait, needsScene=False)

    def _start(self, overrides: dict[str, Any], allowDownloads: bool) -> Steps[Path]:
        requireLearningPackages()
        values, frames = self.trainSettings.values() | overrides, self.trainingFrames
        values["task"] = task = values["task"] or "depth"
        withCorrections = self.storedSettings("Panel", PanelOptions)["use_corrections"] and corrections.count()
        if task == "instruments" and withCorrections and "labeled" not in overrides:
            values["labeled"] = [*(values["labeled"] or ()), corrections.folder()]
        if not values["sim"] and not values["labeled"]:
            raise UserError(_("There is no simulated data. Export frames in Virtual Endoscopy, or choose a dataset."))
        values |= {"crop": frames.crop(overrides), "real": (yield from frames.paths(overrides))}
        options = TrainOptions.from_dict(values | {"out": values["out"] or newFolder("Runs", task)})
        for path in (*options.sim, *options.labeled, *options.validation):
            existing(path)
        job = startJob(options, networkInterpreter(), allowDownloads=allowDownloads)
        self._runs.add(job)
        return job.folder

    def _follow(self, run: Path | str) -> Steps[dict[str, Any]]:
        return (yield from watchJob(self.job(run)))

    def _translate(self, model: Path | str, datasets: tuple[Any, ...], values: dict[str, Any]) -> Steps[list[Path]]:
        requireLearningPackages()
        folders = []
        for dataset in datasets:
            given = {"out": newFolder("Translated", "frames"), **values, "model": model, "dataset": dataset}
            options = TranslateOptions.from_dict(given)
            yield from runJob(options, networkInterpreter())
            folders.append(options.out)
        return folders
