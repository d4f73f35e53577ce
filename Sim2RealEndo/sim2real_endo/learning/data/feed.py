"""Which frames each step sees. It follows from the seed and the step alone, so a resumed run sees the same."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sim2real_endo.learning.data.pool import Batch, Pool
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.team import Team

# A few real labels would be learnt by heart if they filled half of every step.
_LABELED_SHARE = 0.25


@lru_cache(maxsize=16)
def _shuffled(seed: int, role: str, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, zlib.crc32(role.encode()), epoch]).permutation(count)


@dataclass(frozen=True)
class Feed:
    pools: Mapping[str, Pool]
    batch_size: int
    seed: int
    device: Device
    team: Team

    @property
    def frames_here(self) -> int:
        """This process's part of a batch."""
        return math.ceil(self.batch_size / self.team.size)

    def batches(self, step: int, passes: int = 1) -> Iterator[Batch]:
        """This process's frames for a step, in `passes` equal parts."""
        for part in range(passes):
            turn = (step * self.team.size + self.team.rank) * passes + part
            yield {
                role: pool.take(self._places(role, turn, self.frames_here // passes), self.device)
                for role, pool in self.pools.items()
            }

    def _places(self, role: str, turn: int, count: int) -> list[int]:
        count = math.ceil(count * _LABELED_SHARE) if role == "labeled" else count
        size = len(self.pools[role])
        draws = range(turn * count, (turn + 1) * count)
        return [int(_shuffled(self.seed, role, draw // size, size)[draw % size]) for draw in draws]
