"""WordNet queries for English words and class names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import regex

from bee_audit.language.lexicon import PartOfSpeech, load_lexicon
from bee_audit.language.senses import find_common_senses, find_senses, generate_inflections
from bee_audit.language.taxonomy import iterate_related_words

CLASS_NAME = "its name"
CLASS_NAME_FORM = "a form of its name"

_NEGATIONS = {"no", "non", "not", "without"}
_PREPOSITIONS = {"about", "after", "at", "by", "for", "from", "in", "into", "of", "on", "to", "via", "with"}
_FUNCTION_WORDS = _NEGATIONS | _PREPOSITIONS | {"a", "an", "the", "is", "are", "be", "my", "it", "its", "up", "out"}


def get_lemmas(word: str) -> frozenset[str]:
    """The word, in lower case, and its base forms: "wolves" gives "wolves" and "wolf"."""
    return frozenset({word.lower(), *(sense.word for sense in find_senses(word.lower()))})


def get_part_of_speech_shares(word: str) -> Mapping[PartOfSpeech, float]:
    """The share of the word's uses in each part of speech. Empty if WordNet lacks the word."""
    counts: Counter[PartOfSpeech] = Counter()
    for sense in find_senses(word.lower()):
        counts[sense.part_of_speech] += 10 * sense.corpus_count + 1  # untagged senses count a little
    return {part: count / counts.total() for part, count in counts.items()}


def get_word_category(word: str) -> str | None:
    """The lexicographer file of the most frequent sense, such as "noun.animal" or "adj.all"."""
    return next((sense.category for sense in find_common_senses(word.lower())), None)


def get_corpus_frequency(word: str) -> int:
    """How often the word occurs in WordNet's hand-tagged corpus. Function words were not tagged."""
    return sum(sense.corpus_count for sense in find_senses(word.lower()))


def find_antonyms(word: str) -> frozenset[str]:
    """The direct antonyms of the common senses of `word`."""
    return frozenset(
        other for sense in find_common_senses(word.lower()) for other in load_lexicon().get_antonyms(sense)
    )


def find_related_words(class_name: str, *, concrete: bool) -> Mapping[str, str]:
    """Map each lower-case phrase that defines `class_name` to its relation. Set `concrete` for image classes.

    Only the class name is inflected, so look up a word by its `get_lemmas`.
    """
    reasons: dict[str, str] = {}
    for reason, words in _iterate_defining_words(class_name.lower(), concrete):
        reasons |= {word: reason for word in sorted(words) if word not in reasons}  # keep the closest relation
    return reasons


def _iterate_defining_words(name: str, concrete: bool) -> Iterator[tuple[str, Iterable[str]]]:
    names, heads = {name}, []
    for alternative in regex.split(r"[,;/&|()]|\b(?:and|or)\b", name.replace("_", " ")):
        tokens = regex.findall(r"\w+(?:'\w+)?", alternative)
        if words := [_remove_negating_prefix(word) for word in tokens if word not in _NEGATIONS]:
            phrases = [alternative.strip(), " ".join(words)]
            names.update(phrases, set(words) - _FUNCTION_WORDS)
            heads += [*phrases, _find_head_word(words)]
    yield CLASS_NAME, names
    yield CLASS_NAME_FORM, {form for word in names for form in _find_word_forms(word, concrete)}
    yield from iterate_related_words(
        [find_common_senses(head, concrete=concrete) for head in dict.fromkeys(heads)], concrete=concrete
    )


def _remove_negating_prefix(word: str) -> str:
    """Map "nontoxic" to "toxic", but keep "nonsense"."""
    base = word.removeprefix("non")
    return base if find_senses(base) and (base in find_antonyms(word) or not find_senses(word)) else word


def _find_head_word(words: list[str]) -> str:
    """The syntactic head: "arrival" in "card arrival", "bird" in "bird of prey" and in "marshbird"."""
    end = next((index for index, word in enumerate(words) if index and word in _PREPOSITIONS), len(words))
    head = next((word for word in reversed(words[:end]) if word not in _FUNCTION_WORDS), "")
    if find_senses(head):
        return head
    splits = ((head[:offset], head[offset:]) for offset in range(4, len(head) - 3))
    return next((parts[1] for parts in splits if all(map(get_corpus_frequency, parts))), head)


@cache
def _find_word_forms(word: str, concrete: bool) -> frozenset[str]:
    senses, get_forms = find_common_senses(word, concrete=concrete), load_lexicon().get_derived_forms
    derived = {form for sense in senses for form in get_forms(sense)}
    # A second step leads from "surgeon" through "surgery" to "surgical".
    twice_derived = {form for other in derived for sense in find_common_senses(other) for form in get_forms(sense)}
    bases = {sense.word for sense in senses} | derived | {form for form in twice_derived if form[:4] == word[:4]}
    inflected = {
        form for base in bases for part in get_part_of_speech_shares(base) for form in generate_inflections(base, part)
    }
    return frozenset(bases | inflected)
