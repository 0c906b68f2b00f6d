"""Phrases that contain one another."""

from collections.abc import Iterator, Sequence

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.language.tokens import find_spans, tokenize_text
from bee_audit.language.word_classes import FUNCTION_WORDS
from bee_audit.results import Cue
from bee_audit.scanning.scores import Candidates

_WORD_PENALTY = 0.92


def find_nested_pairs(candidates: Candidates, columns: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield (shorter, longer) for each pair of columns of which the first is an n-gram of the second."""
    cues = candidates.matrix.cues
    columns_by_words = {(cues[column].field, *tokenize_text(cues[column].key)): column for column in columns}
    for (field, *words), longer in columns_by_words.items():
        for start in range(len(words)):
            for stop in range(start + 1, len(words) + 1):
                shorter = columns_by_words.get((field, *words[start:stop]), longer)
                if shorter != longer:
                    yield shorter, longer


def covers_phrase(candidates: Candidates, label: int, shorter: int, longer: int) -> bool:
    """Whether `longer` accounts for most occurrences of `shorter` in the class."""
    inside = candidates.table.inside[label]
    return bool(inside[longer] >= candidates.counts.thresholds.phrase_coverage * inside[shorter])


def find_redundant_phrases(candidates: Candidates, label: int, columns: Sequence[int]) -> dict[int, int]:
    """Map each column that is nested with a stronger one to that column."""
    strengths = {column: _compute_strength(candidates, label, column) for column in columns}
    stronger: dict[int, list[int]] = {column: [] for column in columns}
    for shorter, longer in find_nested_pairs(candidates, columns):
        if strengths[shorter] >= strengths[longer]:
            stronger[longer].append(shorter)
        elif covers_phrase(candidates, label, shorter, longer):
            stronger[shorter].append(longer)
    replacements: dict[int, int] = {}
    for column in sorted(columns, key=lambda column: -strengths[column]):
        if stronger[column]:
            strongest = max(stronger[column], key=strengths.__getitem__)
            replacements[column] = replacements.get(strongest, strongest)
    return replacements


class CollocationIndex:
    """For each of the concepts in `columns`, the phrases among them that contain it."""

    def __init__(self, candidates: Candidates, label: int, columns: Sequence[int]) -> None:
        self._candidates, self._label = candidates, label
        self._phrases: dict[int, set[int]] = {}
        for shorter, longer in find_nested_pairs(candidates, columns):
            self._phrases.setdefault(shorter, set()).add(longer)

    def find_collocate(self, columns: Sequence[int], rows: Ints, others: Sequence[int]) -> int | None:
        """The first of `others` that forms a phrase with `columns`, if such phrases cover `rows` in the class.

        They must cover all rows of a content word ("christmas eve"), and most rows of a function word ("a takeaway").
        """
        own = set[int]().union(*(self._phrases.get(column, ()) for column in columns))
        shared = {other: phrases for other in others if (phrases := own & self._phrases.get(other, set()))}
        if not shared:
            return None
        counts, matrix = self._candidates.counts, self._candidates.matrix
        phrase_rows = np.concatenate([matrix.get_rows(phrase) for phrase in set[int]().union(*shared.values())])
        coverage = np.isin(rows[counts.labels[rows] == self._label], phrase_rows).mean()
        is_function_word = matrix.cues[columns[0]].key in FUNCTION_WORDS
        return (
            next(iter(shared)) if coverage >= (counts.thresholds.phrase_coverage if is_function_word else 1) else None
        )


def _compute_strength(candidates: Candidates, label: int, column: int) -> float:
    """The z-score, penalized per word. In a script without spaces, ties go to the longer sequence of characters."""
    phrase = candidates.matrix.cues[column].key
    word_count = len(phrase.split())
    z_score = float(candidates.table[label, column].z_score)
    return z_score * _WORD_PENALTY**word_count * (1 + 0.01 * (len(tokenize_text(phrase)) - word_count))


def contains_phrase(boilerplate: Cue, phrase: Cue) -> bool:
    """Whether `boilerplate` is a header, footer or template whose text includes the concept `phrase`."""
    text = boilerplate.parameters.get("value") or boilerplate.parameters.get("example") or ""
    return boilerplate.is_artifact and boilerplate.contains_sample_text and bool(find_spans(text, [phrase.key]))


def find_boilerplate_phrases(candidates: Candidates, is_significant: Mask) -> list[int]:
    """Among the concepts that are significant in some class, those that mostly occur inside boilerplate."""
    matrix, columns = candidates.matrix, np.flatnonzero(is_significant.any(axis=0)).tolist()
    boilerplate = [c for c in columns if matrix.cues[c].is_artifact and matrix.cues[c].contains_sample_text]
    phrases = []
    for column in (column for column in columns if boilerplate and candidates.is_concept[column]):
        containing = [matrix.get_rows(c) for c in boilerplate if contains_phrase(matrix.cues[c], matrix.cues[column])]
        coverage = np.isin(matrix.get_rows(column), np.concatenate(containing)).mean() if containing else 0
        phrases += [column] * bool(coverage >= candidates.counts.thresholds.phrase_coverage)
    return phrases
