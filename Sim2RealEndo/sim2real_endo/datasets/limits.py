"""The largest input that is accepted."""

from sim2real_endo.errors import UserError

MAX_SIDE = 8192
MAX_FRAMES = 2_000_000


def check_size(width: int, height: int, source: object) -> None:
    if max(width, height) > MAX_SIDE:
        raise UserError(
            f"{source} is {width:,} x {height:,} pixels, and the limit is {MAX_SIDE:,} a side. Scale it down or "
            "move it away."
        )


def check_count(count: int, source: object) -> None:
    if count > MAX_FRAMES:
        raise UserError(f"{source} has more than {MAX_FRAMES:,} frames, which is the limit. Give a part of it.")
