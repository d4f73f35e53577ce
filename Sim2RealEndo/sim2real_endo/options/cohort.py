from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import OutputOptions, option
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.options.segment import ColonOptions


@dataclass(frozen=True, kw_only=True)
class CohortOptions(ColonOptions, SimulationOptions, OutputOptions):
    input: Path = option(
        help="A folder of CTs, or a CSV list with a path column and, optionally, patient, split and series.",
        positional=True,
        advanced=False,
    )
    preset: Literal["default", "paper"] = option(  # type: ignore[assignment]
        "default", help="The paper's recipe and plain look, for segmenting and rendering alike."
    )
    render: bool = option(True, help="Render a dataset from each colon.")
    validation_share: float = option(0.15, help="The share of patients kept for validation.", minimum=0, maximum=1)
    test_share: float = option(0.15, help="The share of patients kept for testing.", minimum=0, maximum=1)
    workers: int | None = option(
        None, help="How many scans to work on at once on this computer. Default: one a core, up to 4.", minimum=1
    )
    scheduler: str | None = option(
        None, help="The address of a Dask scheduler whose workers share this file system.", metavar="ADDRESS"
    )

    def check(self) -> None:
        SimulationOptions.check(self)
        if self.scene == "laparoscopy":
            raise UserError("Laparoscopy needs no CT. Use `render --scene laparoscopy`.")
        if self.path_file:
            raise UserError("--path-file fits one colon only. Leave it out, or use `render`.")
        if self.validation_share + self.test_share >= 1:
            raise UserError("--validation-share and --test-share leave no patient for training. Lower them.")
