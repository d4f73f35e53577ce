"""What each row of the papers' tables is trained on, and what it is scored against."""

import hashlib
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from steps import done, result_of

from sim2real_endo import EvaluateOptions, RenderOptions, SegmentOptions, TrainOptions, TranslateOptions

_WITH_STARTER = {
    "starter": "The starter, untouched",
    "from-starter": "Teacher-student from the starter",
}
INSTRUMENT_METHODS = {
    "simulation": "Simulation only",
    "translated": "Translated frames",
    "self-teaching": "The student as its own teacher",
    "teacher-student": "Teacher-student",
    "translated-teacher-student": "Teacher-student on translated frames",
    "real-labels": "Real labels",
    **_WITH_STARTER,
}
DEPTH_METHODS = {
    "plain": "Plain simulation only",
    "simulation": "Simulation only",
    "translated": "Translated frames",
    "self-supervised": "Self-supervised on translated video",
    "teacher-student": "Teacher-student",
    "translated-teacher-student": "Teacher-student on translated frames",
    **_WITH_STARTER,
    "translated-from-starter": "Teacher-student from the starter, on translated frames",
}
TRANSLATION_METHODS = {"colour-transfer": "Colour transfer", "cyclegan": "CycleGAN"}

# Sets of these names are plain folders, which do not say how their depth is stored.
_DEPTH_ENCODINGS = {
    "c3vd_metric": {"depth_unit_mm": 100 / 65535, "depth_ignore_from": 65535},
    "c3vd_relative": {"depth_kind": "affine", "depth_ignore_from": 250},
    "simcol3d": {"depth_unit_mm": 200 / 65280},
}
_FRAMES = {"quick": 800, "best": 12_000, "paper": 6000}
_TEST_FRAMES = {"quick": 150, "best": 1000, "paper": 1000}
# Self-supervision needs steps of 2 mm or less, there and back.
_FLIGHT_FRAMES = 2000
_ABDOMENS = 10
_TEST_SEED = 1000


