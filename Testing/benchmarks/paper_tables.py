"""Rebuild both papers' comparison tables. Run again, it goes on where it stopped, and reuses every finished model.

python Testing/benchmarks/paper_tables.py DATA --out work --preset best --seeds 0 1 2

DATA holds what the defaults below name. It writes tables.md, and a report for each column, into --out.
"""

import argparse
from pathlib import Path

from paper_comparisons import DEPTH_METHODS, INSTRUMENT_METHODS, TRANSLATION_METHODS, Comparisons
from steps import main

from sim2real_endo.errors import UserError

_DEFAULTS = {
    "ct": ("ct/supine.nrrd", "CT colonographies to train on."),
    "held_out_ct": ("ct/prone_tagged.nrrd", "Another patient's, to test on."),
    "real": ("colonoscopy/cvc_clinicdb/train", "Unlabeled colonoscopy: a video or a folder."),
    "other_real": ("colonoscopy/cvc_clinicdb/validation", "The same from other patients, for FID's floor."),
    "instrument_sets": ("instruments/*", "Folders with train/ and validation/, each with images/ and masks/."),
    "depth_sets": ("depth/*", "Frames with true depth."),
}
_LISTS = ("ct", "instrument_sets", "depth_sets")
_NEEDS = {
    "instruments": ("instrument_sets",),
    "depth": ("ct", "held_out_ct", "real"),
    "translation": ("ct", "held_out_ct", "real", "other_real"),
}
_DEPTH_METRICS = ("abs_rel", "sq_rel", "rmse", "rmse_log", "a1", "a2", "a3")


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="The folder for frames, runs and reports.")
    parser.add_argument("--preset", choices=("quick", "best", "paper"), required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tables", nargs="+", choices=_NEEDS, default=list(_NEEDS))
    methods = list({**INSTRUMENT_METHODS, **DEPTH_METHODS, **TRANSLATION_METHODS})
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods, help="Only these rows.")
    parser.add_argument("--frames", type=int, help="Frames in each training set. Default: by the preset.")
    for name, kind in (("encoder", str), ("steps", int), ("size", int), ("device", str)):
        parser.add_argument(f"--{name}", type=kind, help="As for `train`, for every method alike.")
    for name, (default, meaning) in _DEFAULTS.items():
        flag, count = f"--{name.replace('_', '-')}", "*" if name in _LISTS else None
        parser.add_argument(flag, type=Path, nargs=count, help=f"{meaning} Default: DATA/{default}")
    arguments = parser.parse_args(words)
    arguments.seeds = list(dict.fromkeys(arguments.seeds))
    for name, (default, _) in _DEFAULTS.items():
        if getattr(arguments, name) is None:
            found = [path for path in sorted(arguments.data.glob(default)) if path.is_dir() or "*" not in default]
            setattr(arguments, name, found if name in _LISTS else next(iter(found), None))
        if not getattr(arguments, name) and any(name in _NEEDS[table] for table in arguments.tables):
            raise UserError(f"{arguments.data} has no {default}. Give --{name.replace('_', '-')}, or fewer --tables.")
    return arguments


def markdown(title: str, columns: dict[str, dict[str, str]]) -> str:
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    lines = [["Method", *columns], ["---"] * (1 + len(columns))]
    lines += [[row, *(cells.get(row, "") for cells in columns.values())] for row in rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def column(scores: dict, metric: str) -> dict[str, str]:
    """Each method's mean, with the standard deviation between its seeds."""
    cells = {}
    for method, own in scores["methods"].items():
        if score := own["scores"].get(metric):
            spread = score["spread_of_runs"]
            cells[method] = f"{score['mean']:.3f}" + ("" if spread is None else f" ± {spread:.3f}")
    return cells


def instrument_tables(comparisons: Comparisons) -> list[str]:
    columns = {}
    for name, scores in comparisons.instruments().items():
        columns[f"{name} Dice"], columns[f"{name} IoU"] = column(scores, "dice"), column(scores, "iou")
        if false_alarms := column(scores, "false alarm"):
            columns[f"{name} false alarms"] = false_alarms
    return [markdown("Instruments", columns)] if columns else []


def depth_tables(comparisons: Comparisons) -> list[str]:
    found = comparisons.depth()
    if not found:
        return []
    held_out = found.pop("held-out colon")
    metrics = {metric: column(held_out, f"{metric} median-scaled") for metric in _DEPTH_METRICS}
    others = {f"{name} {scores['headline']}": column(scores, scores["headline"]) for name, scores in found.items()}
    return [
        markdown("Depth on translated frames of the held-out colon, median-scaled", metrics),
        *([markdown("Depth on other data", others)] if others else []),
    ]


def translation_tables(comparisons: Comparisons) -> list[str]:
    scores = comparisons.translation()
    if not scores:
        return []
    sets = scores["distances"]["sets"]
    rows = {"Plain look": sets["plain"], "Untranslated": sets["untranslated"], **scores["distances"]["methods"]}
    rows["Other real frames"] = sets["floor"]
    columns = {
        title: {name: format(own[key], style) for name, own in rows.items() if own[key] is not None}
        for title, key, style in (("FID", "fid", ".0f"), ("KID", "kid", ".3f"), ("Gap closed", "gap_closed", ".0%"))
    }
    return [markdown("Translation", columns | {scores["headline"]: column(scores, scores["headline"])})]


def rebuild(words: list[str] | None = None) -> None:
    arguments = parse(words)
    comparisons = Comparisons(arguments)
    makers = {"instruments": instrument_tables, "depth": depth_tables, "translation": translation_tables}
    parts = [f"# Preset {arguments.preset}, seeds {', '.join(map(str, arguments.seeds))}\n"]
    parts += [table for name in arguments.tables for table in makers[name](comparisons)]
    if len(parts) == 1:
        raise UserError("None of --methods is a row of these --tables with this --preset. Leave --methods out.")
    text = "\n".join([*parts, *(f"- {warning}" for warning in dict.fromkeys(comparisons.warnings))])
    (arguments.out / "tables.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")


if __name__ == "__main__":
    main(rebuild)
