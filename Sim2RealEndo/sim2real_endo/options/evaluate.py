from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import OutputOptions, option
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.model import NetworkOptions, model_reference
from sim2real_endo.options.refine import RefineOptions


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(RefineOptions, FrameOptions, NetworkOptions, OutputOptions):
    models: tuple[str, ...] = option(
        help="Run folders, model files or starters, all for one task. The others are tested against the first.",
        positional=True,
        advanced=False,
        metavar="MODEL",
    )
    data: Path = option(
        help="Frames with masks or depth. For translation, the simulated dataset to translate.",
        advanced=False,
        metavar="DATASET",
    )
    names: tuple[str, ...] = option(
        (),
        help="A name for each model; those that share one are averaged. By default, models that differ only in "
        "their seed are.",
        metavar="NAME",
    )
    keep_seen: bool = option(False, help="Also score frames that a model met in training. The report says so.")
    max_depth_mm: float = option(200.0, help="Truth farther than this is left out.", label="Depth limit", minimum=1)
    real: Path | None = option(None, help="For translation: the real frames to measure FID and KID against.")
    other_real: Path | None = option(
        None, help="For translation: real frames of other patients, for the floor. By default --real is split in two."
    )
    plain: Path | None = option(
        None,
        help="For translation: a dataset with the plain look, from which the gap is measured. By default --data.",
        metavar="DATASET",
    )
    samples: int = option(2000, help="For translation: the most frames to take from each set.", minimum=4)

    def __post_init__(self) -> None:
        listed = self.models if isinstance(self.models, list | tuple) else [self.models]
        object.__setattr__(self, "models", [model_reference(model) for model in listed])
        super().__post_init__()

    def check(self) -> None:
        super().check()
        if self.names and len(self.names) != len(self.models):
            raise UserError(f"Give --names one name for each model: {len(self.models)}, not {len(self.names)}.")
