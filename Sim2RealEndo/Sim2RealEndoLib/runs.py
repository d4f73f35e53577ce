"""The training runs that this computer knows of, whichever Slicer session or command started them."""

import json
from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.errors import UserError
from sim2real_endo.failures import explain
from sim2real_endo.jobs.folder import STATUS
from sim2real_endo.jobs.job import Job
from sim2real_endo.jobs.status import Status
from sim2real_endo.options.train import TrainOptions
from Sim2RealEndoLib import preferences


@dataclass(frozen=True)
class Run:
    folder: Path
    status: Status
    options: TrainOptions | None = None
    """None while the folder cannot be read, as on a drive that is not connected."""

    @property
    def hasModel(self) -> bool:
        return self.options is not None and (self.folder / "model.safetensors").is_file()

    @property
    def preview(self) -> Path:
        return self.folder / "previews" / "latest.png"


class RunList:
    def __init__(self) -> None:
        # The Job that started a worker is the one that notices at once if it does not come up.
        self._jobs: dict[Path, Job] = {}
        self._ended: dict[Path, tuple[int, Run]] = {}

    def folders(self) -> list[Path]:
        """Newest first."""
        return [Path(folder) for folder in json.loads(preferences.RUNS.get())]

    def add(self, job: Job) -> None:
        self._jobs[job.folder] = job
        self._store([job.folder, *(folder for folder in self.folders() if folder != job.folder)])

    def remove(self, folder: Path) -> None:
        self._store([other for other in self.folders() if other != folder])

    def _store(self, folders: list[Path]) -> None:
        preferences.RUNS.set(json.dumps(list(map(str, folders))))

    def job(self, folder: Path) -> Job:
        if folder not in self._jobs:
            self._jobs[folder] = Job(folder)
        return self._jobs[folder]

    def read(self, folder: Path) -> Run:
        try:
            job = self.job(folder)
            written = (job.folder / STATUS).stat().st_mtime_ns
            if folder in self._ended and self._ended[folder][0] == written:
                return self._ended[folder][1]
            options = job.options
            if not isinstance(options, TrainOptions):
                raise UserError(f"{folder} is a job of another kind. Choose the folder of a training run.")
            run = Run(folder, job.status(), options)
        except (UserError, OSError, ImportError) as error:
            return Run(folder, Status("train", state="failed", error=explain(error)))
        if not run.status.active:
            self._ended[folder] = written, run
        return run
