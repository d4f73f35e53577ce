"""Ground truth for endoscopy: CT -> colon -> dataset -> run -> predictions -> report.

>>> from sim2real_endo import RenderOptions, SegmentOptions, run
>>> run(SegmentOptions(input="scan.nrrd", out="colon"))["summary"]
>>> run(RenderOptions(colon="colon", out="frames", frames=500))["summary"]

Each command has an options class of its name. `run` does it here, `Job.start` in the background, and `resume`
continues a run.
"""

from pkgutil import resolve_name
from typing import Any

__version__ = "0.1.0"

_HOMES = {"run": "jobs.foreground", "resume": "jobs.foreground", "Job": "jobs.job", "UserError": "errors"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
    if name.endswith("Options"):
        for command in resolve_name(f"{__name__}.commands:COMMANDS").values():
            if command.options_name.endswith(f":{name}"):
                return command.options_type
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
