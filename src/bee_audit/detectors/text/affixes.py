"""Character n-grams that turn many different known words into unknown ones, such as an odd suffix."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from bee_audit.detectors.text.patterns import PatternDetector
from bee_audit.language.word_classes import FUNCTION_WORDS
from bee_audit.language.wordnet import get_part_of_speech_shares
from bee_audit.results.cue import Cue

_MAX_NGRAM_LENGTH = 5
_MIN_STEM_LENGTH = 3
_MIN_STEM_COUNT = 8
_MIN_PRECISION = 0.5
_MAX_CANDIDATES = 40
_MAX_CUES = 6
_FORMATS = {
    "suffix": ("words ending -{}", r"\p{{L}}{}\b"),
    "prefix": ("words starting {}-", r"\b{}\p{{L}}"),
    "infix": ("words containing -{}-", r"\p{{L}}{}\p{{L}}"),
}


class AffixDetector(PatternDetector):
    """Mines n-grams whose deletion from a word that WordNet lacks leaves another word of the corpus.

    An n-gram must occur with `_MIN_STEM_COUNT` stems, so it does not duplicate a word, and must explain
    `_MIN_PRECISION` of the tokens that contain it, which rejects ordinary morphology. The parameters `ngram` and
    `placement` say how an editor attaches it.
    """

    name = "affixes"
    title = "character n-grams"
    finds_artifacts = True

    def propose_cues(self, texts: pl.Series) -> Iterable[Cue]:
        tokens = texts.str.to_lowercase().str.extract_all(r"\p{L}+").explode().drop_nulls()
        vocabulary = tokens.value_counts().filter(pl.first().str.len_chars() <= 25).sort(texts.name)
        counts = Counter(dict(vocabulary.rows()))
        derived: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for word in counts:
            for affix in dict.fromkeys(_find_affixes(word, counts)):
                derived[affix].append(word)

        explained: set[str] = set()
        cues = []
        for placement, ngram in sorted(derived, key=lambda affix: -len(derived[affix]))[:_MAX_CANDIDATES]:
            words = [word for word in derived[placement, ngram] if word not in explained]
            description, pattern = (template.format(ngram) for template in _FORMATS[placement])
            if len(words) < _MIN_STEM_COUNT:
                continue
            required_count = _MIN_PRECISION * int(vocabulary.filter(pl.first().str.contains(pattern))["count"].sum())
            if sum(counts[word] for word in words) < required_count:  # Skips the dictionary, which is slower.
                continue
            words = [word for word in words if word not in FUNCTION_WORDS and not get_part_of_speech_shares(word)]
            if len(words) >= _MIN_STEM_COUNT and sum(counts[word] for word in words) >= required_count:
                explained.update(words)
                example = max(words, key=counts.__getitem__)
                parameters = {"ngram": ngram, "placement": placement}
                cues.append(self.create_cue(description, f"(?i){pattern}", example, quotes=True, **parameters))
        return cues[:_MAX_CUES]


def _find_affixes(word: str, counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """The (placement, n-gram) pairs whose deletion from `word` leaves a word in `counts`."""
    for length in range(1, min(_MAX_NGRAM_LENGTH, len(word) - _MIN_STEM_LENGTH) + 1):
        for start in range(len(word) - length + 1):
            if word[:start] + word[start + length :] in counts:
                placement = "prefix" if start == 0 else "suffix" if start + length == len(word) else "infix"
                yield placement, word[start : start + length]
