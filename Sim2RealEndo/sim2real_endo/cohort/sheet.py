"""A cohort's contact sheet and table, which name scans by neutral ids, and the key to their paths."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_endo import page
from sim2real_endo.cohort.layout import CohortFolder
from sim2real_endo.cohort.register import Entry
from sim2real_endo.cohort.scan import SPLITS
from sim2real_endo.colon.store import PREVIEW
from sim2real_endo.datasets.images import read_rgb
from sim2real_endo.spreadsheet import write_csv
from sim2real_endo.wording import counted

SHEET = "index.html"
_VERDICTS = ("failed", "doubtful", "good")
_COLUMNS = ("scan", "patient", "split", "verdict", "length_mm", "volume_ml", "pieces", "remarks")
_PICTURE_WIDTH_PX = 520
_MOST_PICTURES = 1000


@dataclass(frozen=True)
class _Outcome:
    entry: Entry
    verdict: str
    remarks: list[str]
    measures: tuple[object, object, object] = ("", "", "")

    @property
    def row(self) -> list[object]:
        entry = self.entry
        return [entry.id, entry.patient, entry.split or "", self.verdict, *self.measures, " ".join(self.remarks)]


def write_sheet(folder: CohortFolder, entries: Sequence[Entry], failures: Mapping[str, str]) -> dict[str, Any]:
    outcomes = [_outcome(folder, entry, failures.get(entry.id)) for entry in entries]
    key = [[entry.id, entry.patient, entry.path, entry.series or "", failures.get(entry.id, "")] for entry in entries]
    write_csv(folder.path / "key.csv", ("scan", "patient", "path", "series", "failure"), key)
    write_csv(folder.path / "scans.csv", _COLUMNS, [outcome.row for outcome in outcomes])
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    patients = Counter({o.entry.patient: o.entry.split for o in outcomes if o.verdict != "failed"}.values())
    summary = (
        f"{counted(len(entries), 'scan')}: {verdicts['good']} good, {verdicts['doubtful']} doubtful, "
        f"{verdicts['failed']} failed. Patients: {', '.join(f'{patients[split]} {split}' for split in SPLITS)}."
    )
    outcomes.sort(key=lambda outcome: _VERDICTS.index(outcome.verdict))
    parts = [page.element("p", summary, " key.csv says which scan is which; keep it to yourself.")]
    parts.append(page.table(_COLUMNS, (outcome.row for outcome in outcomes)))
    for outcome in [outcome for outcome in outcomes if outcome.verdict != "failed"][:_MOST_PICTURES]:
        parts += _section(folder, outcome)
    page.write_page(folder.path / SHEET, "Cohort", parts)
    counts = {verdict: verdicts[verdict] for verdict in _VERDICTS}
    return {"summary": f"{summary} See {folder.path / SHEET}", "sheet": str(folder.path / SHEET), **counts}


def _outcome(folder: CohortFolder, entry: Entry, failure: str | None) -> _Outcome:
    if failure:
        return _Outcome(entry, "failed", [_without_paths(failure, entry, folder)])
    report = folder.report(entry)
    doubts = list(report["warnings"])
    if folder.has_dataset(entry) and folder.dataset_is_outdated(entry):
        doubts.append("The colon changed after its dataset was rendered. Delete that dataset and run cohort again.")
    measures = round(report["length_mm"]), round(report["volume_ml"]), len(report["pieces"])
    return _Outcome(entry, "doubtful" if doubts else "good", doubts, measures)


def _without_paths(message: str, entry: Entry, folder: CohortFolder) -> str:
    """File names often hold a patient's. A message that still has one, such as a slice's, stays in the key."""
    scan = Path(entry.path)
    message = message.replace(entry.path, entry.id).replace(f"{folder.path}{os.sep}", "")
    names = [scan.name, *(file.name for file in scan.iterdir())] if os.path.isdir(scan) else [scan.name]
    revealing = str(scan.parent) in message or any(len(name) > 2 and name in message for name in names)
    return "key.csv gives the cause." if revealing else message


def _section(folder: CohortFolder, outcome: _Outcome) -> list[page.Markup]:
    entry = outcome.entry
    shown = {"Colon": folder.colon(entry)} | ({"Frames": folder.dataset(entry)} if folder.has_dataset(entry) else {})
    figures = [page.picture(read_rgb(place / PREVIEW), caption, _PICTURE_WIDTH_PX) for caption, place in shown.items()]
    heading = page.element("h2", f"{entry.id}, {entry.split}: {outcome.verdict}")
    return [heading, *map(page.warning, outcome.remarks), page.table((), [figures])]
