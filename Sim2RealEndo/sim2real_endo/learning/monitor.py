"""What a run shows of itself as it goes: losses, TensorBoard files and preview pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.pictures import contact_sheet
from sim2real_endo.learning.tasks.base import PREVIEW_COLUMNS, Review
from sim2real_endo.progress import Progress

PREVIEW = Path("previews", "latest.png")


class Monitor:
    """For a stretch of training that starts at `first_step` of its run."""

    def __init__(self, folder: Path, first_step: int, resumed_at: int, progress: Progress) -> None:
        from torch.utils.tensorboard import SummaryWriter  # Here, so that only training needs TensorBoard.

        self._latest, self._first_step, self._progress = folder / PREVIEW, first_step, progress
        self._latest.parent.mkdir(parents=True, exist_ok=True)
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=first_step + resumed_at + 1, flush_secs=10)

    def record(self, step: int, values: Mapping[str, float]) -> None:
        self._progress.record(self._first_step + step, values)
        for name, value in values.items():
            self._board.add_scalar(name, value, self._first_step + step)

    def show(self, step: int, review: Review, keep_picture: bool) -> None:
        self.record(step, {f"validation/{name}": value for name, value in review.scores.items()})
        pictures, captions = [], []
        for caption, row in review.pictures.items():
            pictures += [*row, *[np.zeros_like(row[0])] * (PREVIEW_COLUMNS - len(row))]
            captions += [caption, *[""] * (PREVIEW_COLUMNS - 1)]
        sheet = contact_sheet(pictures, PREVIEW_COLUMNS, 160, captions)
        write_image(self._latest, sheet)
        if keep_picture:
            write_image(self._latest.with_name(f"step_{self._first_step + step:07d}.png"), sheet)

    def close(self) -> None:
        self._board.close()
