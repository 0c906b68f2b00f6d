"""Add the concepts of a finding to texts, or remove them."""

from collections import Counter
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Mask
from bee_audit.editors.protocol import UntestableError
from bee_audit.editors.text.corpus import Corpus
from bee_audit.editors.text.fields import FieldSelector
from bee_audit.editors.text.gender import create_gender_swap
from bee_audit.editors.text.phrases import contains_any_phrase, generate_template_phrases, mine_phrases
from bee_audit.editors.text.placebos import (
    PLACEBO_COUNT,
    Placebos,
    classify_word,
    list_common_words,
    select_substitutes,
)
from bee_audit.editors.text.splicing import (
    Replacement,
    add_final_punctuation,
    capitalize_first,
    insert_phrases,
    replace_spans,
    split_sentences,
)
from bee_audit.language.tokens import find_spans, tokenize_text
from bee_audit.language.wordnet import get_lemmas
from bee_audit.results import Finding

_MAX_MATCHING_TEXTS = 400
_MAX_INSERTIONS = 3
_WORDS_PER_INSERTION = 30
_MIN_PHRASES = 6
_MIN_CONCEPTS_TO_PAIR = 3
_MIN_BOILERPLATE_COUNT = 3
_MIN_FREQUENT_MATCHES = 15  # matching texts


class ConceptEdits:
    """Edits for one concept finding. The inserted phrases are mined from training rows."""

    def __init__(
        self, corpus: Corpus, finding: Finding, matches: Mask, rng: Generator, substitute_count: int = PLACEBO_COUNT
    ) -> None:
        self._corpus, self._finding, self._rng, self._count = corpus, finding, rng, substitute_count
        self._fields, self._is_english = FieldSelector.from_finding(corpus.dataset, finding), corpus.is_english
        # A finding may list more words than it matches: those that only occur next to a matched one.
        self._concepts = [concept.lower() for concept in finding.concepts[: len(finding.cues) or None]]
        self._gender = create_gender_swap(self._concepts) if self._is_english else None
        self.removal_control_name = "swapped" if self._gender else "removed"
        words = {word for concept in self._concepts for word in tokenize_text(concept)}
        self._excluded = corpus.defining_phrases - words.union(self._concepts)
        self._excluded_placebos = self._excluded.union(*map(get_lemmas, words))
        rows = rng.permutation(np.flatnonzero(matches & ~corpus.dataset.held_out))[:_MAX_MATCHING_TEXTS]
        self._matching_texts = [self._fields.get_text(corpus.texts[row]) for row in rows]
        self._placebos = Placebos(self._concepts, self._find_substitutes, pronouns=self._is_english)

    @property
    def placebos(self) -> list[str]:
        return list(self._placebos.names)

    def add_to_text(self, original: str, placebos: list[int]) -> list[str] | None:
        """The text with the concepts, then with each placebo in `placebos` (indices) instead."""
        words = [*self._concepts, *(self._gender.own if self._gender else ())]
        if find_spans(self._fields.get_text(original), words):
            return None
        text = self._fields.edit_all(original, self._gender.swap_to_cue) if self._gender else original
        if text == original:
            text = self._fields.edit_one(original, self._insert_concepts, self._rng)
        replacements = map(self._placebos.create_replacement, placebos)
        return [
            text,
            *(self._fields.edit_all(text, partial(self._replace_words, words, each)) for each in replacements),
        ]

    def remove_from_text(self, text: str) -> str | None:
        return self._fields.edit_all(text, self._remove_concepts)

    def pad_with_placebo(self, text: str) -> str:
        """Insert the non-boilerplate sentences of `add_to_text`, with a placebo instead of the concepts."""
        replace = partial(self._replace_words, self._concepts, self._sample_replacement())

        def pad_field(field: str) -> str:
            phrases = [replace(phrase) for phrase in self._sample_phrases(field) if phrase not in self._boilerplate]
            return insert_phrases(field, phrases, self._rng)

        return self._fields.edit_one(text, pad_field, self._rng)

    def _sample_replacement(self) -> Replacement:
        return self._placebos.create_replacement(int(self._rng.integers(self._count)))

    def _replace_words(self, words: list[str], replacement: Replacement, text: str) -> str:
        return replace_spans(text, find_spans(text, words), replacement, is_english=self._is_english)

    def _remove_concepts(self, text: str) -> str:
        if self._gender:
            text = self._gender.swap_from_cue(text)
        text = "".join(s for s in split_sentences(text) if s.strip() not in self._boilerplate).rstrip() or text
        replace = self._sample_replacement()
        return self._replace_words(
            self._concepts, lambda word, after: "" if self._is_adverb(word) else replace(word, after), text
        )

    def _is_adverb(self, concept: str) -> bool:
        return self._is_english and classify_word(concept)[0] == "adverb"

    def _insert_concepts(self, text: str) -> str:
        return insert_phrases(text, self._sample_phrases(text), self._rng)

    def _sample_phrases(self, text: str) -> list[str]:
        """Sample phrases in proportion to the length of `text`, up to `_MAX_INSERTIONS`."""
        count = min(1 + len(text.split()) // _WORDS_PER_INSERTION, _MAX_INSERTIONS, len(self._phrases))
        chosen = self._rng.choice(len(self._phrases), count, replace=False)
        return [self._phrases[index] for index in chosen]

    @cached_property
    def _boilerplate(self) -> set[str]:
        """Recurring sentences that contain a concept. Removal deletes them entirely."""
        counts = Counter(sentence.strip() for text in set(self._matching_texts) for sentence in split_sentences(text))
        common = [sentence for sentence, count in counts.items() if count >= _MIN_BOILERPLATE_COUNT]
        return {s for s in common if find_spans(s, self._concepts) and not contains_any_phrase(s, self._excluded)}

    @cached_property
    def _phrases(self) -> list[str]:
        # An adverb is inserted alone, since a mined sentence would add other words.
        should_mine = self._finding.id not in self._corpus.low_ranked_ids and not self._is_adverb(self._concepts[0])
        mined = mine_phrases(self._matching_texts, self._concepts, self._excluded) if should_mine else []
        phrases = self._corpus.select_neutral_phrases(mined, self._concepts, self._finding.label)
        # Mined phrases mostly contain one concept each, whereas templates combine two.
        if len(phrases) < _MIN_PHRASES or (self._is_english and len(self._concepts) >= _MIN_CONCEPTS_TO_PAIR):
            plain = [capitalize_first(add_final_punctuation(concept)) for concept in self._concepts]
            templates = generate_template_phrases(self._concepts, self._rng) if self._is_english else plain
            phrases += [phrase for phrase in templates if not contains_any_phrase(phrase, self._excluded)]
        if not phrases:
            raise UntestableError("Every phrase that mentions it also contains a word that defines a class.")
        return phrases

    def _find_substitutes(self, concept: str) -> list[str]:
        """Match the concept's frequency, because a model's response to rare words has higher variance."""
        if self._is_english and len(self._matching_texts) < _MIN_FREQUENT_MATCHES:
            return list_common_words(concept, self._excluded_placebos)
        label = self._corpus.dataset.classes.index(self._finding.label)
        substitutes = self._corpus.word_usage.find_substitutes(concept, label, self._excluded_placebos, 4 * self._count)
        if not self._is_english:
            return substitutes[: self._count]
        if len(substitutes) < PLACEBO_COUNT:
            return list_common_words(concept, self._excluded_placebos)
        return select_substitutes(concept, substitutes, self._count, self._excluded_placebos)
