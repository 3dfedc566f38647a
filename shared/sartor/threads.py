"""Spreads work that releases the interpreter's lock, as compiled kernels do, over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

CORES = torch.get_num_threads()  # so OMP_NUM_THREADS sets it
MOST_SPANS = 8

# Not numba's own threads: without TBB or OpenMP, they abort the process when two stages use them at once.
_helpers = ThreadPoolExecutor(max(CORES - 1, 1), thread_name_prefix="sartor-helper")


def in_parallel(work: Callable[..., Result], *columns: Iterable[Any]) -> list[Result]:
    """As `map`. The caller takes whatever no helper has begun, so calls may nest."""
    calls = [partial(work, *arguments) for arguments in zip(*columns, strict=True)]
    if CORES == 1 or len(calls) < 2:
        return [call() for call in calls]
    futures = [_helpers.submit(call) for call in calls[1:]]
    try:
        own = {0: calls[0]()} | {k: calls[k]() for k, future in enumerate(futures, 1) if future.cancel()}
        return [own[k] if k in own else futures[k - 1].result() for k in range(len(calls))]
    finally:
        for future in futures:
            future.cancel()


def in_spans(work: Callable[[int, int], Result], count: int, least: int = 1) -> list[Result]:
    """Calls `work` with the start and the end of each core's share of a range, of at least `least` each."""
    spans = max(min(CORES, MOST_SPANS, count // least), 1)
    return in_parallel(work, *zip(*pairwise(count * k // spans for k in range(spans + 1)), strict=True))
