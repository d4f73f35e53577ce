"""The `cohort` command: segment every scan, split by patient, render, and report."""

from pathlib import Path
from typing import Any

from sim2real_endo.cohort.layout import CohortFolder
from sim2real_endo.cohort.register import REGISTER, Entry, Register
from sim2real_endo.cohort.scan import MAX_SCANS, Scan
from sim2real_endo.cohort.scan_folder import find_scans, guess_patients
from sim2real_endo.cohort.scan_list import read_scan_list
from sim2real_endo.cohort.sheet import write_sheet
from sim2real_endo.cohort.splits import assign_splits
from sim2real_endo.cohort.tasks import open_executor, run_tasks
from sim2real_endo.errors import UserError
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.cohort import CohortOptions
from sim2real_endo.options.render import RenderOptions, SimulationOptions
from sim2real_endo.options.segment import ColonOptions, SegmentOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import check_output
from sim2real_endo.wording import counted


def run_cohort(options: CohortOptions, progress: Progress = SILENT) -> dict[str, Any]:
    options.require_inputs()
    progress.stage("Listing scans")
    scans = _list_scans(options, progress)
    check_output(options.out, overwrite=True, marker=REGISTER)
    folder = CohortFolder(options.out)
    with open_executor(options.scheduler, options.workers) as executor:
        register, entries = _enrol(folder, options, scans)
        patients = {entry.patient for entry in entries}
        progress.note(f"{counted(len(entries), 'scan')} of {counted(len(patients), 'patient')}.")
        segmenting = {e.id: _segment_options(folder, e, options) for e in entries if not folder.has_colon(e)}
        failures = run_tasks(executor, "Segmenting", segmenting, folder.jobs / "segment", progress)
        failures |= _repeats(folder, register, [entry for entry in entries if folder.has_colon(entry)])
        usable = [entry for entry in entries if entry.id not in failures]
        _settle_patients(folder, register, usable, options)
        register.write(options.out)
        waiting = [entry for entry in usable if options.render and not folder.has_dataset(entry)]
        rendering = {entry.id: _render_options(folder, entry, options) for entry in waiting}
        failures |= run_tasks(executor, "Rendering", rendering, folder.jobs / "render", progress)
        result = write_sheet(folder, entries, failures)
        register.overwriting = False
        register.write(options.out)
    if len(failures) == len(entries):
        raise UserError(f"No scan could be used. The first: {next(iter(failures.values()))}")
    return {**result, "segmented_now": len(segmenting), "rendered_now": len(rendering)}


def _list_scans(options: CohortOptions, progress: Progress) -> list[Scan]:
    if options.input.is_dir():
        scans = find_scans(options.input, options.out, options.labelmap, progress)
    else:
        scans = read_scan_list(options.input)
    if not scans:
        raise UserError(
            f"{options.input} has no scans. Give DICOM folders, or NRRD, NIfTI or MHA files; "
            "for segmentations, add --labelmap."
        )
    if len(scans) > MAX_SCANS:
        raise UserError(f"{options.input} has over {MAX_SCANS:,} scans. Divide it into several cohorts.")
    return guess_patients(scans)


def _shared(options: CohortOptions, kind: type) -> dict[str, Any]:
    values = options.to_dict()
    return {setting.name: values[setting.name] for setting in settings_of(kind)}


def _enrol(folder: CohortFolder, options: CohortOptions, scans: list[Scan]) -> tuple[Register, list[Entry]]:
    register = Register.read(folder.path) if (folder.path / REGISTER).exists() else Register()
    colon, simulation = _shared(options, ColonOptions), _shared(options, SimulationOptions)
    del colon["insist"]  # It changes nothing for a scan that is done.
    starting_again = options.overwrite and not (register.overwriting and register.settings == colon | simulation)
    if starting_again:
        register = Register(overwriting=True)
    # Only what has shaped a result is binding, so that a wrong option can be corrected.
    binding = colon if any(map(folder.has_colon, register.entries)) else {}
    binding |= simulation if folder.datasets.exists() else {}
    for name, value in binding.items():
        if (earlier := register.settings.get(name, value)) != value:
            raise UserError(
                f"{folder.path} was made with --{name.replace('_', '-')} {'unset' if earlier is None else earlier}. "
                "Give the same options to go on, another --out, or --overwrite to start again."
            )
    register.settings = colon | simulation
    entries = register.enrol(scans)
    if starting_again:
        if inside := [scan.path for scan in scans if scan.path.resolve().is_relative_to(folder.path.resolve())]:
            raise UserError(f"Overwriting {folder.path} could delete the input {inside[0]}. Give --out a new folder.")
        folder.clear()
    register.write(folder.path)
    return register, entries


def _repeats(folder: CohortFolder, register: Register, entries: list[Entry]) -> dict[str, str]:
    """Leave out each copy of a scan, and take both names for one patient, whose scans must share a split."""
    first: dict[str, Entry] = {}
    repeats = {}
    for entry in sorted(entries, key=lambda entry: (entry.case_id is None, entry.id)):
        if (original := first.setdefault(folder.report(entry)["case_id"], entry)) is not entry:
            register.unite(original, entry)
            repeats[entry.id] = f"It is the same scan as {original.id}."
    return repeats


def _settle_patients(folder: CohortFolder, register: Register, usable: list[Entry], options: CohortOptions) -> None:
    fixed = {entry.patient: entry.split for entry in register.entries if entry.split}
    patients = [entry.patient for entry in usable]
    splits = assign_splits(patients, fixed, options.validation_share, options.test_share, options.seed)
    cases = {entry.patient: entry.case_id for entry in register.entries if entry.case_id}
    for entry in usable:
        entry.split = splits[entry.patient]
        entry.case_id = cases.setdefault(entry.patient, folder.report(entry)["case_id"])


def _segment_options(folder: CohortFolder, entry: Entry, options: CohortOptions) -> SegmentOptions:
    shared = _shared(options, ColonOptions)
    return SegmentOptions(input=Path(entry.path), series=entry.series, out=folder.colon(entry), **shared)


def _render_options(folder: CohortFolder, entry: Entry, options: CohortOptions) -> RenderOptions:
    shared = _shared(options, SimulationOptions)
    shared["preset"] = "paper" if options.preset == "paper" else "realistic"
    shared["seed"] = options.seed * MAX_SCANS + int(entry.id.removeprefix("scan-"))  # Each colon has its own look.
    return RenderOptions(colon=folder.colon(entry), out=folder.dataset(entry), case_id=entry.case_id, **shared)
