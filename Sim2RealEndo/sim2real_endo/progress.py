"""How long work reports on itself and learns that it should stop."""

from collections.abc import Mapping

from sim2real_endo.errors import Stopped


class Progress:
    """Shows nothing and never stops. The terminal and job folders have subclasses that do."""

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        """Begin a part of the work that has `total` units, of which an earlier attempt finished `done`."""
        self.raise_if_stopped()

    def advance(self, count: int = 1) -> None:
        """Count finished units, and raise `Stopped` if a stop was asked for."""
        self.count(count)
        self.raise_if_stopped()

    def count(self, count: int = 1) -> None:
        """Count finished units, for loops that read `stop_requested` and choose their own moment to stop."""

    def record(self, step: int, values: Mapping[str, float]) -> None:
        """Log losses or scores."""

    def note(self, text: str) -> None:
        """Tell the user of something that was decided or found, in a sentence."""

    @property
    def stop_requested(self) -> bool:
        return False

    def raise_if_stopped(self) -> None:
        if self.stop_requested:
            raise Stopped


SILENT = Progress()
