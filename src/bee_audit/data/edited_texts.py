"""Pairs of texts that differ only by small edits, found in linear time."""

import operator
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile

import numpy as np
from numpy.typing import NDArray

from bee_audit.arrays import Ints, iterate_slices

Edit = frozenset[str]
"""The words that an edit removes or adds. Empty for an edit of punctuation or of a counter."""

_BUCKET_COUNT = 32
_BAND_COUNT = 32
_MIN_WORD_COUNT = 8
_MIN_WORD_COUNT_FOR_INSERTION = 12
_MAX_EDIT_COUNT = 2
_MAX_EDIT_RECURRENCE = 5
_PREFIX_WORD_COUNT = 2
_PUNCTUATION = "!\"'(),.:;?[]\u2018\u2019\u201c\u201d\u2026"
_DIGIT = re.compile(r"\d")


def find_edited_pairs(texts: Sequence[str], labels: Ints) -> Ints:
    """Index pairs, of shape (n, 2), of texts with the same label that are at most `_MAX_EDIT_COUNT` edits apart.

    An edit that changes the label is a minimal pair. An edit that recurs across pairs is a variable of the data,
    such as a template's slot or a counterfactual augmentation. Neither makes a duplicate.
    """
    aligned = {}
    for first, second in _find_candidate_pairs(texts, labels).tolist():
        if (edits := _align_words(_split_words(texts[first]), _split_words(texts[second]))) is not None:
            aligned[first, second] = set(filter(None, edits))
    # Counted by cluster, since one edit appears in every pair that the edited copy is part of.
    clusters = find_component_roots(np.array(list(aligned), dtype=np.int64).reshape(-1, 2), len(texts))
    occurrences = {(edit, clusters[pair[0]]) for pair, edits in aligned.items() for edit in edits}
    recurrence = Counter(edit for edit, _ in occurrences)
    pairs = [pair for pair, edits in aligned.items() if all(recurrence[edit] <= _MAX_EDIT_RECURRENCE for edit in edits)]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def find_component_roots(pairs: Ints, row_count: int) -> Ints:
    """For each of `row_count` rows, the lowest index that `pairs` connect it to."""
    if not len(pairs):
        return np.arange(row_count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(row_count, row_count))
    components = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def _split_words(text: str) -> list[str]:
    return text.casefold().split()


def _compute_sketches(texts: Sequence[str]) -> NDArray[np.uint32]:
    """Each text's sum of word hashes in each bucket. An edit changes at most two buckets. Zero for a short text."""
    sketches = np.zeros((len(texts), _BUCKET_COUNT), dtype=np.uint32)
    for index_block in iterate_slices(len(texts), 64):
        words = [text.casefold().encode(errors="replace").split() for text in texts[index_block]]
        word_counts = np.array(list(map(len, words)))
        hashes = np.fromiter(map(zlib.crc32, chain.from_iterable(words)), dtype=np.uint32)
        rows = np.repeat(np.arange(len(words)), word_counts)
        np.add.at(sketches[index_block].reshape(-1), rows * _BUCKET_COUNT + hashes % _BUCKET_COUNT, hashes)
        sketches[index_block][word_counts < _MIN_WORD_COUNT] = 0
    return sketches


def _find_candidate_pairs(texts: Sequence[str], labels: Ints) -> Ints:
    """Locality-sensitive hashing: each band sorts on a random half of the buckets, and neighbours are compared."""
    sketches = _compute_sketches(texts)
    rows, rng = np.flatnonzero(sketches.any(axis=1)), np.random.RandomState(0)  # RandomState's stream is frozen.
    sketches, labels = sketches[rows], labels[rows]
    # Ties are broken by content, so that the pairs do not depend on the order of the rows.
    totals, pair_codes = sketches.sum(axis=1, dtype=np.uint32), np.empty(0, dtype=np.int64)
    for _ in range(_BAND_COUNT):
        band_keys = sketches @ (rng.permutation(_BUCKET_COUNT) % 2).astype(np.uint32) + labels.astype(np.uint32)
        order = np.argsort(band_keys.astype(np.uint64) << np.uint64(32) | totals, kind="stable")
        collisions = np.flatnonzero(np.diff(band_keys[order]) == 0)
        first, second = order[collisions], order[collisions + 1]
        is_close = np.count_nonzero(sketches[first] != sketches[second], axis=1) <= 2 * _MAX_EDIT_COUNT
        pair_codes = np.union1d(pair_codes, (first * len(rows) + second)[is_close & (labels[first] == labels[second])])
    return rows[np.column_stack(np.divmod(pair_codes, max(len(rows), 1)))]


def _align_words(first: list[str], second: list[str]) -> list[Edit] | None:
    """The edits from `first` to `second`. None if there are too many, or if a word is replaced by another."""
    edits: list[Edit] = []
    word_count, offset = min(len(first), len(second)), 0
    while first != second:
        if len(edits) == _MAX_EDIT_COUNT:
            return None
        shared_count = _count_shared_prefix(first, second)
        first, second, offset = first[shared_count:], second[shared_count:], offset + shared_count
        # A number before the closing full stop is part of the sentence, and no counter.
        is_affix = offset < _PREFIX_WORD_COUNT or (len(first) == len(second) == 1 and not first[0].endswith("."))
        if first and second and (edit := _classify_substitution(first[0], second[0], is_affix)) is not None:
            first, second, offset = first[1:], second[1:], offset + 1
        else:
            if not (first and first[1:3] == second[:2]):
                first, second = second, first
            if not (first and first[1:3] == second[:2]) or word_count < _MIN_WORD_COUNT_FOR_INSERTION:
                return None
            edit, first = frozenset(filter(None, [first[0].strip(_PUNCTUATION)])), first[1:]
        edits.append(edit)
    return edits


def _count_shared_prefix(first: Sequence[str], second: Sequence[str]) -> int:
    return len(list(takewhile(bool, map(operator.eq, first, second))))


def _classify_substitution(first: str, second: str, is_affix: bool) -> Edit | None:
    """The edit if the words differ in punctuation or by a typo, or are ids at an end of the text. Else None."""
    is_tag = is_affix and first[-1] == second[-1] and first[-1] in ":])|"
    first, second = first.strip(_PUNCTUATION), second.strip(_PUNCTUATION)
    if first == second or (is_affix and _DIGIT.search(first) and _DIGIT.search(second)):
        return frozenset()
    return frozenset((first, second)) if is_tag or _is_typo(first, second) else None


def _is_typo(first: str, second: str) -> bool:
    """Whether one letter is added, removed or replaced, or two adjacent letters are transposed."""
    if min(len(first), len(second)) < 3 or _DIGIT.search(first + second):
        return False
    shared_count = _count_shared_prefix(first, second)
    first, second = first[shared_count:], second[shared_count:]
    return first[1:] in (second, second[1:]) or second[1:] == first or first[1::-1] + first[2:] == second
