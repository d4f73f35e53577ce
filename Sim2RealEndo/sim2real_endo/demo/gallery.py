"""The demo's page of pictures."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from sim2real_endo import page
from sim2real_endo.colon.store import PREVIEW
from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import read_rgb
from sim2real_endo.datasets.pictures import colour_depth, contact_sheet, label_pictures, overlay_mask
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.demo import DemoOptions

PAGE = "index.html"
_COLUMNS = 6


def write_gallery(options: DemoOptions, summaries: Mapping[str, str]) -> None:
    told = {name: summary.replace(f"{options.out}{os.sep}", "") for name, summary in summaries.items()}
    page.write_page(options.out / PAGE, "Sim2RealEndo demo", _parts(options, options.out, told))


def _parts(options: DemoOptions, home: Path, told: Mapping[str, str]) -> Iterator[page.Markup]:
    def section(title: str, *steps: str) -> list[page.Markup]:
        return [page.element("h2", title), *(page.element("p", told[step]) for step in steps)]

    if not options.real:
        yield page.warning(
            'The "real" frames on this page are not real: they are a second simulated look. Give --real a video or '
            "a folder of frames to use your own."
        )
    if not options.ct:
        yield page.warning("The CT is a synthetic phantom, not a patient. Give --ct a CT colonography to use your own.")
    yield page.element(
        "p",
        "The three models are tiny and were trained from scratch for seconds, to show the steps. They are not what "
        "the presets reach, and their predictions are shown on frames that they met, unlabeled, in training.",
    )
    real_name = "real" if options.real else 'stand-in "real"'
    depth, masks = (open_predictions(home / f"{task}-predictions") for task in ("depth", "instruments"))
    with (
        open_frames(home / "simulated") as simulated,
        open_frames(home / "translated") as translated,
        depth.open_source() as real,
    ):
        yield from section("1. The colon", "colon")
        yield page.picture(read_rgb(home / "colon" / PREVIEW), "The lumen and its centerline.")
        yield from section("2. The virtual endoscope", "simulated")
        caption = "Colour, exact depth (red is near) and exact instrument masks."
        yield _sheet(simulated, lambda frame: [frame.rgb, *label_pictures(frame)], caption)
        yield from section("3. Translation", "translation-run")
        caption = f"Simulated frames, and the same frames translated toward the {real_name} ones below."
        yield _sheet(simulated, lambda frame: [frame.rgb, translated.read(frame.index).rgb], caption)
        yield from section("4. Depth", "depth-run")
        caption = f"The {real_name} frames and their predicted depth, which is relative: it has no unit."
        yield _sheet(real, lambda frame: [frame.rgb, colour_depth(depth.read(frame.index))], caption)
        yield from section("5. Instruments", "instruments-run")
        caption = f"Instruments predicted on the {real_name} frames, with no label of theirs used in training."
        yield _sheet(real, lambda frame: [frame.rgb, overlay_mask(frame.rgb, masks.read(frame.index))], caption)


def _sheet(frames: Frames, column: Callable[[Frame], list[np.ndarray]], caption: str) -> page.Markup:
    indices = np.unique(((np.arange(_COLUMNS) + 0.5) / _COLUMNS * len(frames)).astype(int))
    columns = list(frames.map(column, indices, labels=frames.simulated))
    return page.picture(
        contact_sheet([tile for row in zip(*columns, strict=True) for tile in row], len(columns)), caption
    )
