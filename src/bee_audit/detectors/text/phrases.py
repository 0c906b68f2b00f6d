"""Words and phrases that occur in the texts."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from bee_audit.arrays import Floats, Mask
from bee_audit.data import FIELD_SEPARATOR, Dataset, Sample
from bee_audit.detectors.base import CueMatrix, find_distinct_rows
from bee_audit.detectors.concepts import ConceptDetector, add_article
from bee_audit.detectors.text.fields import list_searched_fields
from bee_audit.detectors.text.mining import match_phrases, mine_phrases
from bee_audit.language.tokens import tokenize_text
from bee_audit.language.wordnet import get_part_of_speech_shares, get_word_category
from bee_audit.results.cue import Cue, create_concept_cue

_MIN_ADJECTIVE_FRACTION = 0.3


class PhraseDetector(ConceptDetector):
    """In data with several text columns, a phrase is a separate cue in each."""

    title = "words and phrases"
    is_visual = False

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        thresholds, order, matrices = self._settings.thresholds, np.argsort(dataset.labels, kind="stable"), []
        smallest_class = np.bincount(dataset.labels[find_distinct_rows(dataset)], minlength=len(dataset.classes)).min()
        min_count = max(thresholds.min_matching_rows, int(np.ceil(thresholds.min_gap * smallest_class)))
        for field in self._get_fields():
            texts = select_field([dataset.samples[row] for row in order], dataset.fields, field)
            names, matches = mine_phrases(texts, min_count)
            matches.indices, matches.has_sorted_indices = order.astype(matches.indices.dtype)[matches.indices], False
            matrices.append(CueMatrix(tuple(create_concept_cue(name, field) for name in names), matches))
        return CueMatrix.concatenate(matrices)

    def match_concepts(self, names: Sequence[str]) -> CueMatrix:
        matrices = [
            CueMatrix(
                tuple(create_concept_cue(name, field) for name in names),
                match_phrases(select_field(self._dataset.samples, self._dataset.fields, field), names),
            )
            for field in self._get_fields()
        ]
        return CueMatrix.concatenate(matrices)

    def detect_any(self, cues: Sequence[Cue], samples: Sequence[Sample]) -> Mask:
        texts = select_field(samples, self._dataset.fields, cues[0].field)
        return match_phrases(texts, [cue.key for cue in cues]).sum(axis=1) > 0

    def embed_concepts(self, names: Sequence[str]) -> Floats:
        return self._encoder.embed_phrases(names)

    def _describe_class(self, class_words: str) -> list[str]:
        words = [word for word in tokenize_text(class_words) if word not in ("non", "not")]
        last_word = words[-1] if words else ""
        if len(words) == 1 and get_part_of_speech_shares(last_word).get("adjective", 0) >= _MIN_ADJECTIVE_FRACTION:
            return [f"This is {add_article(class_words)} comment.", f"This text is {class_words}.", class_words]
        if get_word_category(last_word) == "noun.feeling":
            return [f"This text expresses {class_words}.", f"I feel {class_words}.", class_words]
        return [f"This example is {class_words}.", f"This text is about {class_words}.", class_words]

    def _get_fields(self) -> tuple[str | None, ...]:
        return tuple(field.name for field in list_searched_fields(self._dataset.fields))


def select_field(samples: Sequence[Sample], fields: Sequence[str], field: str | None) -> Sequence[str]:
    """The text of `field` in each sample, or the whole sample if `field` is None."""
    texts = cast(Sequence[str], samples)
    if field is None:
        return texts
    index = fields.index(field)
    return [text.split(FIELD_SEPARATOR)[index] for text in texts]
