"""What the module saves with a scene, besides the options of `train` and `predict`."""

from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.options.base import Options, option


@dataclass(frozen=True, kw_only=True)
class PanelOptions(Options):
    predictions: Path | None = option(None, help="The folder under review.")
    frames: Path | None = option(None, help="Where its frames are, if they have moved.")
    frame: int = option(0, help="The frame on show.", minimum=0)
    opacity: float = option(0.5, help="How strongly the prediction covers its frame.", minimum=0, maximum=1)
    use_corrections: bool = option(
        False, help="Also learn from the masks that you corrected in review.", label="Corrected masks"
    )
