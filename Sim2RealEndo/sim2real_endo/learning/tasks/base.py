"""What the training loop needs of a task."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from sim2real_endo.learning.data.pool import Batch, Pool, Rows
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.recipe import Recipe

PREVIEW_COLUMNS = 6
REVIEW_BATCH = 8


@dataclass(frozen=True)
class Review:
    """How the network does now, on frames that it does not learn from."""

    scores: dict[str, float]
    """Always with a `loss`."""
    pictures: dict[str, list[np.ndarray]] = field(default_factory=dict)
    """The preview's rows, by caption."""
    on_real: Rows | None = None
    """The `prediction` for some unlabeled frames, and where it is `valid`."""


class Task(nn.Module):
    fraction_done: Tensor

    def __init__(self, recipe: Recipe, device: Device) -> None:
        super().__init__()
        self.recipe, self.device = recipe, device
        self.compiles = False
        self._compiled: dict[nn.Module, Callable[..., Tensor]] = {}
        self.register_buffer("fraction_done", torch.zeros(()), persistent=False)

    @property
    def result(self) -> nn.Module:
        """The network that goes into the model file."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The `loss` to minimise, and its parts. This must never read a tensor's value on the host."""
        raise NotImplementedError

    def after_update(self) -> None:
        """Follow a change of the weights."""

    def review(self, pools: Mapping[str, Pool]) -> Review:
        raise NotImplementedError

    def run(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        """Networks alone run in half precision; augmentation and losses stay in fp32."""
        call: Callable[..., Tensor] = network
        if self.compiles and self.training:
            if network not in self._compiled:
                self._compiled[network] = torch.compile(network, dynamic=False)
            call = self._compiled[network]
        with self.device.autocast():
            return call(*(maps.contiguous(memory_format=self.device.layout) for maps in inputs))


def unpack(rows: Rows) -> Tensor:
    """Decoded frames as maps in [0, 1]: red, green, blue, and whether the pixel is inside the lens."""
    return rows["pixels"].permute(0, 3, 1, 2) / 255


def as_pictures(images: Tensor) -> list[np.ndarray]:
    return list((images.float().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy())


def mean_scores(batches: Iterable[tuple[int, Mapping[str, Tensor]]]) -> dict[str, float]:
    """Average each batch's scores, weighted by its number of frames."""
    counts, scores = zip(*batches, strict=True)
    return {name: float(np.average([float(part[name]) for part in scores], weights=counts)) for name in scores[0]}
