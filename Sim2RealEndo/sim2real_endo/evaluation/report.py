"""An evaluation as one HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim2real_endo import page
from sim2real_endo.evaluation.depth_scores import ALIGNMENTS, METRICS
from sim2real_endo.evaluation.plots import plot_headline
from sim2real_endo.evaluation.results import Results

Summary = Mapping[str, Any]

_ALIGNMENT_NOTES = {
    "median-scaled": "Each prediction is multiplied so that its median is the truth's.",
    "scale-and-shift": "Each prediction is fitted to the truth by least squares, with a scale and an offset.",
    "unscaled": "The network's own millimetres. One camera cannot fix scale, so expect these to be far off.",
}
_SET_NAMES = {"floor": "Other real frames (the floor)", "plain": "Plain look", "untranslated": "Untranslated"}


def write_report(path: Path, results: Results, summary: Summary) -> None:
    method = (
        f"Frames: {summary['frames']:,}. Cases or videos: {summary['groups']}. Scores are means over frames, then "
        "over runs (± their standard deviation). Brackets are 95 % intervals from resampling cases or videos; with "
        "few of those they are rough, and with one there are none."
    )
    parts = [page.element("p", method), *map(page.warning, results.warnings), *_TABLES[results.task](summary)]
    if results.headline in results.scores:
        parts += _comparisons(summary)
        parts.append(page.figure(plot_headline(results), "png", f"{results.headline} by frame and by case or video"))
        parts += [page.element("h2", "Worst frames"), *(page.picture(rgb, text) for text, rgb in results.pictures)]
    page.write_page(path, f"Evaluation: {results.task}", parts)


def _cell(estimate: Summary | None) -> object:
    if estimate is None:
        return "-"
    spread = "" if estimate["spread_of_runs"] is None else f" ± {estimate['spread_of_runs']:.3f}"
    interval = " [{:.3f}, {:.3f}]".format(*estimate["interval"]) if estimate["interval"] else ""
    return page.element("span", f"{estimate['mean']:.3f}{spread}", page.element("div", page.element("small", interval)))


def _table(summary: Summary, columns: Mapping[str, str], part: str = "scores") -> page.Markup:
    rows = (
        [name, len(method["models"]), *(_cell(method.get(part, {}).get(key)) for key in columns.values())]
        for name, method in summary["methods"].items()
    )
    return page.table(["Method", "Runs", *columns], rows)


def _section(title: str, note: str, table: page.Markup) -> list[page.Markup]:
    return [page.element("h2", title), page.element("p", note), table]


def _depth_tables(summary: Summary) -> Iterator[page.Markup]:
    scored = next(iter(summary["methods"].values()))["scores"]
    for alignment in (alignment for alignment in ALIGNMENTS if f"a1 {alignment}" in scored):
        table = _table(summary, {metric: f"{metric} {alignment}" for metric in METRICS})
        note = f"{_ALIGNMENT_NOTES[alignment]} sq_rel and rmse are in the truth's unit."
        yield from _section(alignment.capitalize(), note, table)
    note = "Pearson's, between predicted and true depth in each frame."
    yield from _section("Correlation", note, _table(summary, {"correlation": "correlation"}))


def _instrument_tables(summary: Summary) -> Iterator[page.Markup]:
    note = (
        "A frame whose truth and prediction are both empty is left out; any false pixel on an empty frame scores 0. "
        "False alarms are the share of empty frames with such a pixel."
    )
    yield from _section("Overlap", note, _table(summary, {"Dice": "dice", "IoU": "iou", "False alarms": "false alarm"}))
    note = "Counted as separate regions of the true mask, so instruments that cross count as one."
    table = _table(summary, {count: count for count in ("1", "2", "3+")}, "dice_by_instruments")
    yield from _section("Dice by number of instruments", note, table)


def _translation_tables(summary: Summary) -> Iterator[page.Markup]:
    distances = summary["distances"]
    named = [(title, distances["sets"][key]) for key, title in _SET_NAMES.items()] + [*distances["methods"].items()]
    rows = ([name, f"{own['fid']:.1f}", f"{own['kid']:.4f}", _shown(own["gap_closed"], ".0%")] for name, own in named)
    note = (
        f"{distances['frames_in_each_set']} frames of each set against {distances['reference_frames']} real ones, "
        f"on {distances['dimension']} features of {distances['extractor']}."
    )
    yield from _section("Distance from real frames", note, page.table(["Set", "FID", "KID", "FID gap closed"], rows))
    note = (
        "Optical flow from each frame to its translation, at its strongest edges. An edge whose contrast changes "
        "greatly can read as moved, so look at the worst frames."
    )
    yield from _section("Geometry", note, _table(summary, {summary["headline"]: summary["headline"]}))


def _comparisons(summary: Summary) -> Sequence[page.Markup]:
    (first, _), *others = summary["methods"].items()
    tests = [(name, method["against_first"].get(summary["headline"])) for name, method in others]
    rows = [
        [name, f"{test['difference']:+.3f}", _shown(test["p_by_group"], ".2g"), _shown(test["p_by_frame"], ".2g")]
        for name, test in tests
        if test
    ]
    note = f"Paired t-tests of {summary['headline']}. Frames of one video are not independent, so trust the first p."
    table = page.table(["Method", "Difference", "p, by case or video", "p, by frame"], rows)
    return _section(f"Against {first}", note, table) if rows else []


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


_TABLES = {"depth": _depth_tables, "instruments": _instrument_tables, "translation": _translation_tables}
