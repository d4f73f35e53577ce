"""`predict`: a model's output for each frame of a video or folder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.predictions_reader import Kind
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.learning.scope import framed_as
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.wording import counted

_OUTPUTS: dict[str, tuple[Kind, str]] = {
    "depth": ("depth", "relative depth"),
    "instruments": ("mask", "instrument masks"),
    "translation": ("translation", "translations"),
}


def _open(options: PredictOptions, progress: Progress, stack: ExitStack) -> Frames:
    frames = stack.enter_context(open_frames(options.input, options, progress))
    next(frames.stream(labels=False))  # Unusable frames or a wrong crop are refused before --out is touched.
    return frames


def predict(options: PredictOptions, progress: Progress = SILENT) -> dict[str, Any]:
    with ExitStack() as stack:
        with ThreadPoolExecutor(1) as opener:
            opening = opener.submit(_open, options, progress, stack)
            # PyTorch takes as long to load as a video's lens and text take to find, so both happen at once.
            from sim2real_endo.learning.inference import load_model
            from sim2real_endo.learning.refine import refined

        frames, model = opening.result(), load_model(options.model, options.device, options.weights)
        model.introduce(progress)
        kind, what = _OUTPUTS[model.task]
        identity = model.identity | {"smooth": options.smooth, "suppress_false_alarms": options.suppress_false_alarms}
        if model.calibration and framed_as(frames, model.calibration["framing"]):
            what = f"depth in millimetres (held-out error {model.calibration['held_out_error']:.0%})"
        elif identity.pop("calibration", None):
            progress.note("These frames differ in shape or border from the calibration's, so depth stays relative.")
        with PredictionsWriter(
            options.out,
            frames,
            kind=kind,
            model=identity,
            metric="calibration" in identity,
            overlays=options.overlays,
            video=options.video,
            overwrite=options.overwrite,
            progress=progress,
        ) as writer:
            missing = writer.missing()
            progress.stage(f"Predicting {what}", len(frames), len(frames) - len(missing))
            for frame, output in refined(model, frames, options, missing):
                writer.write(frame, output)
                progress.advance()
        skipped = len(writer.missing())
    unread = f"; {skipped:,} could not be read" if skipped else ""
    shown = options.out / (writer.manifest["video"] or "")
    return {
        "summary": f"Wrote {what} for {counted(len(frames) - skipped, 'frame')}{unread}. See {shown}",
        "out": str(options.out),
        "kind": kind,
        "frames": len(frames) - skipped,
        "skipped": skipped,
    }
