"""Where things are in a cohort folder."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_endo.cohort.register import REGISTER, Entry
from sim2real_endo.colon.store import CENTERLINE, REPORT, read_report
from sim2real_endo.datasets.manifests import MANIFEST
from sim2real_endo.errors import UserError
from sim2real_endo.own_files import CLUTTER, COHORT, LOCK, files_in, own_files, remove_files
from sim2real_endo.storage import read_json


@dataclass(frozen=True)
class CohortFolder:
    path: Path

    @property
    def jobs(self) -> Path:
        return self.path / "jobs"

    @property
    def datasets(self) -> Path:
        return self.path / "datasets"

    def colon(self, entry: Entry) -> Path:
        return self.path / "colons" / entry.id

    def dataset(self, entry: Entry) -> Path:
        return self.datasets / str(entry.split) / entry.id

    def has_colon(self, entry: Entry) -> bool:
        return (self.colon(entry) / REPORT).is_file()

    def has_dataset(self, entry: Entry) -> bool:
        manifest = self.dataset(entry) / MANIFEST
        return manifest.is_file() and bool(read_json(manifest).get("complete"))

    def dataset_is_outdated(self, entry: Entry) -> bool:
        """Whether the colon was corrected after its frames were rendered."""
        return (self.colon(entry) / CENTERLINE).stat().st_mtime > (self.dataset(entry) / MANIFEST).stat().st_mtime

    def report(self, entry: Entry) -> dict[str, Any]:
        return read_report(self.colon(entry))

    def clear(self) -> None:
        """Remove every scan's results. Their ids may go to other scans next, so nothing can stay under them."""
        own = own_files(self.path, COHORT)
        for name in files_in(self.path):
            if name not in own and re.match(r"\w+/(\w+/)?scan-\d+(/|$)", name) and Path(name).name not in CLUTTER:
                raise UserError(f"{self.path / name} is not the cohort's. Move it away, or give --out a new folder.")
        remove_files(self.path, own - {LOCK, REGISTER})
