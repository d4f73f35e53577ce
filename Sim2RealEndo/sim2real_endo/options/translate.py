from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.options.base import option
from sim2real_endo.options.model import ModelOptions


@dataclass(frozen=True, kw_only=True)
class TranslateOptions(ModelOptions):
    dataset: Path = option(help="The simulated dataset to translate.", positional=True, advanced=False)
