"""Every feature: its command, its baseline, its action in Slicer, and what each is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

OUT = object()
"""Stands for the output folder among a baseline's arguments."""


@dataclass(frozen=True)
class Case:
    input: str
    options: dict | None = None
    baseline: tuple = ()
    """Its arguments. One that needs the result of the feature's own command is a function."""
    scene: dict = field(default_factory=dict)
    """The arguments of the action in Slicer."""
    command: str | None = None


@dataclass(frozen=True)
class Feature:
    case: Callable
    """Takes the `Inputs` of a size."""
    command: str | None = None
    baseline: str | None = None
    """A script in baselines/."""
    action: str | None = None
    """A function in logic_actions.py and in widget_actions.py."""
    as_above: bool = False
    """In Slicer it is the feature before it with other options, and is not timed again."""
    lacks: tuple[str, ...] = ()
    """Sizes, interfaces or 'interface size' that there is no way to ask for."""

    def absence(self, interface, size):
        """What the table says in place of a time, or nothing."""
        if self.as_above and interface in ("logic", "widget"):
            return "as above"
        has = {"command": self.command, "baseline": self.baseline}.get(interface, self.action)
        return "" if has and not {size, interface, f"{interface} {size}"} & {*self.lacks} else "none"


def _frames(shape):
    return f"{shape['frames']:,} frames of {shape['size']:,} px"


def _video(inputs):
    return "{:,} frames of {} x {}".format(*inputs.video_shape)


def show_help(inputs):
    command = inputs.either("--help", "train --help")
    return Case(f"`{command}`", command=command)


def phantom(inputs):
    options = {"quick": inputs.either(True, False)}
    return Case(inputs.either("2 mm voxels", "0.9 mm voxels"), options, scene=options)


def segment(inputs):
    return Case(inputs.voxels, {"input": inputs.ct}, (inputs.ct, OUT), {"ct": inputs.ct})


def rebuild(inputs):
    options = {"input": inputs.ct, "segmentation": inputs.colon / "lumen.seg.nrrd"}
    return Case(inputs.voxels, options, scene={"ct": inputs.ct})


def in_scene(inputs):
    return Case(inputs.voxels, scene={"ct": inputs.ct})


def _flight(inputs):
    return {"frames": inputs.count(70, 440), "size": inputs.pixels(180, 260), "seed": inputs.seed}


def _render(inputs, name, flight):
    baseline = inputs.colon, lambda: inputs.result_of(name) / "poses.txt", flight["size"], OUT
    return Case(_frames(flight), {"colon": inputs.colon, **flight}, baseline, {"ct": inputs.ct, **flight})


def render(inputs):
    return _render(inputs, "render", _flight(inputs))


def render_fine(inputs):
    flight = {"frames": inputs.count(140, 100), "size": inputs.pixels(540, 1030), "seed": inputs.seed}
    return _render(inputs, "render-fine", flight)


def coverage(inputs):
    flight, dataset = _flight(inputs), inputs.result_of("render")
    options, baseline = {"colon": inputs.colon, "flight": dataset}, (inputs.colon, dataset, OUT)
    return Case(f"{inputs.voxels}, {flight['frames']:,} poses", options, baseline, {"ct": inputs.ct, **flight})


def cohort(inputs):
    count = inputs.count(3, 4)
    scans = inputs.scans(count)
    return Case(f"{count} scans of {inputs.voxels}", {"input": scans, "render": False}, (scans, OUT))


def frames(inputs):
    return Case(_video(inputs), {"input": inputs.video}, (inputs.video, OUT))


def crop(inputs):
    return Case(_video(inputs), scene={"video": inputs.video})


def fit(inputs):
    options = {"input": inputs.real, "views": max(8, inputs.count(10, 32))}
    return Case(f"{options['views']} views", {"scene": "laparoscopy", **options}, scene=options)


