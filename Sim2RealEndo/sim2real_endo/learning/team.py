"""The processes that `torchrun` started, or this one alone. Only the first reads and writes the run folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from sim2real_endo.learning.device import Device

Result = TypeVar("Result")
# The others wait while the first translates a dataset. A process that dies is noticed at once in any case.
_PATIENCE = timedelta(hours=12)
_SETTLING_S = 0.2


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    messages: Any = None
    """The process group for Python objects, which is on the CPU whatever the device."""

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(tensor)

    def gather(self, value: Result) -> list[Result]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, group=self.messages)
        return values

    def each(self, work: Callable[[], Result]) -> Result:
        """Do `work` in every process. If it fails or stops in one, it does in all, and none is left waiting."""
        try:
            result = work()
        except Exception as error:
            self.gather(error)
            raise
        if failure := next(filter(None, self.gather(None)), None):
            raise failure
        return result

    def first(self, work: Callable[[], Result]) -> Result:
        """Do `work` in the first process, and give all its result."""
        results: list[Any] = [self.each(lambda: None if self.rank else work())]
        if self.size > 1:
            distributed.broadcast_object_list(results, group=self.messages, device=torch.device("cpu"))
        return results[0]


@contextmanager
def join_team(device: Device) -> Iterator[Team]:
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team()
        return
    backend = "nccl" if device.kind == "cuda" and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        messages = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        yield Team(distributed.get_rank(), distributed.get_world_size(), messages)
    finally:
        # Let Gloo's threads finish: one that wants Python's lock once the process is exiting would abort it.
        time.sleep(_SETTLING_S)
        distributed.destroy_process_group()
