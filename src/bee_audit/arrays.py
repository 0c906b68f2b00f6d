"""Array types and operations that all layers use."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]

BLOCK_ROWS = 8192


def normalize_rows(vectors: ArrayLike) -> Floats:
    """Scale each row to length 1. Rows of zeros stay zero."""
    rows = np.asarray(vectors, dtype=np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def indices_to_mask(rows: Ints, count: int) -> Mask:
    mask = np.zeros(count, dtype=bool)
    mask[rows] = True
    return mask


def iterate_slices(count: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Consecutive slices over `count` rows, so that mapped arrays are never copied whole."""
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))
