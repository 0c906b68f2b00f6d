"""Placebo words: substitutes for a concept that should not affect the prediction."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import chain

from bee_audit.editors.text.gender import NEUTRAL_REFERENTS, neutralize_word
from bee_audit.editors.text.splicing import Replacement
from bee_audit.language.tokens import tokenize_text
from bee_audit.language.word_classes import FUNCTION_WORDS, is_content_word
from bee_audit.language.wordnet import get_lemmas, get_part_of_speech_shares, get_word_category

PLACEBO_COUNT = 24

# Common words from many domains. All inflect regularly, by a suffix.
_COMMON_WORDS = {
    "noun": "ladder river pencil meadow jacket engine harbour carpet meeting violin tunnel garden ticket mirror planet "
    "basket village season hammer window island lesson candle bridge pebble schedule curtain market tractor cloud",
    "person": "neighbour visitor tenant traveller resident passenger guest speaker member applicant colleague cyclist "
    "walker caller newcomer commuter voter bystander participant driver lodger shopper spectator citizen listener "
    "gardener pedestrian villager hiker attendee",
    "adjective": "wooden northern weekly round rural coastal narrow seasonal striped purple distant tall annual square "
    "indoor eastern daily metallic sandy upright parallel regional vertical yellow nearby oval spare dotted damp",
    "adverb": "meanwhile lately usually locally recently mostly today somehow typically currently anyway earlier "
    "generally briefly eventually normally partly often gradually initially nowadays overall presently roughly "
    "sometimes yesterday formerly largely occasionally soon",
    "verb": "walk paint borrow lift fold count visit print pack climb collect gather park pull open sort turn follow "
    "mention load plant mark record order roll list start view lock stack",
}
_NOUN_BIAS = 3  # WordNet's corpus is rich in verbs, and concepts are mostly nouns


@cache
def classify_word(concept: str) -> tuple[str, str]:
    """The word class and inflection of the last word of `concept`. Unknown words are treated as nouns."""
    word = (tokenize_text(concept) or [concept])[-1]
    parts = get_part_of_speech_shares(word)
    part = max(parts, key=lambda name: parts[name] * (_NOUN_BIAS if name == "noun" else 1)) if parts else "noun"
    endings = {"noun": ("s",), "verb": ("s", "ed", "ing")}.get(part, ()) if len(get_lemmas(word)) > 1 else ()
    kind = "person" if part == "noun" and get_word_category(word) == "noun.person" else part
    return kind, next((ending for ending in endings if word.endswith(ending)), "")


def select_substitutes(concept: str, words: Sequence[str], count: int, excluded: Collection[str]) -> list[str]:
    """Select `count` of `words`, preferring the concept's word class. Function words replace only their own kind."""
    if expected_form := _get_word_form(concept):
        words = sorted(words, key=lambda word: _get_word_form(word) != expected_form)
    if classify_word(concept)[0] == "adverb" or not FUNCTION_WORDS.isdisjoint(tokenize_text(concept)):
        return list(words[:count])
    common_words = (word for word in list_common_words(concept, excluded) if word not in words)
    reserves = chain(filter(is_content_word, words[count:]), common_words)
    return list(filter(None, (word if is_content_word(word) else next(reserves, "") for word in words[:count])))


def _get_word_form(word: str) -> tuple[str, str] | None:
    kind, ending = classify_word(word)
    return (
        (kind.replace("person", "noun"), ending) if is_content_word(word) and get_part_of_speech_shares(word) else None
    )


def list_common_words(concept: str, excluded: Collection[str]) -> list[str]:
    """Common English words with the word class and inflection of `concept`."""
    kind, ending = classify_word(concept)
    return [word + ending for word in _COMMON_WORDS[kind].split() if word not in excluded][:PLACEBO_COUNT]


class Placebos:
    """Each placebo has one substitute per concept. With `pronouns`, English pronouns get neutral referents."""

    def __init__(self, concepts: Sequence[str], find_words: Callable[[str], Sequence[str]], *, pronouns: bool) -> None:
        self._concepts, self._find_words, self._pronouns = concepts, cache(find_words), pronouns

    @property
    def names(self) -> Sequence[str]:
        is_pronoun = self._pronouns and neutralize_word(self._concepts[0], "", "") is not None
        return NEUTRAL_REFERENTS if is_pronoun else self._find_words(self._concepts[0])

    def create_replacement(self, index: int) -> Replacement:
        def replace_word(word: str, after: str) -> str:
            referent = NEUTRAL_REFERENTS[index % len(NEUTRAL_REFERENTS)]
            if self._pronouns and (neutral := neutralize_word(word, after, referent)):
                return neutral
            options, offset = self._find_words(word), self._concepts.index(word) if word in self._concepts else 0
            return options[(index + offset) % len(options)] if options else ""

        return replace_word
