"""Incremental construction of a large boolean CSC matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bee_audit.arrays import Ints


class SparseBlockBuilder:
    """Stacks blocks of rows into one CSC matrix. `scipy.sparse.vstack` would need three times its memory."""

    def __init__(self, column_count: int) -> None:
        self._totals = np.zeros(column_count, dtype=np.int64)
        self._blocks: list[tuple[int, NDArray, Ints, Ints]] = []
        self._height = 0

    def add_block(self, height: int, rows: Ints, counts: Ints) -> None:
        """`rows` are indices within the block, in column order; `counts` is their number in each column."""
        columns, row_dtype = np.flatnonzero(counts).astype(np.int32), np.min_scalar_type(height)
        self._blocks.append((self._height, rows.astype(row_dtype), columns, counts[columns].astype(row_dtype)))
        self._totals += counts
        self._height += height

    def build_matrix(self) -> sparse.csc_array:
        index_type = sparse.get_index_dtype(maxval=max(self._totals.sum(), self._height))
        offsets = np.concatenate([[0], self._totals.cumsum()]).astype(index_type)
        indices, ends = np.empty(offsets[-1], dtype=index_type), offsets[1:].copy()
        while self._blocks:
            first_row, rows, columns, counts = self._blocks.pop()
            positions = np.arange(len(rows)) + np.repeat(ends[columns] - counts.cumsum(dtype=np.int64), counts)
            indices[positions] = rows.astype(index_type) + first_row
            ends[columns] -= counts
        return sparse.csc_array(
            (np.ones(len(indices), dtype=bool), indices, offsets), (self._height, len(self._totals))
        )
