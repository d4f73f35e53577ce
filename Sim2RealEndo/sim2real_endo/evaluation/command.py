"""The `evaluate` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.evaluation.labeled import evaluate_labeled
from sim2real_endo.evaluation.methods import common_task, fairness_warnings, group_methods
from sim2real_endo.evaluation.report import write_report
from sim2real_endo.evaluation.results import Results
from sim2real_endo.evaluation.summary import summarise
from sim2real_endo.evaluation.translation import evaluate_translation
from sim2real_endo.learning.model_file import read_metadata
from sim2real_endo.options.evaluate import EvaluateOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.spreadsheet import write_csv
from sim2real_endo.storage import staged_folder, write_json
from sim2real_endo.wording import counted

SCORES = "scores.json"
REPORT = "report.html"
FORMAT_VERSION = 1


def evaluate(options: EvaluateOptions, progress: Progress = SILENT) -> dict[str, Any]:
    models = [read_metadata(model) for model in options.models]
    task, methods = common_task(models), group_methods(models, options.names)
    with (
        staged_folder(options.out, overwrite=options.overwrite, marker=SCORES) as folder,
        open_frames(options.data, options, progress) as frames,
    ):
        if task == "translation":
            results = evaluate_translation(methods, frames, options, progress)
        else:
            results = evaluate_labeled(task, methods, frames, options, progress)
        if not results.scores:
            raise UserError(f"No frame of {options.data} has truth to score against. Check its labels and their unit.")
        results.warnings += fairness_warnings(models, frames.groups)
        if frames.skipped:
            results.warnings.append(f"{counted(len(frames.skipped), 'frame')} could not be read. key.csv says which.")
        summary = summarise(results)
        identities = [{key: model[key] for key in ("tensors_sha256", "seed", "recipe")} for model in models]
        facts = {"format_version": FORMAT_VERSION, "data": frames.fingerprint(), "models": identities, **summary}
        write_json(folder / SCORES, facts)
        _write_frame_scores(folder / "frames.csv", results)
        key = [["model", number, model, ""] for number, model in enumerate(options.models, start=1)]
        key += [["frame", index, name, frames.skipped.get(name, "")] for index, name in enumerate(frames.names)]
        write_csv(folder / "key.csv", ("kind", "number", "name", "skipped"), key)
        write_report(folder / REPORT, results, summary)
    for warning in results.warnings:
        progress.note(warning)
    return {
        **summary,
        "report": str(options.out / REPORT),
        "summary": f"{_headlines(summary)} See {options.out / REPORT}",
    }


def _write_frame_scores(path: Path, results: Results) -> None:
    def rows() -> Iterator[list[object]]:
        for name, positions in results.methods.items():
            for position in positions:
                table = np.array([scores[position] for scores in results.scores.values()]).T
                for index in np.flatnonzero(np.isfinite(table).any(axis=1)).tolist():
                    values = ["" if np.isnan(value) else round(value, 6) for value in table[index].tolist()]
                    yield [name, position + 1, index, results.groups[index], *values]

    write_csv(path, ("method", "model", "frame", "group", *results.scores), rows())


def _headlines(summary: dict[str, Any]) -> str:
    if "distances" in summary:
        metric, values = "FID", {name: own["fid"] for name, own in summary["distances"]["methods"].items()}
    else:
        metric = summary["headline"]
        values = {
            name: own["scores"][metric]["mean"] for name, own in summary["methods"].items() if metric in own["scores"]
        }
    return f"{metric}: {'; '.join(f'{value:.3f} ({name})' for name, value in values.items()) or 'none'}."
