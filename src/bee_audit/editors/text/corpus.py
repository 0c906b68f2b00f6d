"""Statistics of a run's texts, computed once and shared by the edits of all findings."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from bee_audit.context import RunContext, read_concept_table
from bee_audit.editors.text.phrases import MAX_PHRASES, contains_any_phrase
from bee_audit.editors.text.splicing import replace_spans
from bee_audit.editors.text.word_usage import WordUsage
from bee_audit.language.tokens import find_spans, tokenize_text
from bee_audit.scanning.class_filter import DEFINING_THRESHOLD, ClassFilter, FilterQuery

_MAX_USAGE_TEXTS = 8000
_MAX_MINED_FINDINGS = 20  # Mined phrases need NLI inference, which is too slow for hundreds of findings.
_MAX_AVERAGED_TEXTS = 2048


class Corpus:
    def __init__(self, context: RunContext) -> None:
        self._context, self.dataset, self.is_english = context, context.dataset, context.report.language == "en"
        self.texts = cast(Sequence[str], context.dataset.samples)
        self.low_ranked_ids = {finding.id for finding in context.report.findings[_MAX_MINED_FINDINGS:]}

    @cached_property
    def defining_phrases(self) -> frozenset[str]:
        """The tokenized words and phrases that define any class."""
        concepts = read_concept_table(self._context.run)
        phrases = set(concepts.filter(concepts["defining"] >= DEFINING_THRESHOLD)["concept"])
        phrases.update(*map(self._class_filter.get_relatives, range(len(self.dataset.classes))))
        return frozenset(" ".join(tokenize_text(phrase)) for phrase in phrases)

    @cached_property
    def word_usage(self) -> WordUsage:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~self.dataset.held_out))[:_MAX_USAGE_TEXTS]
        return WordUsage([self.texts[row] for row in rows], self.dataset.labels[rows])

    def select_neutral_phrases(self, phrases: Sequence[str], concepts: Sequence[str], label: str) -> list[str]:
        """The `phrases` that are least predictive of any class and do not define `label`.

        They are ranked with `concepts` deleted, so that the selection does not favor the concepts over placebos.
        """
        if len(phrases) > MAX_PHRASES:
            context, heads = self._context, (self._context.probe, self._context.zero_shot)
            vectors = context.encoder.embed([replace_spans(p, find_spans(p, concepts), lambda *_: "") for p in phrases])
            mean = context.embeddings[:: max(1, len(self.texts) // _MAX_AVERAGED_TEXTS)].mean(axis=0, keepdims=True)
            ranges = [np.ptp(head.compute_logits(vectors) - head.compute_logits(mean), axis=1) for head in heads]
            ranks = sum(values.argsort().argsort() for values in ranges)
            phrases = [phrases[index] for index in np.argsort(ranks, kind="stable")[:MAX_PHRASES]]
        queries = [FilterQuery(phrase, self.dataset.classes.index(label)) for phrase in phrases]
        results = self._class_filter.score_phrases(queries) if queries else []
        return [phrase for phrase, result in zip(phrases, results, strict=True) if not result.is_defining]

    def is_neutral_text(self, text: str, label: str) -> bool:
        """Whether `text` has no phrase that defines any class, and does not entail `label`."""
        has_defining_phrase = contains_any_phrase(text, self.defining_phrases)
        return not has_defining_phrase and bool(self.select_neutral_phrases([text], (), label))

    @cached_property
    def _class_filter(self) -> ClassFilter:
        ranker, class_words = self._context.ranker, self.dataset.class_words
        return ClassFilter(class_words, ranker.concept_detector, ranker.center, ranker.settings, ranker.language)
