from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.options.base import OutputOptions, option


@dataclass(frozen=True, kw_only=True)
class DemoOptions(OutputOptions):
    ct: Path | None = option(None, help="A CT colonography to use in place of the phantom.", advanced=False)
    real: Path | None = option(
        None, help="A real video or folder of frames, in place of a second simulated look.", advanced=False
    )
    seed: int = option(0, help="Chooses the phantom, the looks and the training.", minimum=0, maximum=10**6)
    effort: float = option(1.0, help="Multiplies the number of frames and training steps.", minimum=0.01, maximum=100)
