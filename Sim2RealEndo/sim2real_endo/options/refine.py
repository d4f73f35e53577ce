from dataclasses import dataclass

from sim2real_endo.options.base import Options, option


@dataclass(frozen=True, kw_only=True)
class RefineOptions(Options):
    """Shared by `predict` and `evaluate`, so that one scores what the other writes."""

    smooth: bool = option(True, help="In a video, average each prediction with its neighbours, following the motion.")
    suppress_false_alarms: bool = option(
        True, help="Drop specks from masks, and small regions that do not reach the rim."
    )
