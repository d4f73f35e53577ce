"""The worker's side of a job folder: status, heartbeat, events and log."""

import json
import math
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from sim2real_endo.errors import ConsentNeeded, Stopped, UserError
from sim2real_endo.failures import explain
from sim2real_endo.jobs.folder import EVENTS, LOG, STATUS, STOP
from sim2real_endo.jobs.status import Status
from sim2real_endo.progress import Progress

_BEAT_S = 0.25
_LAST_WRITE_TRIES = 20
_NOTES_KEPT = 50


class Recorder(Progress):
    """Writes progress into `folder` and passes it on to `shown`. A write that fails never ends the job."""

    def __init__(self, folder: Path, command: str, shown: Progress, signalled: threading.Event) -> None:
        self.status = Status(command, state="running")
        self._folder, self._shown, self._stop = folder, shown, signalled
        self._stage_start, self._stage_done = time.monotonic(), 0
        self._changing = threading.Lock()
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._append(EVENTS, "\n" if (self._folder / EVENTS).exists() else "")  # A kill may have cut the last line.
        self._event(f"Started on {self.status.host}", state="running")
        self._write()
        self._heart.start()
        return self

    def __exit__(self, _kind: type | None, error: BaseException | None, _trace: TracebackType | None) -> None:
        self._ended.set()
        self._heart.join()
        status = self.status
        if error is None:
            status.state = "finished"
        elif isinstance(error, Stopped | KeyboardInterrupt):
            status.state = "stopped"
        else:
            status.state, status.error = "failed", explain(error)
            status.needs_consent = isinstance(error, ConsentNeeded)
            if not isinstance(error, UserError):
                self._append(LOG, "".join(traceback.format_exception(error)))
        status.seconds_left = None
        self._event(
            f"{status.state.capitalize()}. {status.error or status.result.get('summary', '')}", state=status.state
        )
        for _ in range(_LAST_WRITE_TRIES):
            if self._write():
                return
            time.sleep(0.05)  # On Windows a reader blocks the rename for a moment.
        with suppress(OSError):  # On a full disk, only the old file's own space is left to write in.
            (self._folder / STATUS).unlink()
            self._write()

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        with self._changing:
            self.status.stage, self.status.total, self.status.done, self.status.seconds_left = name, total, done, None
            self._stage_start, self._stage_done = time.monotonic(), done
        self._event(name, stage=name)
        self._shown.stage(name, total, done)
        self.raise_if_stopped()

    def count(self, count: int = 1) -> None:
        with self._changing:
            status = self.status
            status.done += int(count)
            if status.total and status.done > self._stage_done:
                seconds_each = (time.monotonic() - self._stage_start) / (status.done - self._stage_done)
                status.seconds_left = round(max(0, status.total - status.done) * seconds_each, 1)
        self._shown.count(count)

    def record(self, step: int, values: Mapping[str, float]) -> None:
        plain = {name: float(value) if math.isfinite(value) else None for name, value in values.items()}
        with self._changing:
            self.status.step, self.status.values = step, {**self.status.values, **plain}
        line = f"step {step}: " + ", ".join(f"{name} {value:.4g}" for name, value in values.items())
        self._event(line, step=step, values=plain)
        self._shown.record(step, values)

    def note(self, text: str) -> None:
        with self._changing:
            self.status.notes = [*self.status.notes, text][-_NOTES_KEPT:]
        self._event(text, note=text)
        self._shown.note(text)

    @property
    def stop_requested(self) -> bool:
        return self._stop.is_set() or self._shown.stop_requested

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_S):
            self._write()
            with suppress(OSError):
                if (self._folder / STOP).exists():
                    self._stop.set()

    def _write(self) -> bool:
        with self._changing:
            self.status.heartbeat = time.time()
            snapshot = Status(**vars(self.status))
        try:
            snapshot.write(self._folder)
        except OSError:
            return False
        return True

    def _event(self, log_line: str, **event: Any) -> None:
        self._append(EVENTS, json.dumps({"time": round(time.time(), 3), **event}) + "\n")
        self._append(LOG, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {log_line.strip()}\n")

    def _append(self, name: str, text: str) -> None:
        with suppress(OSError), (self._folder / name).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
