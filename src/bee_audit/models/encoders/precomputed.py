"""Embeddings that the user already has."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bee_audit.arrays import Floats, Ints, iterate_slices, normalize_rows
from bee_audit.cache.memoization import concatenate_blocks
from bee_audit.data import ImageSample, Sample, hash_sample
from bee_audit.errors import InputError, Parameter
from bee_audit.models.encoders.protocols import Encoder, PatchEncoder
from bee_audit.models.encoders.validation import check_encoder_match, validate_embeddings


def wrap_precomputed_embeddings(
    encoder: Encoder,
    samples: Sequence[Sample],
    embeddings: ArrayLike | str | Path,
    *,
    rows: Ints | None = None,
    input_row_count: int | None = None,
) -> Encoder:
    """Serve row i of `embeddings` (an array or a .npy file) for sample i, and use `encoder` for all else.

    If some of the `input_row_count` rows of the data were skipped, `rows` has the samples' row indices.
    """
    source = Parameter("embeddings")
    if isinstance(embeddings, str | Path):
        try:
            embeddings = np.lib.format.open_memmap(embeddings, mode="r")
        except (OSError, ValueError) as error:
            raise InputError(source, f": cannot read {embeddings} as a .npy file of numbers ({error}).") from error
    vectors = validate_embeddings(
        embeddings, source, count=input_row_count or len(samples), width=encoder.embed_phrases(["a thing"]).shape[1]
    )
    if rows is not None and not np.array_equal(rows, np.arange(len(vectors))):
        vectors = concatenate_blocks((normalize_rows(vectors[rows[b]]) for b in iterate_slices(len(rows))), len(rows))
    check_encoder_match(encoder, samples, vectors)
    wrapper = _PrecomputedPatchEncoder if isinstance(encoder, PatchEncoder) else _PrecomputedEncoder
    return wrapper(encoder, samples, vectors)


class _PrecomputedEncoder:
    def __init__(self, encoder: Encoder, samples: Sequence[Sample], rows: Floats) -> None:
        self.name = encoder.name
        self._encoder, self._samples, self._rows = encoder, samples, rows

    def embed(self, samples: Sequence[Sample]) -> Floats:
        if samples is self._samples or list(samples) == list(self._samples):
            return self._all_rows
        return concatenate_blocks((self._look_up_rows(samples[b]) for b in iterate_slices(len(samples))), len(samples))

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        return self._encoder.embed_phrases(phrases)

    @cached_property
    def _all_rows(self) -> Floats:
        rows, parts = self._rows, list(iterate_slices(len(self._rows)))
        if rows.dtype == np.float32 and all(np.allclose(np.linalg.norm(rows[p], axis=1), 1, atol=1e-4) for p in parts):
            return rows
        return concatenate_blocks((normalize_rows(rows[part]) for part in parts), len(rows))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {hash_sample(sample): index for index, sample in enumerate(self._samples)}

    def _look_up_rows(self, samples: Sequence[Sample]) -> Floats:
        indices = np.array([self._indices.get(hash_sample(sample), -1) for sample in samples])
        rows = normalize_rows(self._rows[indices])
        if missing := np.flatnonzero(indices < 0).tolist():
            rows[missing] = self._encoder.embed([samples[index] for index in missing])
        return rows


class _PrecomputedPatchEncoder(_PrecomputedEncoder):
    _encoder: PatchEncoder

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        return self._encoder.embed_patches(images)
