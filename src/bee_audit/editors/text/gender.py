"""Swap English gendered words for their opposites, or for neutral ones, with agreement."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex

from bee_audit.editors.text.splicing import replace_spans
from bee_audit.language.tokens import find_spans, tokenize_text
from bee_audit.language.word_classes import FEMININE, FEMININE_NOUNS, MASCULINE, MASCULINE_NOUNS

# After "her" or "his", these tokens imply that the pronoun is not a determiner.
_NO_FOLLOWING_NOUN = regex.compile(
    r"\s*(?:$|[.,;:!?)]|(?:a|an|the|to|and|or|but|in|on|at|for|from|with|as|by|of|about|into|that|this|if|when|"
    r"because|so|is|was|up|out|off|again|too|how|what)\b(?!-))",
    regex.IGNORECASE,
)
_LEADING_CONCEPT_COUNT = 5

# All singular, so that the verbs still agree.
NEUTRAL_REFERENTS = (
    *("this person", "that person", "the person", "the same person", "this individual", "the individual"),
    *("someone", "somebody", "one", "this one", "the latter", "the former", "everyone", "the other"),
)


@dataclass(frozen=True)
class GenderSwap:
    """`own` maps the finding's gendered words to their opposites, and `other` is the reverse mapping."""

    own: Mapping[str, str]
    other: Mapping[str, str]

    def swap_to_cue(self, text: str) -> str:
        return _swap_words(text, self.other)

    def swap_from_cue(self, text: str) -> str:
        return _swap_words(text, self.own)


def create_gender_swap(concepts: Iterable[str]) -> GenderSwap | None:
    """None unless the leading concepts include pronouns or titles of exactly one gender."""
    words = [concept.lower().split() for concept in concepts]
    leading, all_words = (
        {word for concept in part for word in concept} for part in (words[:_LEADING_CONCEPT_COUNT], words)
    )
    feminine, masculine = bool(leading & FEMININE.keys()), bool(leading & MASCULINE.keys())
    if feminine == masculine:
        return None
    own, other, nouns = (FEMININE, MASCULINE, FEMININE_NOUNS) if feminine else (MASCULINE, FEMININE, MASCULINE_NOUNS)
    nouns = {word: opposite for word, opposite in nouns.items() if word in all_words}
    return GenderSwap(own | nouns, other | {opposite: word for word, opposite in nouns.items()})


def neutralize_word(word: str, after: str, person: str) -> str | None:
    """The gender-neutral form of a pronoun or title, referring to `person`. None for any other word."""
    if word in ("mr", "mrs", "ms"):
        return "mx"
    if word in ("herself", "himself"):
        return "themselves"
    if word in ("his", "hers") or (word == "her" and not _NO_FOLLOWING_NOUN.match(after)):
        return f"{person}'s"
    return person if word in ("she", "he", "her", "him") else None


def _swap_words(text: str, opposites: Mapping[str, str]) -> str:
    def get_opposite(word: str, after: str) -> str:
        if word in ("her", "his") and _NO_FOLLOWING_NOUN.match(after):
            return "him" if word == "her" else "hers"
        stem, mark, contraction = tokenize_text(word)[0].partition("'")
        return opposites[stem] + mark + contraction

    words = [*opposites, *(f"{word}'{end}" for word in ("she", "he") if word in opposites for end in ("ll", "d"))]
    # "MS" is a degree or a state, and "MR" a scan.
    spans = [(start, end) for start, end in find_spans(text, words) if text[start:end] not in ("MS", "MR", "ms")]
    return replace_spans(text, spans, get_opposite, is_english=True)
