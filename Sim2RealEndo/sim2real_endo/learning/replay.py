"""CUDA graphs: launch a step's thousands of small kernels in one call."""

from collections.abc import Callable

import torch

_WARM_UP_CALLS = 3


class Replayed:
    """Calls `work` a few times, so that cuDNN has chosen its kernels and all state exists, then replays its kernels.

    `work` must keep to the same tensors, and neither read their values on the host nor copy from it.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        if self._calls < _WARM_UP_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._work()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._calls == _WARM_UP_CALLS:
                # Capturing runs nothing. It is local to the thread since NCCL's watchdog polls the GPU from another.
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._work()
            self._graph.replay()
        self._calls += 1
