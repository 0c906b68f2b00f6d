"""Checks on embeddings that come from outside."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bee_audit.arrays import Floats, iterate_slices, normalize_rows
from bee_audit.data import Sample
from bee_audit.errors import InputError, MessagePart, Parameter
from bee_audit.models.encoders.protocols import Encoder

_CHECKED_ROW_COUNT = 8
# One encoder agrees with itself above 0.98 across number formats.
_MIN_COSINE, _ROUNDING_TOLERANCE = 0.9, 0.02
# In characters. Libraries truncate a long text at the model's token limit, where this package averages windows.
_PREFIX_LENGTHS = (400, 600, 900, 1300, 1900, 2800, None)


def validate_embeddings(
    embeddings: ArrayLike, source: MessagePart, *, count: int, width: int | None = None, first_row: int = 0
) -> Floats:
    """`embeddings` as an array, not copied, if it has `count` usable rows. Rows are named counting from 0."""
    try:
        rows = np.asanyarray(embeddings)
    except ValueError as error:
        raise InputError(source, ": the rows are not all of one width.") from error
    if rows.ndim != 2 or rows.dtype.kind not in "fiu":
        raise InputError(source, f": expected numbers in rows and columns, but got {rows.dtype} of shape {rows.shape}.")
    if len(rows) != count:
        raise InputError(source, f": {len(rows):,} rows for {count:,} samples.")
    if width is not None and rows.shape[1] != width:
        raise InputError(source, f": row {first_row} has width {rows.shape[1]}, but the encoder's width is {width}.")
    for block in iterate_slices(count):
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = np.linalg.norm(rows[block].astype(np.float32, copy=False), axis=1)
        for bad in np.flatnonzero(~np.isfinite(lengths) | (lengths < 1e-12))[:1]:
            fault = "is all zeros" if np.isfinite(lengths[bad]) else "holds NaN or infinity"
            raise InputError(source, f": row {first_row + block.start + bad} {fault}.")
    return rows


def check_encoder_match(encoder: Encoder, samples: Sequence[Sample], embeddings: Floats) -> None:
    """Encode a few evenly spaced samples, and refuse `embeddings` of another encoder or in another row order."""
    indices = np.unique(np.linspace(0, len(samples) - 1, _CHECKED_ROW_COUNT).astype(int))
    given = normalize_rows(embeddings[indices])
    cosines = np.array([(encoder.embed(_list_prefixes(samples[index])) @ given.T).max(axis=0) for index in indices])
    # Unrelated samples exceed _MIN_COSINE in some encoders, so a row must also be the nearest to its own sample.
    is_mismatch = cosines.diagonal() < np.maximum(_MIN_COSINE, cosines.max(axis=1) - _ROUNDING_TOLERANCE)
    if is_mismatch.mean() > 0.2:
        raise InputError(
            Parameter("embeddings"),
            f": {is_mismatch.sum()} of {len(indices)} checked rows differ from the output of the encoder '"
            f"{encoder.name}' (median cosine {np.median(cosines.diagonal()):.2f}). Name the encoder that made "
            "them with ",
            Parameter("encoder"),
            ", and keep the rows in the order of the data.",
        )


def _list_prefixes(sample: Sample) -> list[Sample]:
    return [*dict.fromkeys(sample[:length] for length in _PREFIX_LENGTHS)] if isinstance(sample, str) else [sample]
