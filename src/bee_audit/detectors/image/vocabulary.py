"""Scenes, objects and styles from the built-in visual vocabulary."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, find_distinct_rows
from bee_audit.detectors.concepts import ConceptDetector, ConceptKey, Verification, add_article, has_class_names
from bee_audit.detectors.image.tagging import tag_images
from bee_audit.detectors.image.verification import NameVerifier
from bee_audit.language.visual_vocabulary import PROMPT_TEMPLATES, VisualConcept, load_vocabulary
from bee_audit.models.encoders import PatchEncoder
from bee_audit.results.cue import Cue, create_concept_cue


class VocabularyDetector(ConceptDetector):
    """A cue's parameter is `visual_kind`, which is None for a concept outside the vocabulary."""

    title = "scenes, objects and styles"
    is_visual = True

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        return self.match_concepts(list(self._vocabulary))

    def match_concepts(self, names: Sequence[str]) -> CueMatrix:
        cues = tuple(create_concept_cue(name, visual_kind=self._get_kind(name)) for name in names)
        return CueMatrix(cues, self._tag_images(self._embeddings, names))

    def verify_concepts(self, matches: Mapping[ConceptKey, Ints]) -> dict[ConceptKey, Verification]:
        if not (matches and isinstance(self._encoder, PatchEncoder)):
            return {}
        dataset, names = self._dataset, list(dict.fromkeys([*self._vocabulary, *sorted(name for _, name in matches)]))
        kinds = [self._get_kind(name) for name in names]
        # An anchor that is a class mean contains the class's shortcuts, so it cannot stand for the subject.
        class_names = self.anchors * has_class_names(dataset)
        verifier = NameVerifier(
            self._encoder, names, self.embed_concepts(names), kinds, class_names, self._settings.thresholds
        )
        is_distinct = find_distinct_rows(dataset)
        class_rows = [np.flatnonzero(is_distinct & (dataset.labels == label)) for label in range(len(class_names))]
        return verifier.verify_names(dataset.samples, self._embeddings, class_rows, matches)

    def detect_any(self, cues: Sequence[Cue], samples: Sequence[Sample]) -> Mask:
        return self._tag_images(self._encoder.embed(samples), [cue.key for cue in cues]).sum(axis=1) > 0

    def embed_concepts(self, names: Sequence[str]) -> Floats:
        known = self._vocabulary
        prompts = [known[name].prompt if name in known else PROMPT_TEMPLATES["object"].format(name) for name in names]
        return self._encoder.embed_phrases(prompts)

    def _describe_class(self, class_words: str) -> list[str]:
        subject = add_article(class_words)
        return [f"This is a photo of {subject}.", f"a photo of {subject}.", f"a picture of the {class_words}."]

    def _tag_images(self, embeddings: Floats, names: Sequence[str]) -> sparse.csc_array:
        min_z = self._settings.thresholds.tag_z
        return tag_images(embeddings, self.embed_concepts(names), self._vocabulary_vectors, min_z)

    def _get_kind(self, name: str) -> str | None:
        return self._vocabulary[name].kind if name in self._vocabulary else None

    @cached_property
    def _vocabulary(self) -> Mapping[str, VisualConcept]:
        return {concept.name: concept for concept in load_vocabulary()}

    @cached_property
    def _vocabulary_vectors(self) -> Floats:
        return self.embed_concepts(list(self._vocabulary))
