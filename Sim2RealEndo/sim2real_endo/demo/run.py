"""The `demo` command: phantom -> colon -> frames -> three briefly trained models -> a page."""

import time
from pathlib import Path
from typing import Any

from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.demo.gallery import PAGE, write_gallery
from sim2real_endo.jobs.foreground import run
from sim2real_endo.learning.device import probe_device
from sim2real_endo.options.base import OutputOptions
from sim2real_endo.options.demo import DemoOptions
from sim2real_endo.options.phantom import PhantomOptions
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.options.render import RenderOptions
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.options.translate import TranslateOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import check_output, is_marker, read_json, write_json

RECORD = "demo.json"
_FORMAT_VERSION = 1
_FRAME_PX, _NETWORK_PX = 192, 96
_SIMULATED_FRAMES, _STAND_IN_FRAMES, _FEWEST_FRAMES = 600, 150, 16
_STEPS = {"translation": 200, "depth": 600, "instruments": 400}


def run_demo(options: DemoOptions, progress: Progress = SILENT) -> dict[str, Any]:
    began = time.monotonic()
    options.require_inputs()
    probe_device()  # Find out now, not after a minute, if training cannot run.
    if options.real:
        open_frames(options.real, progress=progress).close()
    record = _start_record(options)
    steps = plan_steps(options)
    for number, (title, step) in enumerate(steps.items(), start=1):
        if step.out.name not in record["summaries"]:
            progress.note(f"\n[{number}/{len(steps)}] {title}")
            record["summaries"][step.out.name] = run(step, progress)["summary"]
            write_json(options.out / RECORD, record)
    write_gallery(options, record["summaries"])
    write_json(options.out / RECORD, {**record, "complete": True})
    seconds = round(time.monotonic() - began)
    return {"page": str(options.out / PAGE), "summary": f"Done in {seconds} s. Open {options.out / PAGE}"}


def plan_steps(options: DemoOptions) -> dict[str, OutputOptions]:
    """The same options that the commands take, in order."""
    home, seed = options.out, options.seed
    real = options.real or home / "stand-in"

    def into(name: str) -> dict[str, Any]:
        return {"out": home / name, "overwrite": True}  # An earlier demo may have begun it.

    def render(name: str, frames: int, **settings: Any) -> RenderOptions:
        count = max(_FEWEST_FRAMES, round(frames * options.effort))
        return RenderOptions(
            colon=home / "colon", scene="colon-tools", frames=count, size=_FRAME_PX, **settings, **into(name)
        )

    def train(task: Any, sim: str, real: tuple[Path, ...]) -> TrainOptions:
        steps = max(2, round(_STEPS[task] * options.effort))
        small: dict[str, Any] = {"preset": "quick", "encoder": "small", "size": _NETWORK_PX}
        return TrainOptions(
            task=task, sim=(home / sim,), real=real, steps=steps, seed=seed, **small, **into(f"{task}-run")
        )

    def predict(task: str) -> PredictOptions:
        return PredictOptions(model=str(home / f"{task}-run"), input=real, **into(f"{task}-predictions"))

    steps = {
        "Make a phantom CT": None if options.ct else PhantomOptions(seed=seed, **into("phantom")),
        "Find the colon": SegmentOptions(input=options.ct or home / "phantom" / "ct.nrrd", **into("colon")),
        "Fly the virtual endoscope": render("simulated", _SIMULATED_FRAMES, seed=seed),
        "Render a second look, to stand in for real video": None
        if options.real
        else render("stand-in", _STAND_IN_FRAMES, seed=seed + 1, frames_per_look=_STAND_IN_FRAMES),
        "Train a CycleGAN": train("translation", "simulated", (real,)),
        "Translate the simulated frames": TranslateOptions(
            model=str(home / "translation-run"), dataset=home / "simulated", **into("translated")
        ),
        "Train depth on the translated frames": train("depth", "translated", ()),
        "Train instruments, teacher and student": train("instruments", "simulated", (real,)),
        "Predict depth": predict("depth"),
        "Predict instruments": predict("instruments"),
    }
    return {title: step for title, step in steps.items() if step}


def _start_record(options: DemoOptions) -> dict[str, Any]:
    """Carry on an unfinished demo that had the same options; otherwise begin anew."""
    plan = {name: value for name, value in options.to_dict().items() if name not in ("out", "overwrite")}
    earlier = read_json(options.out / RECORD, _FORMAT_VERSION) if is_marker(options.out / RECORD) else {}
    if earlier.get("plan") == plan and not earlier["complete"]:
        return earlier
    check_output(options.out, overwrite=options.overwrite or earlier.get("summaries") == {}, marker=RECORD)
    record = {"format_version": _FORMAT_VERSION, "complete": False, "plan": plan, "summaries": {}}
    options.out.mkdir(parents=True, exist_ok=True)
    write_json(options.out / RECORD, record)
    (options.out / PAGE).unlink(missing_ok=True)
    return record
