"""Batching and thread pools."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from bee_audit.arrays import Floats, iterate_slices
from bee_audit.errors import InputError
from bee_audit.models.runtime.hardware import get_cpu_count, is_out_of_memory

T = TypeVar("T")
R = TypeVar("R")


def map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, with a thread per core and a bounded number of pending results."""
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * get_cpu_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def run_in_batches(run: Callable[[Sequence[T]], Floats], items: Sequence[T], size: int) -> Floats:
    """Run `size` items at a time, or fewer from the moment that a GPU runs out of memory."""
    return np.concatenate(list(iterate_batch_results(run, items, lambda start: size)))


def run_batched_by_length(
    run: Callable[[Sequence[T]], Floats], items: Sequence[T], lengths: Sequence[int], budget: int
) -> Floats:
    """Like `run_in_batches`, sorted by length, with about `budget` tokens per padded batch."""
    order = np.argsort(lengths, kind="stable")[::-1]
    results = iterate_batch_results(run, [items[i] for i in order], lambda i: budget // max(1, lengths[order[i]]))
    return np.concatenate(list(results))[np.argsort(order)]


def split_into_chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[block] for block in iterate_slices(len(items), size)]


def iterate_batch_results(
    run: Callable[[Sequence[T]], R], items: Sequence[T], get_size: Callable[[int], int]
) -> Iterator[R]:
    """Yield each batch's result. `get_size` maps the index of a batch's first item to its size."""
    start, halvings = 0, 0
    while start < len(items):
        batch = items[start : start + max(1, get_size(start) >> halvings)]
        try:
            result = run(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise InputError("The GPU has too little free memory to run this model on one sample.") from error
            halvings += 1
        else:
            yield result
            start += len(batch)
