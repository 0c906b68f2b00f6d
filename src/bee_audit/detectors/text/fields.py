"""Access to the fields of text samples as Polars series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bee_audit.arrays import iterate_slices
from bee_audit.data import FIELD_SEPARATOR, PREFERENCE_FIELDS, Sample

_BLOCK_ROWS = 20_000
_MAX_SUBSAMPLE_ROWS = 3_000
_MAX_SUBSAMPLE_CHARACTERS = 600_000
_MIN_SUBSAMPLE_ROWS = 300
_EDGE_CHARACTERS = 2_000


class Field(NamedTuple):
    """A text column and its position in a sample. Both are None for the whole sample."""

    name: str | None = None
    position: int | None = None


def list_searched_fields(field_names: Sequence[str]) -> list[Field]:
    """The fields in which per-field detectors search for cues."""
    if len(field_names) < 2:
        return [Field()]
    fields = [Field(name, position) for position, name in enumerate(field_names)]
    return fields[1:2] if tuple(field_names) == PREFERENCE_FIELDS else fields


def read_field(samples: Sequence[Sample], position: int | None) -> pl.Series:
    """The field at `position` of each sample, or an empty string if the sample has fewer fields."""
    texts = pl.Series("text", samples, dtype=pl.String)
    if position is None:
        return texts
    return texts.str.split(FIELD_SEPARATOR).list.get(position, null_on_oob=True).fill_null("")


def iterate_blocks(samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
    """Consecutive blocks of `samples`, which bound memory use. Empty input gives one empty block."""
    return (samples[block] for block in iterate_slices(max(len(samples), 1), _BLOCK_ROWS))


def subsample_field(samples: Sequence[Sample], position: int | None) -> pl.Series:
    """A seeded random subset of a field's distinct texts, bounded in size. Long texts keep their start and end."""
    rows = np.random.default_rng(0).permutation(len(samples))[:_MAX_SUBSAMPLE_ROWS]
    texts = read_field([samples[row] for row in rows], position).unique(maintain_order=True)
    edges = texts.str.head(_EDGE_CHARACTERS) + "\n" + texts.str.tail(_EDGE_CHARACTERS)
    texts = texts.zip_with(texts.str.len_chars() <= 2 * _EDGE_CHARACTERS, edges)
    fitting_count = int((texts.str.len_chars().cum_sum() <= _MAX_SUBSAMPLE_CHARACTERS).sum())
    return texts.head(max(fitting_count, _MIN_SUBSAMPLE_ROWS))
