"""Using a trained model: `load_model("run").predict([rgb])`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.lens import LensArea
from sim2real_endo.datasets.parallel import in_order
from sim2real_endo.learning.device import Device, explaining_memory, probe_device
from sim2real_endo.learning.frame_hash import is_among
from sim2real_endo.learning.model_file import ModelFile, read_model
from sim2real_endo.progress import Progress

_MOST_AT_ONCE = 4


def _side_by_side(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    """`map`, sharing PyTorch's threads among batches. On one batch, all would wait for any that a decoder displaces."""
    threads = torch.get_num_threads()
    at_once = min(threads, _MOST_AT_ONCE)

    def work(batch: Any) -> Any:
        if torch.get_num_threads() != threads // at_once:
            torch.set_num_threads(threads // at_once)
        return function(batch)

    try:
        yield from in_order((partial(work, batch) for batch in batches), at_once)
    finally:
        torch.set_num_threads(threads)  # The workers have also set what new threads start with.


class Predictor(nn.Module):
    """A network whose output is in its final range: depth, the probability of an instrument, or RGB in [0, 1]."""

    def __init__(self, network: nn.Module, task: str, depth_scale: float = 1.0) -> None:
        super().__init__()
        self.network, self._task, self._depth_scale = network, task, depth_scale
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        output = self.network(image)
        if self._task == "depth":
            return (output * self._depth_scale).clamp(min=0.01)
        return output.sigmoid() if self._task == "instruments" else output.clamp(0, 1)


class Model:
    def __init__(self, file: ModelFile, device: Device, weights: Path | None = None) -> None:
        self.metadata, self.device = file.metadata, device
        self.task, self.size = file.spec.task, file.spec.size
        self.calibration: dict[str, Any] | None = file.metadata.get("calibration")
        """What `calibrate` found, if this model's depth is in millimetres for one scope."""
        self.predictor = Predictor(file.build(weights), self.task, self.calibration["scale"] if self.calibration else 1)
        self._seen_frames = file.seen_frames.numpy()
        self._batch_size = 4 if device.kind == "cpu" else 16
        device.place(self.predictor)

    @property
    def identity(self) -> dict[str, Any]:
        """Enough to say which model made a result."""
        names = ("task", "preset", "method", "network", "tensors_sha256", *["calibration"] * bool(self.calibration))
        return {name: self.metadata[name] for name in names}

    def introduce(self, progress: Progress) -> None:
        progress.note(self.device.summary)
        if not self.metadata["finished"]:
            progress.note(
                f"This model's training is unfinished; these are its weights at step {self.metadata['kept_step']:,}."
            )

    def saw(self, frame: Frame) -> bool:
        """Whether it learnt from this picture, labeled or not, at any size or compression."""
        return is_among(frame, self._seen_frames)

    def predict(self, images: Sequence[np.ndarray], lens: LensArea | None = None) -> list[np.ndarray]:
        """For RGB uint8 frames, arrays of their size that are 0 outside the lens: a bool mask, RGB, or float32 depth.

        Depth is in millimetres, which on real frames are right only up to a scale unless there is a `calibration`.
        """
        predictions = []
        for start in range(0, len(images), self._batch_size):
            batch = [(rgb, lens or LensArea.whole(rgb.shape)) for rgb in images[start : start + self._batch_size]]
            outputs = self._run([self._square(area.blank(rgb), area) for rgb, area in batch])
            predictions += [
                self.at_full_size(area.blank(rgb), area, output)
                for (rgb, area), output in zip(batch, outputs, strict=True)
            ]
        return predictions

    def stream(
        self, frames: Frames, indices: Iterable[int] | None = None, labels: bool = False
    ) -> Iterator[tuple[Frame, np.ndarray]]:
        """Each frame with the network's square output, while threads decode the frames to come."""
        squares = frames.map(lambda frame: (frame, self._square(frame.rgb, frame.lens)), indices, labels)

        def outputs(batch: list[tuple[Frame, np.ndarray]]) -> Iterator[tuple[Frame, np.ndarray]]:
            return zip((frame for frame, _ in batch), self._run([square for _, square in batch]), strict=True)

        batches = iter(lambda: list(islice(squares, self._batch_size)), [])
        for results in (_side_by_side if self.device.kind == "cpu" else map)(outputs, batches):
            yield from results

    def at_full_size(self, rgb: np.ndarray, lens: LensArea, output: np.ndarray) -> np.ndarray:
        """Carry a square output back to the frame's own pixels."""
        if self.task == "translation":
            # Only the change is scaled, so that a frame larger than the network's square keeps its detail.
            change = lens.from_square(output.astype(np.float32) - self._square(rgb, lens))
            return cv2.add(rgb, change, dtype=cv2.CV_8U)
        return lens.mask_from_square(output) if self.task == "instruments" else lens.from_square(output)

    def _square(self, rgb: np.ndarray, lens: LensArea) -> np.ndarray:
        return lens.to_square(rgb, self.size) * lens.square_mask(self.size)[..., None]

    @torch.no_grad()
    def _run(self, squares: Sequence[np.ndarray]) -> np.ndarray:
        with explaining_memory("Close other programs that use it, or give --device cpu."):
            images = torch.from_numpy(np.stack(squares)).to(self.device.name).permute(0, 3, 1, 2) / 255
            with self.device.autocast():
                output = self.predictor(images.contiguous(memory_format=self.device.layout))
            if self.task == "translation":
                return (output * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
            return output[:, 0].cpu().numpy()


def load_model(name_or_path: str | Path, device: str = "auto", weights: Path | None = None) -> Model:
    """Load a run folder, a model file or a starter."""
    return Model(read_model(name_or_path), probe_device(device), weights)
