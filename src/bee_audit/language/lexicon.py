"""Read the WordNet extract that tools/build_wordnet.py builds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np

PartOfSpeech = Literal["noun", "verb", "adjective", "adverb"]

# WordNet's lexicographer files, ordered by file number.
_NOUN_CATEGORIES = """Tops act animal artifact attribute body cognition communication event feeling food group location
motive object person phenomenon plant possession process quantity relation shape state substance time"""
_VERB_CATEGORIES = """body change cognition communication competition consumption contact creation emotion motion
perception possession social stative weather"""
_CATEGORIES = (
    *("adj.all", "adj.pert", "adv.all"),
    *(f"noun.{name}" for name in _NOUN_CATEGORIES.split()),
    *(f"verb.{name}" for name in _VERB_CATEGORIES.split()),
    "adj.ppl",
)
_PART_BY_LETTER: dict[str, PartOfSpeech] = {"n": "noun", "v": "verb", "a": "adjective", "r": "adverb"}


class Sense(NamedTuple):
    """A word in one synset."""

    id: int
    word: str
    synset: int
    category: str
    corpus_count: int  # occurrences in WordNet's sense-tagged corpus
    is_first_lemma: bool  # the word is the synset's first lemma
    is_proper_noun: bool  # the synset is an instance, such as a named person or location

    @property
    def part_of_speech(self) -> PartOfSpeech:
        return "adverb" if self.category == "adv.all" else _PART_BY_LETTER[self.category[0]]


class _AdjacencyList:
    """Delta-encoded (source, target) pairs, sorted by source."""

    def __init__(self, differences: np.ndarray) -> None:
        self.sources, self.targets = differences.cumsum(axis=1, dtype=np.int64)

    def __getitem__(self, source: int) -> list[int]:
        return self.targets[self.sources.searchsorted(source) : self.sources.searchsorted(source + 1)].tolist()


class Lexicon:
    """Words, their senses, and the links between them."""

    def __init__(self) -> None:
        with (files("bee_audit.language") / "assets" / "wordnet.npz").open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        self._words = arrays["words"].tobytes().decode().split("\n")
        self._senses, self._members = _AdjacencyList(arrays["senses"]), _AdjacencyList(arrays["members"])
        self._forms, self._antonyms = _AdjacencyList(arrays["forms"]), _AdjacencyList(arrays["antonyms"])
        self._counts, self._first_lemma_flags = arrays["counts"], arrays["leads"]
        self._categories, self._instances = arrays["categories"], arrays["instances"]
        self._synsets = np.empty_like(self._members.sources)
        self._synsets[self._members.targets] = self._members.sources
        self.hypernyms, self.hyponyms = _AdjacencyList(arrays["hypernyms"]), _AdjacencyList(arrays["hyponyms"])
        self.parts, self.similar = _AdjacencyList(arrays["parts"]), _AdjacencyList(arrays["similar"])
        self.irregular_bases: dict[str, list[tuple[str, PartOfSpeech]]] = defaultdict(list)
        self.irregular_forms: dict[str, list[tuple[str, PartOfSpeech]]] = defaultdict(list)
        for line in arrays["exceptions"].tobytes().decode().split("\n"):
            letter, form, base = line.split("\t")
            self.irregular_bases[form].append((base, _PART_BY_LETTER[letter]))
            self.irregular_forms[base].append((form, _PART_BY_LETTER[letter]))

    def get_senses(self, word: str) -> list[Sense]:
        """The senses of a lemma, by descending frequency within each part of speech."""
        index = bisect_left(self._words, word)
        return self._create_senses(self._senses[index]) if self._words[index : index + 1] == [word] else []

    def get_synset_members(self, synset: int) -> list[Sense]:
        return self._create_senses(self._members[synset])

    def get_category(self, synset: int) -> str:
        return _CATEGORIES[self._categories[synset]]

    def get_derived_forms(self, sense: Sense) -> list[str]:
        """The derivationally related forms of `sense`."""
        return [self._words[index] for index in self._forms[sense.id]]

    def get_antonyms(self, sense: Sense) -> list[str]:
        return [self._words[index] for index in self._antonyms[sense.id]]

    def _create_senses(self, ids: Iterable[int]) -> list[Sense]:
        senses = []
        for id_ in ids:
            word, synset = self._words[self._senses.sources[id_]], int(self._synsets[id_])
            count, is_first, is_proper = (
                int(self._counts[id_]),
                bool(self._first_lemma_flags[id_]),
                bool(self._instances[synset]),
            )
            senses.append(Sense(id_, word, synset, self.get_category(synset), count, is_first, is_proper))
        return senses


@cache
def load_lexicon() -> Lexicon:
    return Lexicon()
