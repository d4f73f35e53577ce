from dataclasses import dataclass
from typing import Literal

from sim2real_endo.options.base import OutputOptions, option


@dataclass(frozen=True, kw_only=True)
class GatherOptions(OutputOptions):
    extras: tuple[Literal["base", "train", "export", "cluster"], ...] = option(
        ("train",), help="What to gather beside the base packages; base alone for nothing more.", advanced=False
    )
    weights: tuple[str, ...] = option(
        ("dinov2-small", "inception-v3"), help="The pretrained weights to gather with train.", metavar="NAME"
    )
    torch_index: str | None = option(
        None,
        help="PyTorch's index for the other computer's GPU, from pytorch.org. Windows needs one to use a GPU at all.",
        metavar="URL",
    )
