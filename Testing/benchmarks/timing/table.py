"""The times as Markdown."""

from timing.features import FEATURES
from timing.inputs import SIZES

_HEADINGS = ("Feature", "Input", "Baseline", "Command", "Ratio", "Logic", "Widget", "Block, ms", "Peak MB")


def table(record):
    rows, notes = [_HEADINGS, ["---"] * len(_HEADINGS)], []
    for name, feature in FEATURES.items():
        for size in SIZES:
            if times := record["rows"].get(f"{name} {size}"):
                rows.append([name, times.get("input", size), *_cells(feature, size, times)])
                notes += _notes(f"{name}, {size}", times)
    heading = f"In seconds. Cores: {record['cores']}. Inputs: `--seed {record['seed']}`"
    heading += f" and `--times {record['times']:g}`." if record["times"] != 1 else "."
    return "\n".join([heading, "", *(f"| {' | '.join(row)} |" for row in rows), "", *notes]).rstrip()


def _cells(feature, size, times):
    def figure(interface, name):
        return times.get(interface, {}).get(name)

    def seconds(interface):
        if value := figure(interface, "seconds"):
            return f"{value:.2f}" if value < 10 else f"{value:.1f}"
        return feature.absence(interface, size) or ("failed" if interface in times else "not run")

    theirs, ours = figure("baseline", "seconds"), figure("command", "seconds")
    block_s, peak_mb = figure("widget", "block_s"), figure("command", "peak_mb")
    return [
        seconds("baseline"),
        seconds("command"),
        f"{theirs / ours:.1f}" if theirs and ours else "",
        seconds("logic"),
        seconds("widget"),
        f"{1000 * block_s:,.0f}" if block_s else "",
        f"{peak_mb:,.0f}" if peak_mb else "",
    ]


def _notes(label, times):
    for interface, figures in times.items():
        if interface != "input" and (text := figures.get("note") or figures.get("failure")):
            yield f"- {label}, {interface}: {text}"
