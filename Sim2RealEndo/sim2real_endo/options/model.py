"""What the commands that run a network have in common."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sim2real_endo.options.base import STARTER_MODELS, Options, OutputOptions, option


def model_reference(value: Any) -> Any:
    """A starter's name as it is, and a path as absolute text, so that a worker or a resumed run means the same file."""
    if value in STARTER_MODELS or value == "" or not isinstance(value, str | os.PathLike):
        return value
    return os.path.abspath(os.path.expanduser(value))


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(Options):
    device: Literal["auto", "cuda", "mps", "cpu"] = option(
        "auto", help="Where networks run. auto takes a GPU if there is one, and stops if that GPU does not work."
    )
    weights: Path | None = option(
        None,
        help="A folder of pretrained encoder weights, to use in place of a download.",
        label="Weights folder",
        metavar="DIR",
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(NetworkOptions, OutputOptions):
    model: str = option(
        help=f"A run folder, a model file, {' or '.join(STARTER_MODELS)}.", positional=True, advanced=False
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", model_reference(self.model))
        super().__post_init__()
