"""Memoization of per-key results in the cache."""

import tempfile
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bee_audit.arrays import Floats, iterate_slices
from bee_audit.cache.directory import RESULTS_SUBDIRECTORY, create_unwritable_error, ensure_subdirectory
from bee_audit.cache.store import KeyValueStore
from bee_audit.progress import track_progress

IN_MEMORY_BYTES = 256 * 2**20


def get_or_compute(
    namespace: str,
    keys: Sequence[str],
    compute: Callable[[list[int]], Floats],
    description: str,
    *,
    chunk_size: int = 256,
) -> Floats:
    """Return one float32 row per key, in the order of `keys`.

    `compute` receives the indices in `keys` of up to `chunk_size` distinct uncached keys, and returns their rows. Each
    chunk is stored once it is computed. With no keys, the result has shape (0, 0).
    """

    def compute_bytes(indices: list[int]) -> list[bytes]:
        return _serialize_rows(compute(indices))

    parts = _iterate_cached_blocks(KeyValueStore(namespace), keys, compute_bytes, description, chunk_size)
    return concatenate_blocks(
        (np.frombuffer(b"".join(part), "<f4").reshape(len(part), -1) for part in parts), len(keys)
    )


def get_or_compute_texts(
    namespace: str,
    keys: Sequence[str],
    compute: Callable[[list[int]], Sequence[str]],
    description: str,
    *,
    chunk_size: int = 8,
) -> list[str]:
    """As `get_or_compute`, for results that are texts."""

    def compute_bytes(indices: list[int]) -> list[bytes]:
        return [text.encode(errors="replace") for text in compute(indices)]

    parts = _iterate_cached_blocks(KeyValueStore(namespace), keys, compute_bytes, description, chunk_size)
    return [value.decode() for part in parts for value in part]


def find_missing_keys(namespace: str, keys: Sequence[str]) -> list[int]:
    """Return one index for each distinct key that is not cached."""
    store, indices = KeyValueStore(namespace), {}
    for block in iterate_slices(len(keys)):
        cached = store.read_values(keys[block])
        indices.update({key: index for index, key in enumerate(keys[block], block.start) if key not in cached})
    return list(indices.values())


def store_rows(namespace: str, keys: Sequence[str], rows: Floats) -> None:
    """Cache rows that were computed elsewhere."""
    KeyValueStore(namespace).write_values(dict(zip(keys, _serialize_rows(rows), strict=True)))


def concatenate_blocks(parts: Iterator[Floats], count: int) -> Floats:
    """Concatenate blocks with `count` rows in total. A large result is memory-mapped from a temporary file."""
    first = next(parts, None)
    if first is None:
        return np.empty((0, 0), np.float32)
    if count * first[0].nbytes <= IN_MEMORY_BYTES:
        return np.concatenate([first, *parts])
    with tempfile.TemporaryFile(dir=ensure_subdirectory(RESULTS_SUBDIRECTORY), buffering=0) as file:
        part: Floats | None = first
        while part is not None:
            # Assigning through the memory map would raise SIGBUS on a full disk.
            try:
                part.tofile(file)
            except OSError as error:
                raise create_unwritable_error(error) from error
            part = next(parts, None)
        return np.memmap(file, first.dtype, mode="r+", shape=(count, first.shape[1]))


def _serialize_rows(rows: Floats) -> list[bytes]:
    return [row.tobytes() for row in np.asarray(rows, dtype="<f4")]


def _iterate_cached_blocks(
    store: KeyValueStore,
    keys: Sequence[str],
    compute: Callable[[list[int]], list[bytes]],
    description: str,
    chunk_size: int,
) -> Iterator[list[bytes]]:
    with track_progress(description, len(keys)) as advance:
        for block in iterate_slices(len(keys)):
            block_keys = keys[block]
            cached = store.read_values(block_keys)
            missing = list(
                {key: index for index, key in enumerate(block_keys, block.start) if key not in cached}.values()
            )
            advance(len(block_keys) - len(missing))
            for part in iterate_slices(len(missing), chunk_size):
                indices = missing[part]
                computed = dict(zip((keys[index] for index in indices), compute(indices), strict=True))
                store.write_values(computed)
                cached |= computed
                advance(len(indices))
            yield [cached[key] for key in block_keys]
