"""Traverse WordNet from a class name to its synonyms, hyponyms, hypernyms, meronyms and siblings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from bee_audit.language.lexicon import Sense, load_lexicon
from bee_audit.language.senses import is_common_sense

SYNONYM = "a synonym"
HYPONYM = "a kind of it"
HYPERNYM = "what it is a kind of"
MERONYM = "a part of it"
SIBLING = "a look-alike"

_MAX_TAXON_SIZE = 450  # the carnivores or the insects, but not all birds or all mammals
_MAX_SIBLINGS = 80  # more siblings imply a vague hypernym, such as "device"
_SIBLING_CATEGORIES = {"noun.artifact", "noun.food", "noun.plant"}
_SPECIFIC_ROOTS = {"animal", "food", "person", "plant"}
# Visible meronyms that WordNet omits, or links only through a rare sense.
_VISIBLE_PARTS = {
    "animal": ("head", "eye", "mouth", "leg", "tail"),
    "mammal": ("fur", "ear", "nose", "snout", "tongue", "tooth", "whisker", "paw", "claw"),
    "bird": ("beak", "feather", "wing", "claw"),
    "fish": ("fin", "fish scale"),
    "insect": ("wing",),
    "flower": ("petal", "blossom", "flower bud", "pollen"),
}
_JUVENILE_NAMES = {"cat": "kitten", "cattle": "calf", "chicken": "chick", "horse": "foal", "sheep": "lamb"}


def iterate_related_words(name_senses: Sequence[Sequence[Sense]], *, concrete: bool) -> Iterator[tuple[str, set[str]]]:
    """Yield (relation, words), closest relation first. `name_senses` has each name's ranked senses."""

    def get_names(synsets: Iterable[int]) -> set[str]:
        return {word for synset in synsets for word in _get_common_names(synset, concrete)}

    synsets = {sense.synset for senses in name_senses for sense in senses}
    # Hypernyms of secondary senses are unreliable: "nurse" as "nanny" has the hypernym "woman".
    primary_synsets = {senses[0].synset for senses in name_senses if senses}
    ancestors = _compute_closure(primary_synsets, load_lexicon().hypernyms.__getitem__)
    hypernyms = ancestors if concrete else _get_parents(primary_synsets) | _get_parents(_get_parents(primary_synsets))
    holonyms = synsets | (ancestors if concrete else set())

    yield SYNONYM, get_names(synsets | {similar for synset in synsets for similar in load_lexicon().similar[synset]})
    yield HYPONYM, get_names(hyponym for synset in synsets for hyponym in _find_descendants(synset))
    yield HYPERNYM, get_names(filter(_is_specific, hypernyms))
    yield MERONYM, get_names(part for synset in holonyms for part in load_lexicon().parts[synset])
    if concrete:
        yield HYPONYM, {_JUVENILE_NAMES[holonym] for holonym in get_names(holonyms) if holonym in _JUVENILE_NAMES}
        yield MERONYM, {part for holonym in get_names(holonyms) for part in _VISIBLE_PARTS.get(holonym, ())}
        yield SIBLING, get_names(sibling for synset in primary_synsets for sibling in _find_siblings(synset))


@cache
def _get_common_names(synset: int, concrete: bool) -> tuple[str, ...]:
    return tuple(
        member.word
        for member in load_lexicon().get_synset_members(synset)
        if is_common_sense(member, concrete=concrete)
    )


def _get_parents(synsets: Iterable[int]) -> set[int]:
    return {parent for synset in synsets for parent in load_lexicon().hypernyms[synset]}


def _compute_closure(frontier: set[int], get_links: Callable[[int], list[int]]) -> frozenset[int]:
    found: set[int] = set()
    while frontier := {target for source in frontier for target in get_links(source)} - found:
        found |= frontier
    return frozenset(found)


@cache
def _find_descendants(synset: int) -> frozenset[int]:
    return _compute_closure({synset}, load_lexicon().hyponyms.__getitem__)


def _is_specific(synset: int) -> bool:
    """False for the top of the taxonomy, such as "entity" and "object"."""
    members = load_lexicon().get_synset_members(synset)
    return members[0].category != "noun.Tops" or any(member.word in _SPECIFIC_ROOTS for member in members)


def _find_siblings(synset: int) -> set[int]:
    category = load_lexicon().get_category(synset)
    siblings: set[int] = set()
    if category == "noun.animal":
        groups = {synset}
        while groups := {
            group
            for group in _get_parents(groups)
            if load_lexicon().get_category(group) == category and len(_find_descendants(group)) <= _MAX_TAXON_SIZE
        }:
            siblings.update(*map(_find_descendants, groups))
    elif category in _SIBLING_CATEGORIES:
        families = (load_lexicon().hyponyms[parent] for parent in _get_parents({synset}))
        siblings.update(*(family for family in families if len(family) <= _MAX_SIBLINGS))
    return siblings