class Comparisons:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.out, self.preset = arguments, arguments.out, arguments.preset
        self.warnings: list[str] = []
        self._frames = arguments.frames or _FRAMES[self.preset]
        self._look = "paper" if self.preset == "paper" else "realistic"
        self._device = arguments.device or "auto"

    def instruments(self) -> dict[str, dict]:
        """The training images of all sets are one unlabeled pool."""
        sets = self.arguments.instrument_sets
        real = [folder / "train" / "images" for folder in sets]

        def data(method: str) -> dict:
            if method == "real-labels":
                return {"labeled": [folder / "train" for folder in sets]}
            if method.startswith("translated"):
                return {"sim": self._translated(self._laparoscopy(), self._laparoscopy(), real, "laparoscopy")}
            return {"sim": self._laparoscopy()}

        models = self._models("instruments", INSTRUMENT_METHODS, data, real)
        return {folder.name: self._score(folder.name, models, folder / "validation") for folder in sets if models}

    def depth(self) -> dict[str, dict]:
        real = [self.arguments.real]

        def translated(datasets: list[Path]) -> list[Path]:
            return self._translated(datasets, self._colons(self._look), real, "colon")

        def data(method: str) -> dict:
            if method == "self-supervised":
                flights = translated(self._colons(self._look, "flight"))
                if self.preset != "quick":
                    return {"sim": flights}
                # The others' encoder, and their eight frames a step. Left alone, quick would take the small one.
                return {"sim": flights, "encoder": self.arguments.encoder or "dinov2-small", "batch_size": 4}
            views = self._colons("paper" if method == "plain" else self._look)
            return {"sim": translated(views) if method.startswith("translated") else views}

        methods = {name: title for name, title in DEPTH_METHODS.items() if name != "plain" or self._look != "paper"}
        if not (models := self._models("depth", methods, data, real)):
            return {}
        (test,) = translated([self._held_out(self._look)])
        return {"held-out colon": self._score("held-out-colon", models, test)} | {
            folder.name: self._score(folder.name, models, folder, **_DEPTH_ENCODINGS.get(folder.name, {}))
            for folder in self.arguments.depth_sets
        }

    def translation(self) -> dict:
        real, other_real = self.arguments.real, self.arguments.other_real
        models = {
            title: [
                self._translator("colon", self._colons(self._look), [real], method, s) for s in self.arguments.seeds
            ]
            for method, title in TRANSLATION_METHODS.items()
            if method in self.arguments.methods
        }
        if not models:
            return {}
        frames, plain = self._held_out(self._look), self._held_out("paper")
        return self._score("translation", models, frames, real=real, other_real=other_real, plain=plain)

    def _laparoscopy(self) -> list[Path]:
        frames = max(2, self._frames // _ABDOMENS)
        return [
            done(RenderOptions(scene="laparoscopy", frames=frames, seed=seed, out=self.out / f"frames/abdomen-{seed}"))
            for seed in range(_ABDOMENS)
        ]

    def _colons(self, look: str, path: str | None = None) -> list[Path]:
        """The paper's plain look is always a flight."""
        path = path or ("flight" if look == "paper" else "scattered")
        frames = max(2, self._frames // len(self.arguments.ct))
        if path == "flight" and not self.arguments.frames:
            frames = max(frames, _FLIGHT_FRAMES)
        return [
            self._render(ct, f"colon-{number}", preset=look, path=path, frames=frames, seed=number)
            for number, ct in enumerate(self.arguments.ct)
        ]

    def _held_out(self, look: str) -> Path:
        """A flight, as in the paper, with a new look in every frame so that no one look decides the score."""
        frames = min(self._frames, _TEST_FRAMES[self.preset])
        settings = {"frames": frames, "seed": _TEST_SEED, "frames_per_look": 1, "brightness_filter": False}
        return self._render(self.arguments.held_out_ct, "held-out", preset=look, path="flight", **settings)

    def _render(self, ct: Path, name: str, **settings) -> Path:
        colon = done(SegmentOptions(input=ct, out=self.out / "colons" / name))
        out = self.out / "frames" / f"{name}-{settings['preset']}-{settings['path']}"
        return done(RenderOptions(colon=colon, out=out, **settings))

    def _train(self, task: str, name: str, seed: int, **settings) -> Path:
        shared = {option: getattr(self.arguments, option) for option in ("preset", "steps", "size")}
        out = self.out / "runs" / f"{task}-{name}-{seed}"
        return done(TrainOptions(task=task, seed=seed, out=out, device=self._device, **shared, **settings))

    def _translator(self, scene: str, sim: list[Path], real: list[Path], method: str, seed: int) -> Path:
        narrow = {"encoder": "small"} if self.arguments.encoder == "small" and method == "cyclegan" else {}
        return self._train("translation", f"{scene}-{method}", seed, sim=sim, real=real, method=method, **narrow)

    def _translated(self, datasets: list[Path], sim: list[Path], real: list[Path], scene: str) -> list[Path]:
        """One translator serves every seed, so that all are tested on the same frames."""
        model = self._translator(scene, sim, real, "cyclegan", 0)
        return [
            done(TranslateOptions(model=model, dataset=one, out=f"{one}-translated", device=self._device))
            for one in datasets
        ]

    def _models(self, task: str, methods: dict[str, str], data: Callable[[str], dict], real: list[Path]) -> dict:
        """Only the rows that say so begin from a starter, which has already learnt from simulated labels."""
        models = {}
        has_starter = self.preset == "quick" and not self.arguments.encoder
        for method, title in methods.items():
            if method not in self.arguments.methods or (method.endswith("starter") and not has_starter):
                continue
            if method == "starter":
                models[title] = [f"starter-{task}"]
                continue
            settings = {"encoder": self.arguments.encoder, "starter": method.endswith("starter"), **data(method)}
            if method.endswith(("teacher-student", "from-starter", "self-teaching")):
                settings |= {"real": real, "method": method if method == "self-teaching" else "teacher-student"}
            else:
                settings["method"] = method if method == "self-supervised" else "supervised"
            models[title] = [self._train(task, method, seed, **settings) for seed in self.arguments.seeds]
        return models

    def _score(self, name: str, models: dict[str, list], data: Path, **settings) -> dict:
        names, runs = zip(*((title, run) for title, runs in models.items() for run in runs), strict=True)
        chosen = hashlib.sha256(repr([Path(run).name for run in runs]).encode()).hexdigest()[:8]
        out = self.out / "reports" / f"{name}-{chosen}"
        # Each frame is scored alone, as in the papers.
        settings |= {"smooth": False, "suppress_false_alarms": self.preset != "paper"}
        options = EvaluateOptions(models=runs, names=names, data=data, out=out, device=self._device, **settings)
        scores = result_of(options)
        self.warnings += [f"{name}: {warning}" for warning in scores["warnings"]]
        return scores
