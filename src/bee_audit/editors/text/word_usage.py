"""Each word's neighbor distribution and class counts in the training texts."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from bee_audit.arrays import Ints
from bee_audit.language.tokens import tokenize_text
from bee_audit.stats import compute_z_scores

_MIN_TEXT_COUNT = 10
_MAX_Z_SCORE = 1.5  # the largest |z| at which a word counts as independent of a class
_MAX_WORDS = 200
_BOUNDARY = ""


class WordUsage:
    def __init__(self, texts: Sequence[str], labels: Ints) -> None:
        tokens = [[_BOUNDARY, *tokenize_text(text)[:_MAX_WORDS], _BOUNDARY] for text in texts]
        self._ids: dict[str, int] = {}
        codes = np.array([self._ids.setdefault(word, len(self._ids)) for text in tokens for word in text])
        self._words, self._labels = list(self._ids), labels
        size, rows = len(self._words), np.repeat(np.arange(len(texts)), [len(text) for text in tokens])
        self._matrix = (sparse.csr_array((np.ones(len(codes)), (codes, rows)), (size, len(texts))) > 0).astype(int)
        self._text_counts = self._matrix.sum(axis=1)
        self._frequent = np.flatnonzero(self._text_counts >= _MIN_TEXT_COUNT)
        pairs = sparse.csr_array((np.ones(len(codes) - 1), (codes[:-1], codes[1:])), (size, size))
        self._before, self._after = _compute_profiles(pairs.T), _compute_profiles(pairs)

    def find_substitutes(self, concept: str, label: int, excluded: Collection[str], count: int) -> list[str]:
        """Frequent words that are independent of `label`, by descending context similarity to `concept`."""
        inside, frequent = self._labels == label, self._frequent
        counts = (self._matrix @ inside.astype(int))[frequent]
        z_scores = compute_z_scores(counts, inside.sum(), self._text_counts[frequent], len(inside))
        unrelated = frequent[np.abs(z_scores) <= _MAX_Z_SCORE]
        similarity, words = np.ones(len(unrelated)), tokenize_text(concept) or [concept]
        for profiles, word in ((self._before, words[0]), (self._after, words[-1])):
            if word in self._ids:
                similarity *= 0.01 + (profiles @ profiles[[self._ids[word]]].toarray()[0])[unrelated]
        ranked = (self._words[index] for index in unrelated[np.argsort(-similarity, kind="stable")])
        return list(islice((word for word in ranked if word.isalpha() and word not in excluded), count))


def _compute_profiles(pairs: sparse.sparray) -> sparse.csr_array:
    """Square roots of the neighbor frequencies, so that a dot product is the Bhattacharyya coefficient."""
    return sparse.csr_array(pairs.multiply(1 / np.maximum(pairs.sum(axis=1), 1)[:, None])).sqrt()
