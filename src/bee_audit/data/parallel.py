"""Parallel map over files, in local threads unless `use_mapper` installs another backend."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import Any, TypeVar

from bee_audit.arrays import iterate_slices

T = TypeVar("T")
R = TypeVar("R")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

_ITEMS_PER_JOB = 4  # Submitting a job costs about as much as hashing a small file.


def map_in_local_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Uses more threads than cores, since the work is I/O-bound."""
    with ThreadPoolExecutor() as pool:
        for block in iterate_slices(len(items), 512):  # Small blocks, so that Ctrl-C does not wait for the rest.
            block_items = items[block]
            jobs = (block_items[job] for job in iterate_slices(len(block_items), _ITEMS_PER_JOB))
            yield from chain.from_iterable(pool.map(lambda job: list(map(function, job)), jobs))


_mapper: ContextVar[Mapper] = ContextVar("mapper", default=map_in_local_threads)


def map_parallel(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield results in input order. `function`, `items` and the results must be serializable."""
    return _mapper.get()(function, items)


@contextmanager
def use_mapper(mapper: Mapper) -> Iterator[None]:
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)
