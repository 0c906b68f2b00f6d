"""Rows with the same, or nearly the same, content."""

import hashlib
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from bee_audit.arrays import Ints
from bee_audit.data.edited_texts import find_component_roots, find_edited_pairs
from bee_audit.data.image_copies import find_copied_pairs
from bee_audit.data.samples import FIELD_SEPARATOR, Sample
from bee_audit.results import Note

_DIGIT = re.compile(r"[0-9]")
_TOKEN_WITH_DIGIT = re.compile(r"(?<![a-z0-9_:/#-])[a-z_:/#-]*+[0-9](?:[_:/.#-]?+[a-z0-9])*+")
# A serial number, date or time has six digits, or a leading zero or "#"; a hash is hex or alphanumeric.
_IDENTIFIER = re.compile(r"(?:\D*+\d){6}|\D*+0\d\d|\D*?#\d|(?=\w{6})[a-z]*+\d++[a-z]++\d|\W*+[0-9a-f]{6,}+\Z")
# A number that is set off from the text at its start ("row 17: ", "id17 ", "4821 ") or its end (" (copy 17)").
_LEADING_COUNTER = re.compile(
    r"\A\W{0,2}(?:(?:[a-z]{1,12}[\W_]{0,3})?(?:\d++(?=[:|)\]]\s|\s[|-]\s)|\d{4,}+\b)"
    r"|[a-z]{1,12}[_-]?\d++\b|\d++(?=\.\s))"
)
_TRAILING_COUNTER = re.compile(r"[(\[](?:[a-z]{1,12}[\W_]{0,3})?\d++[)\]]\Z")
_WORD = re.compile(r"[^\W\d_]{2,12}")
_MIN_WORD_COUNT = 5
_AFFIX_LENGTH = 40
_MIN_GROUP_COUNT = 20
_MIN_COLLAPSE_RATIO = 3


def find_first_occurrences(keys: Sequence[bytes]) -> Ints:
    """For each key, the index of the first equal key."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(key, index) for index, key in enumerate(keys)], dtype=np.int64)


def merge_near_duplicates(samples: Sequence[Sample], labels: Ints, original: Ints) -> Ints:
    """`original`, with the groups of edited texts, or of re-encoded and resized images, joined."""
    is_text = isinstance(samples[0], str)
    rows = np.sort(np.unique(original * (labels.max() + 1) + labels if is_text else original, return_index=True)[1])
    distinct: list[Any] = [samples[row] for row in rows]
    pairs = find_edited_pairs(distinct, labels[rows]) if is_text else find_copied_pairs(distinct)
    return find_component_roots(original[rows[pairs]], len(samples))[original]


def find_duplicates(samples: Sequence[Sample], labels: Ints) -> tuple[list[bytes], Ints, Ints]:
    """Each row's content key, the index of its first duplicate, and the labels in which only exact copies count.

    If near-duplicate merging collapses a class, the small differences are all the variation that it has, and counting
    each group once would leave no statistical power. The rows of such a class keep their exact content.
    """
    keys = list(map(compute_content_key, samples))
    original = merge_near_duplicates(samples, labels, find_first_occurrences(keys))
    group_counts = count_groups(original, labels)
    collapsed = []
    for label in np.flatnonzero((group_counts < _MIN_GROUP_COUNT) & (group_counts < np.bincount(labels))):
        rows = np.flatnonzero(labels == label).tolist()
        exact_keys = [compute_content_key(samples[row], mask_identifiers=False) for row in rows]
        if len(set(exact_keys)) >= max(_MIN_GROUP_COUNT, _MIN_COLLAPSE_RATIO * group_counts[label]):
            collapsed.append(label)
            for row, key in zip(rows, exact_keys, strict=True):
                keys[row] = key
    if collapsed:
        is_merged = ~np.isin(labels, collapsed)
        merged_rows = np.flatnonzero(is_merged)
        firsts, inverse = np.unique(original[is_merged], return_index=True, return_inverse=True)[1:]
        near_pairs = np.column_stack([merged_rows, merged_rows[firsts][inverse]])
        exact_pairs = np.column_stack([np.arange(len(keys)), find_first_occurrences(keys)])
        original = find_component_roots(np.concatenate([near_pairs, exact_pairs]), len(keys))
    return keys, original, np.array(collapsed, dtype=np.int64)


def count_groups(original: Ints, labels: Ints) -> Ints:
    """The number of distinct samples in each class."""
    class_count = labels.max() + 1
    return np.bincount(np.unique(original * class_count + labels) % class_count)


def compute_content_key(sample: Sample, *, mask_identifiers: bool = True) -> bytes:
    """A hash that depends on `sample` alone, ignoring a text's case, white space and identifiers.

    The split is derived from it, so any change to it needs a new `READER_VERSION`.
    """
    if not isinstance(sample, str):
        return sample.digest.encode()
    text = "\n".join(map(_collapse_whitespace, sample.casefold().split(FIELD_SEPARATOR)))
    return hashlib.sha256((_mask_identifiers(text) if mask_identifiers else text).encode()).digest()


def _mask_identifiers(text: str) -> str:
    """Replace ids, counters and timestamps with 0. Quantities stay, and so do the ids that make up a short text."""
    if not _DIGIT.search(text):
        return text
    masked = _TOKEN_WITH_DIGIT.sub(lambda match: "0" if _IDENTIFIER.match(match[0]) else match[0], text)
    masked = _LEADING_COUNTER.sub("0", masked[:_AFFIX_LENGTH]) + masked[_AFFIX_LENGTH:]
    masked = masked[:-_AFFIX_LENGTH] + _TRAILING_COUNTER.sub("0", masked[-_AFFIX_LENGTH:])
    return masked if len(list(islice(_WORD.finditer(masked), _MIN_WORD_COUNT))) == _MIN_WORD_COUNT else text


def _collapse_whitespace(text: str) -> str:
    # Fast path: U+0020 is the only printable white space.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def describe_duplicates(original: Ints, labels: Ints, rows: Ints) -> list[str]:
    notes: list[str] = []
    if copies := np.count_nonzero(original != np.arange(len(original))):
        notes.append(Note(f"Duplicates, which repeat an earlier row's sample: {copies:,}."))
    if len(conflicts := np.flatnonzero(labels != labels[original])):
        examples = ", ".join(f"{rows[original[index]] + 1} and {rows[index] + 1}" for index in conflicts[:5])
        summary = f"Duplicates with conflicting labels: {len(conflicts):,}"
        notes.append(Note(f"{summary}, such as rows {examples}.", f"{summary}."))
    return notes
