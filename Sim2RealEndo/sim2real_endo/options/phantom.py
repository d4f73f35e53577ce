"""Options for the synthetic CT colonography."""

from dataclasses import dataclass
from typing import Literal

from sim2real_endo.options.base import OutputOptions, option


@dataclass(frozen=True, kw_only=True)
class PhantomOptions(OutputOptions):
    seed: int = option(0, help="Each seed gives another patient.", minimum=0, advanced=False)
    quick: bool = option(False, help="Use 2 mm voxels, for a small scan that is ready in seconds.")
    pixel_mm: float | None = option(
        None, help="The pixel size within a slice. By default 0.9.", label="Pixel (mm)", minimum=0.5, maximum=3
    )
    slice_mm: float | None = option(
        None, help="The slice thickness and spacing. By default 1.", label="Slice (mm)", minimum=0.5, maximum=5
    )
    noise_hu: float = option(
        20.0, help="The standard deviation of the noise.", label="Noise (HU)", minimum=0, maximum=200
    )
    position: Literal["supine", "prone"] = option("supine", help="How the patient lies, and so where fluid pools.")
    tagged_fluid: bool = option(True, help="Leave contrast-tagged fluid in the colon and the small bowel.")
    polyps: int = option(4, help="The number of polyps, 6 to 12 mm across.", minimum=0, maximum=20)
    collapses: int = option(0, help="The number of collapsed stretches.", minimum=0, maximum=3)
