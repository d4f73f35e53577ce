"""Progress as bars on a terminal, and as plain lines in a log."""

import sys
import threading
from collections.abc import Mapping
from typing import Any, Self

from sim2real_endo.progress import Progress

_LOG_INTERVAL_S = 30.0
_VALUES_SHOWN = 3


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

        interval_s = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL_S
        self._bar = tqdm(desc=name, total=total, initial=done, unit="", mininterval=interval_s, maxinterval=60)

    def count(self, count: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(count)

    def record(self, step: int, values: Mapping[str, float]) -> None:
        if self._bar is not None:
            self._bar.set_postfix(dict(list(values.items())[:_VALUES_SHOWN]), refresh=False)

    def note(self, text: str) -> None:
        (print if self._bar is None else self._bar.write)(text, file=sys.stderr)

    @property
    def stop_requested(self) -> bool:
        return self._signalled.is_set()

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
