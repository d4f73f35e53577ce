"""The report's chart."""

import io

import numpy as np
from matplotlib.figure import Figure

from sim2real_endo.evaluation.results import Results

_MOST_GROUPS = 40


def plot_headline(results: Results) -> bytes:
    """A PNG of the headline score over frames, and of its mean in each case or video."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    by_frame, by_group = figure.subplots(1, 2)
    groups = np.array(results.groups)
    shown = list(dict.fromkeys(results.groups))[:_MOST_GROUPS]
    for number, (name, positions) in enumerate(results.methods.items()):
        scores = np.ma.masked_invalid(results.scores[results.headline][positions])
        if not scores.count():
            continue
        colour = f"C{number}"
        by_frame.ecdf(scores.compressed(), color=colour, label=name.replace("$", r"\$").lstrip("_"))
        means = [np.ma.filled(scores[:, groups == group].mean(), np.nan) for group in shown]
        by_group.plot(np.arange(len(shown)) + 1, means, "o", color=colour, alpha=0.8)
    by_frame.set(xlabel=results.headline, ylabel="share of frames at or below")
    by_frame.legend(fontsize="small")
    by_group.set(xlabel="case or video", ylabel=f"mean {results.headline}", xlim=(0.5, len(shown) + 0.5))
    by_group.locator_params(axis="x", integer=True, min_n_ticks=1)
    for axes in (by_frame, by_group):
        axes.grid(alpha=0.3)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
