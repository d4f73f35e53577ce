"""Threads for decoding and encoding, which release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(8, CORES)
IN_FLIGHT = 2 * THREADS


def in_order(tasks: Iterable[Callable[[], T]], threads: int = THREADS) -> Generator[T, None, None]:
    """Run tasks on threads and yield their results in order. Unlike `Executor.map`, hold only a few at a time."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
