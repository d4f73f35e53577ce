"""Frames that were decoded once: on the device if they fit, else in memory, else on disk."""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.learning.device import Device
from sim2real_endo.storage import require_space

Rows = dict[str, Tensor]
"""Tensors whose first axis counts the same frames."""
Batch = dict[str, Rows]
"""Rows from each pool, by its role: sim, real or labeled."""

LARGEST_IN_MEMORY_BYTES = 2**30
_KEPT_FOR_TRAINING_BYTES = 8 * 2**30


class Pool:
    def __init__(self, capacity: int, scratch: Path) -> None:
        self._capacity, self._scratch = capacity, scratch
        self._arrays: Rows = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def append(self, rows: Mapping[str, Tensor]) -> None:
        for name, values in rows.items():
            if name not in self._arrays:
                self._arrays[name] = self._allocate(values)
            self._arrays[name][self._count : self._count + len(values)] = values
        self._count += len(values)

    def _allocate(self, like: Tensor) -> Tensor:
        shape = (self._capacity, *like.shape[1:])
        dtype = torch.float16 if like.is_floating_point() else like.dtype
        size_bytes = math.prod(shape) * dtype.itemsize
        if size_bytes <= LARGEST_IN_MEMORY_BYTES:
            return torch.empty(shape, dtype=dtype)
        require_space(self._scratch, size_bytes)
        with tempfile.TemporaryFile(dir=self._scratch) as file:  # It has no name, so not even a kill leaves it behind.
            return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size_bytes)).view(dtype).view(shape)

    def move_if_it_fits(self, device: Device) -> bool:
        """Return whether the frames are now on a GPU."""
        if device.kind != "cuda":
            return False
        arrays = {name: values[: self._count] for name, values in self._arrays.items()}
        free_bytes, _ = torch.cuda.mem_get_info(device.name)
        if sum(values.nbytes for values in arrays.values()) > max(
            free_bytes / 25, free_bytes - _KEPT_FOR_TRAINING_BYTES
        ):
            return False
        self._arrays = {name: values.to(device.name) for name, values in arrays.items()}
        return True

    def take(self, places: Sequence[int], device: Device) -> Rows:
        """Copies from pinned memory do not wait, so the host gathers one step while a GPU works on the one before."""
        pinned = device.kind == "cuda"
        index = torch.tensor(places)
        index = index.pin_memory() if pinned else index
        rows = {}
        for name, values in self._arrays.items():
            if values.is_cuda:
                rows[name] = values[index.to(device.name, non_blocking=True)]
            else:
                gathered = torch.empty(len(index), *values.shape[1:], dtype=values.dtype, pin_memory=pinned)
                rows[name] = torch.index_select(values, 0, index, out=gathered).to(device.name, non_blocking=pinned)
        return rows

    def in_order(self, batch_size: int, device: Device, limit: int | None = None) -> Iterator[Rows]:
        """All rows, or an even spread of `limit` of them."""
        places = spread_evenly(range(self._count), limit or self._count)
        for start in range(0, len(places), batch_size):
            yield self.take(places[start : start + batch_size], device)
