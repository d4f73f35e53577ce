"""Progress bars on standard error."""

import io
import sys
import threading
from collections.abc import Mapping
from typing import Any, Self

from sim2real_endo.progress import Progress

_LOG_INTERVAL_S = 30.0
_VALUES_SHOWN = 3


class _Lines(io.TextIOBase):
    """In a log, each drawing of a bar is a line of its own."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


class TerminalProgress(Progress):
    def __init__(self, signalled: threading.Event | None = None) -> None:
        self._signalled = signalled or threading.Event()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._close_bar()

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        self._close_bar()
        self.raise_if_stopped()
        if total is None:
            print(name, file=sys.stderr)
            return
        from tqdm import tqdm  # Here, so that --help works before anything is installed.

        for_log = {"file": _Lines(), "mininterval": _LOG_INTERVAL_S, "maxinterval": 2 * _LOG_INTERVAL_S}
        self._bar = tqdm(desc=name, total=total, initial=done, unit="", **({} if sys.stderr.isatty() else for_log))

    def count(self, count: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(count)

    def record(self, step: int, values: Mapping[str, float]) -> None:
        if self._bar is not None:
            self._bar.set_postfix(dict(list(values.items())[:_VALUES_SHOWN]), refresh=False)

    def note(self, text: str) -> None:
        if self._bar is not None and self._bar.n >= self._bar.total:
            self._close_bar()
        (self._bar.write if self._bar is not None and sys.stderr.isatty() else print)(text, file=sys.stderr)

    @property
    def stop_requested(self) -> bool:
        return self._signalled.is_set()

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
