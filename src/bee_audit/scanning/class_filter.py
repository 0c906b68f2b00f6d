"""Separate the concepts that define a class from those that only co-occur with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex
from scipy.special import expit

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.detectors.concepts import ConceptDetector
from bee_audit.language.tokens import tokenize_text
from bee_audit.language.word_classes import is_noun
from bee_audit.language.wordnet import find_related_words, get_lemmas
from bee_audit.models.entailment import DEFAULT_MODEL, EntailmentModel
from bee_audit.results import Settings
from bee_audit.scanning.instruction import InstructionModel, strip_classes

MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
DEFINING_THRESHOLD = 0.5
_MIN_BIGRAM_COUNT, _MIN_BIGRAM_FREQUENCY = 3, 0.15


class FilterQuery(NamedTuple):
    """Does `phrase` define the class with index `label`?"""

    phrase: str
    label: int


@dataclass(frozen=True)
class FilterResult:
    """`score` ranges from 0 to 1. A final result is not passed to a language model or re-scored in context."""

    score: float
    reason: str = ""
    is_final: bool = False

    @property
    def is_defining(self) -> bool:
        return self.score >= DEFINING_THRESHOLD


class ClassFilter:
    """`screen_phrases` uses the user's lists, WordNet and embeddings. `score_phrases` adds a language model.

    Without `is_semantic`, neither embedding similarity nor NLI is used, as in the paper.
    """

    def __init__(
        self,
        class_words: Sequence[str | None],
        detector: ConceptDetector,
        center: Floats,
        settings: Settings,
        language: str,
        *,
        is_semantic: bool = True,
    ) -> None:
        self._class_words, self.detector, self._center, self._settings = class_words, detector, center, settings
        self._language, self._is_semantic = language, is_semantic
        self._kept, self._dropped = (
            {tuple(tokenize_text(n)) for n in names} for names in (settings.keep, settings.drop)
        )
        self._relatives: dict[int, Mapping[str, str]] = {}

    def get_relatives(self, label: int) -> Mapping[str, str]:
        """The words that WordNet relates to a class name, each with the relation."""
        if label not in self._relatives:
            name = self._class_words[label]
            related = find_related_words(name, concrete=self.detector.is_visual) if name else {}
            # Abbreviations are mostly titles, and only the user can say whether "Dr." defines a surgeon.
            self._relatives[label] = {
                " ".join(tokenize_text(w)): reason for w, reason in related.items() if "." not in w
            }
        return self._relatives[label]

    def screen_phrases(self, queries: Sequence[FilterQuery]) -> list[FilterResult]:
        by_similarity = self._score_similarity(queries)
        return [self._match_words(query) or result for query, result in zip(queries, by_similarity, strict=True)]

    def score_phrases(self, queries: Sequence[FilterQuery]) -> list[FilterResult]:
        results = self.screen_phrases(queries)
        pending = {
            index: (query.phrase, name)
            for index, query in enumerate(queries)
            if not results[index].is_final and (name := self._class_words[query.label])
        }
        for index, result in zip(pending, self._query_model(list(pending.values())) if pending else [], strict=False):
            results[index] = result
        return results

    @cached_property
    def instructor(self) -> InstructionModel | None:
        if self._settings.instructor is None:
            return None
        from bee_audit.models.instruction import load_instruction_model

        return load_instruction_model(self._settings.instructor, self._settings.endpoint)

    @cached_property
    def _entailment(self) -> EntailmentModel:
        model = DEFAULT_MODEL if self._language == "en" else MULTILINGUAL_MODEL
        return EntailmentModel(model, precision=self._settings.precision)

    def _query_model(self, pairs: list[tuple[str, str]]) -> list[FilterResult]:
        if self.instructor:
            remainders = zip(pairs, strip_classes(self.instructor, pairs), strict=True)
            reason = "names the class (instruction model)"
            return [FilterResult(float(remainder != phrase), reason) for (phrase, _), remainder in remainders]
        if not self._is_semantic:
            return []
        hypotheses = {name: self.detector.create_prompts(name)[0] for name in {name for _, name in pairs}}
        log_odds = self._entailment.compute_log_odds([(phrase, hypotheses[name]) for phrase, name in pairs])
        scores = expit((log_odds - self._settings.thresholds.entailment_log_odds) / 2)
        return [FilterResult(float(score), "expresses the class (entailment)") for score in scores]

    def _match_words(self, query: FilterQuery) -> FilterResult | None:
        words = tuple(tokenize_text(query.phrase))
        ngrams = [words[start:stop] for start in range(len(words)) for stop in range(len(words), start, -1)]
        if words in self._kept:
            return FilterResult(0.0, is_final=True)
        if any(ngram in self._dropped for ngram in ngrams):
            return FilterResult(1.0, "dropped by name", is_final=True)
        related = self.get_relatives(query.label)
        for *first, last in ngrams:
            for lemma in sorted(get_lemmas(last)):
                if relation := related.get(" ".join([*first, lemma])):
                    return FilterResult(1.0, f'"{" ".join([*first, last])}" is {relation}', is_final=True)
        return None

    def _score_similarity(self, queries: Sequence[FilterQuery]) -> list[FilterResult]:
        if not (queries and self._is_semantic and all(self._class_words)):
            return [FilterResult(0.0)] * len(queries)
        thresholds, names = self._settings.thresholds, self._name_vectors
        concepts = normalize_rows(self.detector.embed_concepts([query.phrase for query in queries]) - self._center)
        cosines = np.einsum("ij,ij->i", concepts, names[[query.label for query in queries]])
        deviations = np.sqrt(np.einsum("ij,ij->i", concepts @ np.cov(names, rowvar=False), concepts))
        # Among many classes, a phrase that is close to exactly one class name paraphrases it.
        is_specific = cosines - concepts @ names.mean(axis=0) >= thresholds.specific_name_z * deviations
        is_specific &= not self.detector.is_visual
        limits = np.where(is_specific, thresholds.specific_name_similarity, thresholds.name_similarity)
        reason = "means much the same as the class"
        return [FilterResult(float(s), reason, s >= DEFINING_THRESHOLD) for s in expit(20 * (cosines - limits))]

    @cached_property
    def _name_vectors(self) -> Floats:
        return normalize_rows(self.detector.embed_concepts([name or "" for name in self._class_words]) - self._center)


def find_frequent_bigram(word: str, texts: Sequence[str]) -> str | None:
    """`word` with the noun that most often follows it in `texts`, if that is frequent."""
    pattern = regex.compile(rf"\b{regex.escape(word)} (\w+)")
    followers = Counter(follower for text in texts for follower in dict.fromkeys(pattern.findall(text.lower())))
    noun, count = next(((noun, count) for noun, count in followers.most_common() if is_noun(noun)), ("", 0))
    return f"{word} {noun}" if count >= max(_MIN_BIGRAM_COUNT, _MIN_BIGRAM_FREQUENCY * len(texts)) else None
