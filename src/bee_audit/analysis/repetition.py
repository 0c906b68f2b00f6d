"""Detect repetition among a cue's matching rows: a shared n-gram, or near-duplicate images."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, takewhile

import numpy as np

from bee_audit.arrays import Floats, Ints, normalize_rows
from bee_audit.data import ImageSample
from bee_audit.language.tokens import detokenize_phrase, tokenize_text

_NGRAM_LENGTH = 6
_MIN_COUNT = 5
_MIN_FRACTION = 0.4
_MIN_EXTENSION_RATIO = 0.8
_EDGE_CHARACTERS = 600
_MAX_WORDS = 40
_MIN_SIMILARITY = 0.97
_THUMBNAIL_SIZE = 24

Ngram = tuple[str, ...]
# No token spans a space, so tokenization is cached per space-separated chunk.
_tokenize_cached = lru_cache(maxsize=1 << 16)(tokenize_text)


def is_overrepresented(count: int, total: int, baseline: float, min_fraction: float = _MIN_FRACTION) -> bool:
    """Whether `count` of `total` reaches `min_fraction`, and twice the `baseline` rate."""
    return count >= max(_MIN_COUNT, min_fraction * total, 2 * baseline * total)


def find_shared_ngram(matches: Sequence[str], others: Sequence[str]) -> tuple[int, str] | None:
    """Find an n-gram that is overrepresented in `matches` against `others`. Return its count and its text."""
    if not _can_share_ngram(matches):
        return None
    texts = [_extract_ngrams(text) for text in matches]
    counts = _count_document_frequencies(texts)
    common = list(takewhile(lambda entry: is_overrepresented(entry[1], len(texts), 0), counts.most_common()))
    baseline = _count_document_frequencies(map(_extract_ngrams, others))
    for ngram, count in common:
        if is_overrepresented(count, len(texts), baseline[ngram] / max(len(others), 1)):
            ngrams = next(ngrams for ngrams in texts if ngram in ngrams)
            start = stop = ngrams.index(ngram)
            while start > 0 and counts[ngrams[start - 1]] >= _MIN_EXTENSION_RATIO * count:
                start -= 1
            while stop + 1 < len(ngrams) and counts[ngrams[stop + 1]] >= _MIN_EXTENSION_RATIO * count:
                stop += 1
            words = [*ngrams[start], *(following[-1] for following in ngrams[start + 1 : stop + 1])]
            return count, detokenize_phrase(" ".join(words[:_MAX_WORDS])) + " …" * (len(words) > _MAX_WORDS)
    return None


def find_near_duplicates(matches: Ints, others: Ints, vectors: Callable[[Ints], Floats]) -> tuple[int, int] | None:
    """Count the `matches` whose unit vector nearly equals another's, and return the most repeated row too."""
    neighbor_counts = _count_neighbors(vectors(matches))
    count = int(np.count_nonzero(neighbor_counts > 0))
    if not is_overrepresented(count, len(matches), 0):  # avoids reading `others` from disk
        return None
    baseline = np.count_nonzero(_count_neighbors(vectors(others)) > 0) / max(len(others), 1)
    return (
        (count, int(matches[neighbor_counts.argmax()])) if is_overrepresented(count, len(matches), baseline) else None
    )


def compute_thumbnail_vectors(images: Sequence[ImageSample]) -> Floats:
    """Grayscale thumbnails, normalized so that their dot product is the correlation of their pixels."""
    thumbnails = [
        image.open(_THUMBNAIL_SIZE).convert("L").resize((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE)) for image in images
    ]
    pixels = np.array([np.asarray(image) for image in thumbnails], dtype=np.float32).reshape(
        len(thumbnails), _THUMBNAIL_SIZE**2
    )
    return normalize_rows(pixels - pixels.mean(axis=1, keepdims=True))


def _count_neighbors(vectors: Floats) -> Ints:
    return (vectors @ vectors.T >= _MIN_SIMILARITY).sum(axis=1) - 1


def _can_share_ngram(texts: Sequence[str]) -> bool:
    """An early exit: false if no n-gram can reach the minimum count, given the first two thirds of `texts`."""
    prefix_length = len(texts) * 2 // 3
    max_count = max(_count_document_frequencies(map(_extract_ngrams, texts[:prefix_length])).values(), default=0)
    return is_overrepresented(max_count + len(texts) - prefix_length, len(texts), 0)


def _count_document_frequencies(texts: Iterable[list[Ngram]]) -> Counter[Ngram]:
    return Counter(chain.from_iterable(map(dict.fromkeys, texts)))


def _extract_ngrams(text: str) -> list[Ngram]:
    """Only the two ends of a long text are read, since boilerplate is found there."""
    if len(text) > 2 * _EDGE_CHARACTERS:
        text = f"{text[:_EDGE_CHARACTERS]} {text[-_EDGE_CHARACTERS:]}"
    words = list(chain.from_iterable(map(_tokenize_cached, text.split(" "))))
    return list(zip(*(words[offset:] for offset in range(_NGRAM_LENGTH)), strict=False))
