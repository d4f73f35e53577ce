"""`translate`: a simulated dataset with the look of real frames, and the same labels."""

from functools import partial
from typing import Any

import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.parallel import in_order
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.writer import TranslatedWriter
from sim2real_endo.errors import UserError
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.model_file import read_metadata
from sim2real_endo.options.translate import TranslateOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import require_space
from sim2real_endo.wording import counted


def translate(options: TranslateOptions, progress: Progress = SILENT) -> dict[str, Any]:
    if (task := read_metadata(options.model).get("task")) != "translation":
        raise UserError(f"{options.model} is a model of {task}. Use `predict` with it, or run `train translation`.")
    model = load_model(options.model, options.device, options.weights)
    model.introduce(progress)
    with open_frames(options.dataset, progress=progress) as frames:
        writer = TranslatedWriter(options.out, frames, recipe=model.identity, overwrite=options.overwrite)
        missing = writer.missing()
        source_bytes = sum(path.stat().st_size for path in frames.files() if path.exists())
        require_space(options.out, source_bytes * len(missing) // len(frames))

        def write(frame: Frame, output: np.ndarray) -> None:
            writer.write(frame.index, model.at_full_size(frame.rgb, frame.lens, output))

        progress.stage("Translating", len(frames), len(frames) - len(missing))
        for _ in in_order(partial(write, frame, output) for frame, output in model.stream(frames, missing)):
            progress.advance()
        if frames.skipped:
            raise UserError(f"{next(iter(frames.skipped.values()))} Render {options.dataset} again.")
        writer.finish()
    summary = f"Translated {counted(len(frames), 'frame')} by {model.metadata['method']}, keeping their labels."
    return {"summary": summary, "out": str(options.out), "frames": len(frames)}
