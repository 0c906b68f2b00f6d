"""The public dictionary: words that can be shown to a reader who may not see the data."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import regex

from bee_audit.language.lexicon import load_lexicon
from bee_audit.language.senses import find_senses
from bee_audit.language.visual_vocabulary import load_vocabulary
from bee_audit.language.word_classes import FEMININE, FUNCTION_WORDS, MASCULINE

# WordNet has only nouns, verbs, adjectives and adverbs.
_OTHER_CLOSED_CLASS_WORDS = """
against although among because dr else everyone everything itself myself ourselves since something themselves unless
until upon whether whose without yourself can't couldn't didn't doesn't don't i'd i'll i'm i've isn't wasn't won't
"""
_CLOSED_CLASS_WORDS = FUNCTION_WORDS | {*FEMININE, *MASCULINE, *_OTHER_CLOSED_CLASS_WORDS.split()}
_MIN_COMMON_USES = 5  # in WordNet's tagged corpus, for a word that also names a person or a place
_MIN_COLLOCATION_SHARE = 0.75


def is_public_phrase(phrase: str) -> bool:
    """Whether `phrase` is one dictionary entry, or at most one dictionary word among closed-class words.

    Other combinations are not public even if each word is: "rose baker" is a name.
    """
    content_words = [word for word in phrase.split(" ") if word not in _CLOSED_CLASS_WORDS]
    return _is_entry(phrase) or (len(content_words) <= 1 and all(map(_is_entry, content_words)))


def find_probable_names(texts: Iterable[str]) -> set[str]:
    """The words, in lower case, that `texts` use as names or as parts of a fixed phrase, such as a signature.

    Those are nouns that are mostly capitalised, or that nearly always stand beside the same other noun.
    """
    counts: Counter[str] = Counter()
    capitalized_counts: Counter[str] = Counter()
    neighbor_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        words = regex.findall(r"\p{L}+(?:'\p{L}{2,}|'t)?", text)
        lowered = [word.lower() for word in words]
        counts.update(lowered)
        capitalized_counts.update(word.lower() for word in words if word[0].isupper())
        for first, second in pairwise(lowered):
            if _can_be_name(first) and _can_be_name(second):
                neighbor_counts[first][second] += 1
                neighbor_counts[second][first] += 1
    return {
        word
        for word, count in counts.items()
        if (2 * capitalized_counts[word] > count and _can_be_name(word))
        or max(neighbor_counts[word].values(), default=0) >= max(2, _MIN_COLLOCATION_SHARE * count)
    }


@cache
def _can_be_name(word: str) -> bool:
    senses = find_senses(word)
    return word not in _CLOSED_CLASS_WORDS and (not senses or any(sense.part_of_speech == "noun" for sense in senses))


def _is_entry(text: str) -> bool:
    if text in _get_visual_names():
        return True
    # WordNet also lists numerals and initials.
    if not regex.fullmatch(r"[a-z][a-z' -]+[a-z]", text):
        return False
    exact_senses, senses = load_lexicon().get_senses(text), find_senses(text)
    if exact_senses and all(sense.is_proper_noun for sense in exact_senses):  # "james" is not an inflection of "jam"
        return False
    if any(sense.is_proper_noun for sense in senses):
        return sum(sense.corpus_count for sense in senses if not sense.is_proper_noun) >= _MIN_COMMON_USES
    return bool(senses)


@cache
def _get_visual_names() -> frozenset[str]:
    return frozenset(concept.name for concept in load_vocabulary())
