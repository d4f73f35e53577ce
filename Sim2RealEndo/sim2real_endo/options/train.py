from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import OutputOptions, option
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.options.model import NetworkOptions, model_reference

Method = Literal["supervised", "teacher-student", "self-teaching", "self-supervised", "cyclegan", "colour-transfer"]
_TRANSLATION_METHODS = ("cyclegan", "colour-transfer")
_ADAPTING_METHODS = ("teacher-student", "self-teaching")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(FrameOptions, NetworkOptions, OutputOptions):
    task: Literal["translation", "depth", "instruments"] = option(
        help="What to learn.", positional=True, advanced=False
    )
    sim: tuple[Path, ...] = option(
        (), help="Simulated datasets, translated or not.", label="Simulated data", advanced=False, metavar="DATASET"
    )
    real: tuple[Path, ...] = option(
        (),
        help="Real videos or folders of frames. Any labels in them are not read.",
        label="Real frames",
        advanced=False,
        metavar="PATH",
    )
    labeled: tuple[Path, ...] = option(
        (), help="Real frames with masks or depth, however few.", label="Labeled real frames", metavar="DATASET"
    )
    validation: tuple[Path, ...] = option(
        (),
        help="Datasets to validate on. Otherwise a case, or a stretch of the only one, is held out.",
        metavar="DATASET",
    )
    preset: Literal["quick", "best", "paper"] | None = option(
        None, help="The recipe. The default is best with a GPU and quick without.", advanced=False
    )
    method: Method | None = option(
        None,
        help="For depth and instruments: supervised (labels only), teacher-student, or self-teaching (the student "
        "as its own teacher). For depth also self-supervised (from the motion in flights and videos, with no labels). "
        "For translation: cyclegan or colour-transfer.",
    )
    calibration: Path | None = option(
        None,
        help="For self-supervised depth: the lens of the real video, in any file that `render` takes.",
        label="Lens calibration",
        metavar="FILE",
    )
    encoder: Literal["dinov2-small", "convnext-tiny", "resnet18", "resnet34", "small"] | None = option(
        None, help="The network that reads the frames. small is trained from scratch and needs no download."
    )
    freeze_encoder: bool | None = option(None, help="Train only a small head, on a pretrained encoder left as it is.")
    pretrained: bool = option(True, help="Start the encoder from published weights. Without, it starts at random.")
    init: str | None = option(None, help="A model to start from: a run folder, a file or a starter.", metavar="MODEL")
    starter: bool = option(
        True, help="With quick, go on from the task's starter model, unless --init or --encoder names another start."
    )
    translate_first: bool = option(
        False, help="As one job: learn a translation from --real, translate --sim, then train on the result."
    )
    steps: int | None = option(None, help="How many times the weights are updated.", minimum=1, maximum=100_000_000)
    views: int | None = option(
        None,
        help="With quick, the most simulated frames to read, and views of them to store, at 1 MB each. "
        "Default: 800 from a starter, otherwise 1,600.",
        minimum=32,
        maximum=1_000_000,
    )
    seed: int = option(0, help="Decides every random choice.", minimum=0, maximum=2**31 - 1)
    size: int | None = option(
        None, help="The side in pixels at which the network sees frames.", minimum=48, maximum=2048
    )
    batch_size: int | None = option(None, help="Frames of each kind in a step, over all GPUs.", minimum=1, maximum=4096)
    accumulate: int | None = option(
        None, help="Split each batch into this many passes. By default, as few as memory allows.", minimum=1
    )
    learning_rate: float | None = option(None, help="The optimiser's highest rate.", minimum=1e-9, maximum=1)
    ssim_weight: float | None = option(
        None, help="The weight of 1 - SSIM in the depth loss.", label="SSIM weight", minimum=0
    )
    ssim_search: bool = option(
        False,
        help="Train depth with each of the paper's seven SSIM weights, and keep the best.",
        label="Search SSIM weights",
    )
    safeguard: bool | None = option(
        None, help="Watch adaptation for drift and collapse, and go back to the last sound teacher. Off in paper."
    )
    precision: Literal["auto", "fp32", "bf16", "fp16"] = option("auto", help="auto is the fastest that the device has.")
    compile: bool | None = option(
        None, help="Use torch.compile. By default, for long runs on a CUDA GPU that has Triton and a C compiler."
    )
    cuda_graphs: bool = option(True, help="Replay each step as a CUDA graph.", label="CUDA graphs")
    checkpoint_seconds: float = option(120.0, help="The time between checkpoints.", minimum=0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "init", model_reference(self.init))
        super().__post_init__()

    def check(self) -> None:
        super().check()
        translation = self.task == "translation"
        if self.method and translation != (self.method in _TRANSLATION_METHODS):
            raise UserError(f"--method {self.method} is not a way to train {self.task}. --help lists the methods.")
        by_motion = self.method == "self-supervised"
        if by_motion and (self.task != "depth" or self.labeled or self.ssim_search or self.ssim_weight is not None):
            raise UserError("--method self-supervised is for depth, with no --labeled or SSIM weight. Change one.")
        if self.calibration and not by_motion:
            raise UserError("Only --method self-supervised uses --calibration. Omit it.")
        if not self.sim and (translation or self.translate_first or not (self.real if by_motion else self.labeled)):
            raise UserError("Give --sim a dataset to learn from. `render` makes one.")
        if not self.real and (translation or self.translate_first or self.method in _ADAPTING_METHODS):
            raise UserError("This learns from real frames too. Give --real a video or a folder of frames.")
        if translation and (self.labeled or self.translate_first or self.freeze_encoder):
            raise UserError(
                "--labeled, --translate-first and --freeze-encoder are for depth and instruments. Omit them."
            )
        if translation and self.encoder not in (None, "small"):
            raise UserError("Translation has no pretrained encoder. Give --encoder small, or omit it.")
        if self.task != "depth" and (self.ssim_search or self.ssim_weight is not None):
            raise UserError("--ssim-weight and --ssim-search are for depth. Omit them.")
        if self.ssim_search and self.ssim_weight is not None:
            raise UserError("Give --ssim-weight or --ssim-search, not both.")
        if self.init and self.encoder:
            raise UserError("The model given to --init decides the encoder. Omit --encoder.")
