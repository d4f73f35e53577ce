"""A cohort's memory: each scan's neutral id, patient and split. It holds the input paths, so it is not for sharing."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_endo.cohort.scan import Scan
from sim2real_endo.errors import UserError
from sim2real_endo.storage import read_json, write_json

REGISTER = "cohort.json"
FORMAT_VERSION = 1


@dataclass
class Entry:
    id: str
    path: str
    series: int | None
    patient: str = ""
    split: str | None = None
    case_id: str | None = None
    """The name that the datasets of all this patient's scans carry."""


@dataclass
class Register:
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    entries: list[Entry] = dataclasses.field(default_factory=list)
    overwriting: bool = False
    """Whether a run with --overwrite is unfinished. Resuming it must not clear the folder again."""

    @classmethod
    def read(cls, folder: Path) -> "Register":
        content = read_json(folder / REGISTER, FORMAT_VERSION)
        return cls(
            content["settings"], [Entry(**entry) for entry in content["entries"]], content.get("overwriting", False)
        )

    def write(self, folder: Path) -> None:
        write_json(folder / REGISTER, {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})

    def enrol(self, scans: Sequence[Scan]) -> list[Entry]:
        """Return an entry for each scan. Those seen before keep their id, patient and split."""
        known = {(entry.path, entry.series): entry for entry in self.entries}
        by_patient: dict[str | None, list[tuple[Scan, Entry]]] = defaultdict(list)
        listed: dict[str, Entry] = {}
        for scan in scans:
            place = (str(scan.path), scan.series)
            if place not in known:
                known[place] = Entry(f"scan-{len(self.entries) + 1:04d}", *place)
                self.entries.append(known[place])
            listed[known[place].id] = known[place]
            by_patient[scan.patient].append((scan, known[place]))
        for members in by_patient.values():
            _join(members, new_patient=members[0][1].id.replace("scan", "patient"))
        return list(listed.values())

    def unite(self, first: Entry, second: Entry) -> None:
        """Take the patients of two scans for one, unless they are bound to different splits."""
        members = [entry for entry in self.entries if entry.patient in (first.patient, second.patient)]
        if len({entry.split for entry in members if entry.split}) <= 1:
            patient = first.patient
            for entry in members:
                entry.patient = patient


def _join(members: list[tuple[Scan, Entry]], new_patient: str) -> None:
    splits = {split for scan, entry in members for split in (scan.split, entry.split) if split}
    if len(splits) > 1:
        raise UserError(
            f"The patient of {members[0][0].path} would be in {' and '.join(sorted(splits))}, with earlier runs. "
            "Give all of a patient's scans one split, or give --out a new folder."
        )
    patient = next((entry.patient for _, entry in members if entry.patient), new_patient)
    for _, entry in members:
        entry.patient, entry.split = patient, next(iter(splits), None)
