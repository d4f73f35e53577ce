"""Every command, as the command line, workers and Slicer modules find it. Nothing heavy loads until one runs."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from sim2real_endo.options.base import OutputOptions
from sim2real_endo.progress import Progress


def _load(name: str) -> Any:
    return resolve_name(f"sim2real_endo.{name}")


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    options_name: str
    function_name: str
    """Takes the options and a `Progress`; returns a dict that JSON can hold, with a `summary` sentence."""
    check_name: str | None = None
    """Takes the options and quickly refuses bad ones, before a job folder is made."""
    out_is_job: bool = False
    """Whether the output folder is itself a job folder, in the foreground too."""

    @property
    def options_type(self) -> type[OutputOptions]:
        return _load(f"options.{self.options_name}")

    def check(self, options: OutputOptions) -> None:
        if self.check_name:
            _load(self.check_name)(options)

    def call(self, options: OutputOptions, progress: Progress) -> dict[str, Any]:
        return _load(self.function_name)(options, progress)


COMMANDS = {
    command.name: command
    for command in (
        Command(
            "demo",
            "Run the whole job on a phantom and write a page of pictures.",
            "demo:DemoOptions",
            "demo.run:run_demo",
        ),
        Command(
            "phantom",
            "Make a synthetic CT colonography with a known colon.",
            "phantom:PhantomOptions",
            "colon.phantom.command:write_phantom",
        ),
        Command(
            "segment",
            "Find the colon in a CT: lumen, shell, surface and centerline.",
            "segment:SegmentOptions",
            "colon.command:segment",
        ),
        Command(
            "render",
            "Fly a virtual endoscope and export colour, depth, poses and masks.",
            "render:RenderOptions",
            "render:render",
        ),
        Command(
            "train",
            "Train a translation, depth or instrument model.",
            "train:TrainOptions",
            "learning.train:train",
            "learning.train:check_training",
            out_is_job=True,
        ),
        Command(
            "translate",
            "Give a simulated dataset the look of real frames, keeping its labels.",
            "translate:TranslateOptions",
            "learning.translate:translate",
        ),
        Command(
            "predict",
            "Predict depth or instrument masks for a video or a folder of frames.",
            "predict:PredictOptions",
            "learning.predict:predict",
        ),
        Command(
            "calibrate",
            "Give a depth model millimetres for one scope, from a few known distances.",
            "calibrate:CalibrateOptions",
            "learning.calibrate:calibrate",
        ),
        Command(
            "fit",
            "Fit the simulator's border, light and colour to your frames.",
            "fit:FitOptions",
            "fitting.command:fit",
        ),
        Command(
            "evaluate",
            "Score models against truth, side by side, and write a report.",
            "evaluate:EvaluateOptions",
            "evaluation.command:evaluate",
        ),
        Command(
            "frames",
            "Show what is found in a video or folder: frames, the lens area and what training would drop.",
            "frames:InspectOptions",
            "datasets.command:inspect_frames",
        ),
        Command(
            "export",
            "Write a model as ONNX, checked against PyTorch.",
            "export:ExportOptions",
            "learning.export:export",
        ),
        Command(
            "cohort",
            "Segment and render many scans, split by patient.",
            "cohort:CohortOptions",
            "cohort.run:run_cohort",
        ),
        Command(
            "coverage",
            "Find which wall a simulated flight sees, and which patches it misses.",
            "coverage:CoverageOptions",
            "mapping.coverage_command:measure_coverage",
        ),
        Command(
            "reconstruct",
            "Turn a frame's depth into a surface, or fuse a clip into one with its camera track.",
            "reconstruct:ReconstructOptions",
            "mapping.reconstruct_command:reconstruct",
        ),
        Command(
            "gather",
            "Gather wheels and weights into a folder, for a computer with no network.",
            "gather:GatherOptions",
            "gather:gather",
        ),
    )
}


def command_for(options: OutputOptions) -> Command:
    class_name = type(options).__name__
    return next(command for command in COMMANDS.values() if command.options_name.endswith(f":{class_name}"))
