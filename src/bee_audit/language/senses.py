"""Map a surface form to its common WordNet senses."""

from collections import Counter
from functools import lru_cache

from bee_audit.language.lexicon import PartOfSpeech, Sense, load_lexicon

_SUFFIX_RULES: dict[PartOfSpeech, tuple[tuple[str, str], ...]] = {
    "noun": (("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("men", "man"),
             ("ies", "y")),
    "verb": (("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")),
    "adjective": (("er", "e"), ("er", ""), ("est", "e"), ("est", "")),
}  # fmt: skip
_PHYSICAL_NOUNS = "Tops animal artifact body food location object person phenomenon plant substance"
_PHYSICAL_CATEGORIES = {f"noun.{name}" for name in _PHYSICAL_NOUNS.split()}
_MIN_RELATIVE_WEIGHT = 0.4  # relative to the word's most frequent sense
_MIN_CONCRETE_RELATIVE_WEIGHT = 0.6  # the same, for image labels
_ANIMAL_BONUS = 4  # added corpus count: images labelled "seal" or "crane" mostly show the animal


@lru_cache(maxsize=1 << 16)
def find_senses(word: str) -> tuple[Sense, ...]:
    """The senses of a lower-case word and of its base forms."""
    bases = list(load_lexicon().irregular_bases.get(word, ()))
    irregular = {part for _, part in bases}
    for part, rules in _SUFFIX_RULES.items():
        stems = (word.removesuffix(suffix) + replacement for suffix, replacement in rules if word.endswith(suffix))
        # Take only the first matching base ("hoping" is not "hop"). "his" and "boss" are not plurals.
        base = next((stem for stem in stems if len(stem) > 2 and _filter_senses(stem, part)), None)
        if base and part not in irregular and not word.endswith("ss"):
            bases.append((base, part))
    inflected = (sense for base, part in bases if base != word for sense in _filter_senses(base, part))
    return (*load_lexicon().get_senses(word), *inflected)


@lru_cache(maxsize=1 << 16)
def find_common_senses(word: str, *, concrete: bool = False) -> tuple[Sense, ...]:
    """The common senses of `word`, most probable first. `concrete` interprets it as an image label."""
    weights = _compute_sense_weights(word, concrete)
    for sense in weights:
        if concrete and sense.category == "noun.animal" and sense.is_first_lemma:
            weights[sense] += _ANIMAL_BONUS
    min_weight = _MIN_RELATIVE_WEIGHT * max(weights.values(), default=0)
    return tuple(sense for sense in sorted(weights, key=lambda sense: -weights[sense]) if weights[sense] >= min_weight)


def is_common_sense(sense: Sense, *, concrete: bool = False) -> bool:
    """Whether `sense` is a common reading of its word without context: "toy" rarely means a dog."""
    weights = _compute_sense_weights(sense.word, concrete)
    min_share = _MIN_CONCRETE_RELATIVE_WEIGHT if concrete else _MIN_RELATIVE_WEIGHT
    return weights.get(sense, 0) >= min_share * max(weights.values())


def _compute_sense_weights(word: str, concrete: bool) -> dict[Sense, float]:
    senses = find_senses(word)
    senses = tuple(sense for sense in senses if not sense.is_proper_noun) or senses
    if concrete:
        senses = tuple(sense for sense in senses if sense.category in _PHYSICAL_CATEGORIES) or senses
    is_animal_name = concrete and any(sense.category == "noun.animal" and sense.is_first_lemma for sense in senses)
    ranks: Counter[tuple[str, str]] = Counter()
    weights = {}
    for sense in senses:
        # Most senses have a corpus count of 0, so WordNet's sense order breaks ties.
        ranks[sense.word, sense.part_of_speech] += 1
        weights[sense] = sense.corpus_count + 1 / ranks[sense.word, sense.part_of_speech]
        if is_animal_name and sense.category in ("noun.person", "noun.substance"):
            weights[sense] /= 4  # as an image label, "tiger" is rarely a fierce person, or "leopard" a pelt
    return weights


def generate_inflections(word: str, part: PartOfSpeech) -> set[str]:
    """The plural of a noun, the tenses of a verb, or the irregular degrees of an adjective."""
    forms = {form for form, form_part in load_lexicon().irregular_forms.get(word, ()) if form_part == part}
    if part in ("noun", "verb"):
        if word.endswith("y") and word[-2:-1] not in "aeiou":
            forms.add(word[:-1] + "ies")
        elif part == "noun" and word.endswith("man"):
            forms.add(word[:-3] + "men")
        else:
            forms.add(word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s"))
    if part == "verb":
        # "hoping" would be wrong for "hop".
        regular = (word.removesuffix("e") + suffix for suffix in ("ed", "ing"))
        forms.update(form for form in regular if any(sense.word == word for sense in find_senses(form)))
    return forms


def _filter_senses(base: str, part: PartOfSpeech) -> list[Sense]:
    return [sense for sense in load_lexicon().get_senses(base) if sense.part_of_speech == part]
