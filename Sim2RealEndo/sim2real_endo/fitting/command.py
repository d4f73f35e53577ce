"""`fit`: a look under which the simulator's frames have the border, light and colour of the user's."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.lens import box_slices, resize
from sim2real_endo.datasets.pictures import contact_sheet
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.look_file import LOOK_FILE, SETTINGS, FittedLook
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.errors import UserError
from sim2real_endo.fitting.appearance import appearance
from sim2real_endo.fitting.checkerboard import MeasuredLens, measure_lens
from sim2real_endo.fitting.outline import boxed, lens_of_box, usual_border
from sim2real_endo.fitting.search import mismatch, search
from sim2real_endo.geometry import ColonGeometry
from sim2real_endo.options.fit import FitOptions
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import staged_folder, write_json
from sim2real_endo.wording import counted

_LENS_FILE = "lens.json"
_FEWEST_FRAMES, _MOST_FRAMES = 8, 300
_TRIAL_PX, _PREVIEW_PX, _PREVIEW_COLUMNS = 64, 192, 6
_USUAL = {"exposure_stops": -1.55, "gamma": 1.8, "black": 0.03}
_STARTS = {
    "colon": {**_USUAL, "green": 0.69, "blue": 0.83, "beam": 1.5, "grey_shadows": 0.45},
    "laparoscopy": {**_USUAL, "green": 0.96, "blue": 1.04, "beam": 4.5, "grey_shadows": 0.2},
}


@dataclass(frozen=True)
class _Sample:
    appearance: np.ndarray
    outline: np.ndarray
    picture: np.ndarray
    index: int
    aspect: float


def fit(options: FitOptions, progress: Progress = SILENT) -> dict[str, Any]:
    if options.colon is None or options.scene == "laparoscopy":
        return fit_look(None, options, progress)
    from sim2real_endo.colon.store import load_geometry  # Only reading a colon needs vtk.

    return fit_look(load_geometry(options.colon), options, progress)


def fit_look(geometry: ColonGeometry | None, options: FitOptions, progress: Progress = SILENT) -> dict[str, Any]:
    """`fit`, for a colon given as arrays."""
    with staged_folder(options.out, overwrite=options.overwrite, marker=LOOK_FILE) as folder:
        board = _measure_lens(options, folder, progress)
        with open_frames(options.input, options, progress) as frames:
            samples = _sample(frames, progress)
            typical = sorted(samples, key=lambda sample: sample.aspect)[len(samples) // 2]
            lens, lens_source = lens_of_box(frames.read(typical.index, labels=False).lens, frames, options, board)
        look = FittedLook(options.scene, lens, usual_border([one.outline for one in samples]), _STARTS[options.scene])
        views = SimulationOptions(scene=options.scene, path="scattered", frames=options.views, size=_TRIAL_PX)
        trials = _Trials(Simulator(geometry, views, progress), look, folder / LOOK_FILE, progress)
        real = np.array([sample.appearance for sample in samples])
        progress.stage("Trying looks")
        found = search(real, trials.appearances, dict(look.settings))
        shown = [samples[place].picture for place in spread_evenly(range(len(samples)), _PREVIEW_COLUMNS)]
        write_image(folder / "preview.png", trials.preview(shown, found.settings))
        findings = {
            "uncertainty": found.uncertainty,
            "lens_source": lens_source,
            "frames": len(samples),
            "mismatch": round(found.mismatch, 4),
            "mismatch_unfitted": round(mismatch(real, trials.appearances(None)), 4),
        }
        replace(look, settings=found.settings).write(folder / LOOK_FILE, **findings)
    summary = (
        f"Fitted border, light and colour to {len(samples):,} frames; the mismatch went from "
        f"{findings['mismatch_unfitted']} to {findings['mismatch']}. Give `render` --look {options.out}."
    )
    if board:
        summary += f" The lens fits {board.views} views of the checkerboard to {board.error_px:.1f} pixels."
    if lens_source == "assumed":
        summary += (
            " Tissue does not show the field of view, so the usual one is kept: give --checkerboard or "
            "--field-of-view if you can."
        )
    if pinned := [name for name, one in SETTINGS.items() if found.settings[name] in (one.lowest, one.highest)]:
        summary += f" The simulator cannot go further in {', '.join(pinned)}, so check preview.png."
    place = {"out": str(options.out), "look": str(options.out / LOOK_FILE)}
    return {"summary": summary, **place, "settings": found.settings, **findings}


def _measure_lens(options: FitOptions, folder: Path, progress: Progress) -> MeasuredLens | None:
    if not options.checkerboard:
        return None
    # White squares look like neither tissue nor a surround, and could pass for lettering.
    untouched = FrameOptions(find_lens=False, erase_text=False, salvage=options.salvage)
    with open_frames(options.checkerboard, untouched, progress) as frames:
        board = measure_lens(frames, progress)
    write_json(folder / _LENS_FILE, board.lens.to_dict())
    return board


def _sample(frames: Frames, progress: Progress) -> list[_Sample]:
    def keep(frame: Frame) -> _Sample | None:
        area = frame.lens
        figures = appearance(frame.rgb[box_slices(area.box)], area.mask[box_slices(area.box)])
        if figures is None:
            return None
        aspect = area.box[2] * area.pixel_aspect / area.box[3]
        picture = resize(frame.rgb[box_slices(area.box)], area.place_in_square(_PREVIEW_PX)[2:])
        return _Sample(figures, boxed(area), picture, frame.index, aspect)

    selection = select_for_training(frames, progress, keep, spread_evenly(range(len(frames)), _MOST_FRAMES), False)
    samples = [sample for sample in selection.kept if sample]
    if len(samples) < _FEWEST_FRAMES:
        raise UserError(
            f"{frames.path} has {counted(len(samples), 'different view')} of tissue, too few to tell light from "
            f"shape. Give at least {_FEWEST_FRAMES}; a whole examination is best."
        )
    return samples


@dataclass(frozen=True)
class _Trials:
    """The same views under any settings. They go through the file, so that what is fitted is what `render` draws."""

    unfitted: Simulator
    look: FittedLook
    path: Path
    progress: Progress

    def _simulator(self, settings: dict[str, float] | None, size: int) -> Simulator:
        if settings:
            replace(self.look, settings=settings).write(self.path)
        return self.unfitted.with_options(
            replace(self.unfitted.options, size=size, look=self.path if settings else None)
        )

    def appearances(self, settings: dict[str, float] | None) -> np.ndarray:
        simulator, figures = self._simulator(settings, _TRIAL_PX), []
        for index, pose in enumerate(self.unfitted.flight.poses):
            figures.append(appearance(simulator.render(pose, index).rgb, simulator.area))
            self.progress.advance()
        if any(one is None for one in figures):
            raise UserError("The lens has no rays for most of the picture. Check --calibration and --field-of-view.")
        return np.array(figures)

    def preview(self, real: list[np.ndarray], settings: dict[str, float]) -> np.ndarray:
        pictures, poses = list(real), self.unfitted.flight.poses[:_PREVIEW_COLUMNS]
        for simulator in (self._simulator(settings, _PREVIEW_PX), self._simulator(None, _PREVIEW_PX)):
            pictures += [simulator.render(pose, index).rgb for index, pose in enumerate(poses)]
        captions = [text for row in ("yours", "fitted", "unfitted") for text in (row, *[""] * (_PREVIEW_COLUMNS - 1))]
        return contact_sheet(pictures, _PREVIEW_COLUMNS, _PREVIEW_PX, captions)
