"""Opening a run's inputs, and refusing those that cannot teach its task."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.calibration import read_calibration
from sim2real_endo.errors import UserError
from sim2real_endo.learning.recipe import Recipe
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.progress import Progress


@dataclass(frozen=True)
class Portion:
    """Some frames of one source."""

    frames: Frames
    indices: Sequence[int]

    @property
    def groups(self) -> list[str]:
        return [self.frames.groups[index] for index in self.indices]


@contextmanager
def open_sources(options: TrainOptions, recipe: Recipe, progress: Progress) -> Iterator[dict[str, list[Portion]]]:
    """The frames that the recipe uses, by the option that names them."""
    uses_real = (
        recipe.adapts or options.task == "translation" or (recipe.learns_from_motion and not options.translate_first)
    )
    sources: dict[str, list[Portion]] = {}
    with ExitStack() as opened:
        for role in ("sim", "labeled", "validation", *["real"] * uses_real):
            for path in dict.fromkeys(getattr(options, role)):
                frames = opened.enter_context(open_frames(path, options, progress))
                usable = [index for index in range(len(frames)) if index not in frames.dropped]
                if not usable:
                    raise UserError(f"{path} holds no frames to train on. Give --{role} another dataset.")
                if recipe.learns_from_motion:
                    _settle_lens(frames, options)
                elif role != "real":
                    _check_labels(frames, options.task, role)
                sources.setdefault(role, []).append(Portion(frames, usable))
        yield sources


def _settle_lens(frames: Frames, options: TrainOptions) -> None:
    if frames.simulated and not frames.fps:
        raise UserError(f"{frames.path} holds scattered views, which show no motion. Render with --path flight.")
    if options.calibration and not frames.simulated:
        frames.camera = read_calibration(options.calibration).to_dict()
    if not frames.camera:
        raise UserError(f"Motion in {frames.path} gives depth only through a known lens. Give --calibration its file.")


def _check_labels(frames: Frames, task: str, role: str) -> None:
    if task == "instruments" and not frames.has_masks:
        raise UserError(
            f"{frames.path} has no instrument masks. Give --{role} a dataset that has, such as one rendered with "
            "--scene laparoscopy or --scene colon-tools."
        )
    if task == "depth" and not frames.has_depth:
        raise UserError(f"{frames.path} has no depth. Give --{role} a dataset that has, such as one from `render`.")
    if task == "depth" and frames.depth_kind is None:
        raise UserError(f"The depth in {frames.path} has no known unit. Give --depth-unit-mm or --depth-kind relative.")
    if task == "depth" and frames.depth_kind == "affine":
        raise UserError(f"The depth in {frames.path} has an unknown offset, so it cannot teach shape. Leave it out.")