def train(task, steps, inputs):
    """The default run, shortened: stored views keep their share of 800 to 600 steps."""
    steps = inputs.count(*steps)
    options = {"task": task, "sim": [inputs.sim], "preset": "quick", "steps": steps, "views": max(32, steps * 4 // 3)}
    real = inputs.real
    options |= {} if task == "depth" else {"real": [real]}
    return Case(f"{steps:,} steps", options, (task, inputs.folder, steps, OUT), options)


def translate(inputs):
    model = inputs.result_of("train-translation")
    options = {"model": model, "dataset": inputs.clip}
    return Case(_frames(inputs.clip_shape), options, (model, inputs.clip, OUT), options)


def predict(model, inputs):
    options = {"model": model, "input": inputs.video}
    return Case(_video(inputs), options, (model, inputs.video, OUT), options)


def review(inputs):
    return Case(_video(inputs), scene={"predictions": inputs.result_of("predict-depth")})


def evaluate(inputs):
    options = {"models": ["starter-depth"], "data": inputs.clip}
    return Case(_frames(inputs.clip_shape), options, ("errors", "starter-depth", inputs.clip, OUT))


def calibrate(inputs):
    options = {"model": "starter-depth", "input": inputs.clip}
    return Case(_frames(inputs.clip_shape), options, ("scale", "starter-depth", inputs.clip, OUT), options)


def export(inputs):
    model = inputs.either(None, "starter-depth") or inputs.result_of("train-translation")
    return Case(inputs.either("A translation model", "`starter-depth`"), {"model": model}, (model, OUT))


def _reconstruct(inputs, label, baseline, **options):
    scene = {"predictions": inputs.clip_depth, **options}
    return Case(label, {"input": inputs.clip, **options}, (inputs.clip, OUT, *baseline), scene)


def surface(inputs):
    return _reconstruct(inputs, f"A frame of {inputs.clip_shape['size']} px", [], frame=0)


def fuse(inputs):
    return _reconstruct(inputs, _frames(inputs.clip_shape), [])


def track(inputs):
    return _reconstruct(inputs, _frames(inputs.clip_shape), ["--track"], estimate_poses=True)


FEATURES = {
    "help": Feature(show_help, "--help"),
    "load": Feature(lambda _: Case("Import the three modules"), action="load", lacks=("large", "widget")),
    "open": Feature(lambda _: Case("Open the three modules"), action="open_all", lacks=("large",)),
    "doctor": Feature(lambda _: Case("This computer"), "doctor", action="doctor", lacks=("large",)),
    "phantom": Feature(phantom, "phantom", action="phantom", lacks=("widget small",)),
    "segment": Feature(segment, "segment", "simpleitk_segment", "segment"),
    "rebuild": Feature(rebuild, "segment", action="rebuild"),
    "save-mesh": Feature(in_scene, action="save_mesh"),
    "cohort": Feature(cohort, "cohort", "simpleitk_cohort"),
    "fly": Feature(in_scene, action="fly"),
    "render": Feature(render, "render", "vtk_render", "render"),
    "render-fine": Feature(render_fine, "render", "vtk_render", as_above=True),
    "coverage": Feature(coverage, "coverage", "rendered_coverage", "coverage"),
    "frames": Feature(frames, "frames", "opencv_frames"),
    "crop": Feature(crop, action="crop"),
    "fit": Feature(fit, "fit", action="fit"),
    "train-depth": Feature(partial(train, "depth", (8, 54)), "train", "torch_train", "train"),
    "train-instruments": Feature(partial(train, "instruments", (3, 20)), "train", "torch_train", as_above=True),
    "train-translation": Feature(partial(train, "translation", (8, 48)), "train", "torch_train", as_above=True),
    "translate": Feature(translate, "translate", "torch_translate", "translate"),
    "predict-depth": Feature(partial(predict, "starter-depth"), "predict", "torch_predict", "predict"),
    "predict-masks": Feature(partial(predict, "starter-instruments"), "predict", "torch_predict", as_above=True),
    "review": Feature(review, action="review"),
    "evaluate": Feature(evaluate, "evaluate", "torch_score"),
    "calibrate": Feature(calibrate, "calibrate", "torch_score", "calibrate"),
    "export": Feature(export, "export", "torch_export"),
    "surface": Feature(surface, "reconstruct", "numpy_surface", "reconstruct"),
    "fuse": Feature(fuse, "reconstruct", "open3d_reconstruct", "reconstruct"),
    "track": Feature(track, "reconstruct", "open3d_reconstruct", "reconstruct"),
}
