"""Validate image edits with the encoder. No check depends on which class is predicted."""

from functools import cached_property

import numpy as np

from bee_audit.arrays import Floats, Mask, normalize_rows
from bee_audit.data import Dataset
from bee_audit.detectors.concepts import ConceptDetector
from bee_audit.language.visual_vocabulary import load_vocabulary
from bee_audit.models.encoders import Encoder
from bee_audit.results import Finding

_MAX_CONCEPTS = 5
_MAX_PRESENT_RANK, _MAX_ADDED_RANK = 0.02, 0.05  # the share of the vocabulary that may outrank a concept
_MIN_PRESERVED_SHARE = 0.6


class EditValidator:
    """Similarities differ in scale from one encoder to the next, so concepts are ranked among the vocabulary."""

    def __init__(self, dataset: Dataset, encoder: Encoder, embeddings: Floats, detector: ConceptDetector) -> None:
        self._dataset, self._encoder, self._embeddings, self._detector = dataset, encoder, embeddings, detector
        self._words = load_vocabulary()
        self._vocabulary = encoder.embed_phrases([word.prompt for word in self._words])
        self.mean_concept: Floats = self._vocabulary.mean(axis=0)
        self.subjects: Floats = (
            np.stack(list(map(self._embed_subject, range(len(dataset.classes))))) - self.mean_concept
        )

    def embed_finding(self, finding: Finding) -> Floats:
        return self._detector.embed_concepts(finding.concepts[:_MAX_CONCEPTS])

    def compute_direction(self, concepts: Floats) -> Floats:
        """The centered mean of `concepts`, weighted by reciprocal rank."""
        return (
            np.average(concepts, axis=0, weights=1 / np.arange(1, len(concepts) + 1)).astype(np.float32)
            - self.mean_concept
        )

    def infer_visual_kind(self, finding: Finding) -> str:
        return finding.visual_kind or self._words[(self._vocabulary @ self.embed_finding(finding)[0]).argmax()].kind

    def find_nearest_concept(self, embedding: Floats) -> str:
        return self._words[(self._vocabulary @ embedding).argmax()].name

    def detect_concepts(self, concepts: Floats, embeddings: Floats) -> Mask:
        return self._compute_rank(concepts, embeddings) <= _MAX_PRESENT_RANK

    def detect_dominant_concepts(self, concepts: Floats, embeddings: Floats) -> Mask:
        """Whether `concepts` match better than any class, which excludes residual traces of the subject."""
        best_scores = (embeddings @ (concepts - self.mean_concept).T).max(axis=1)
        return self.detect_concepts(concepts, embeddings) & (best_scores > self._score_subjects(embeddings))

    def detect_added_concepts(self, concepts: Floats, before: Floats, after: Floats) -> Mask:
        """Whether `concepts` are among the vocabulary entries whose similarity increased most."""
        change = after - before
        return (self._compute_rank(concepts, change) <= _MAX_ADDED_RANK) & (
            change @ self.compute_direction(concepts) > 0
        )

    def detect_preserved_subject(self, before: Floats, after: Floats) -> Mask:
        """Whether the best class similarity stays near its previous value, or the dataset's if that is higher."""
        baseline = np.maximum(self._score_subjects(before), self._typical_subject_score)
        return self._score_subjects(after) >= baseline - (1 - _MIN_PRESERVED_SHARE) * np.abs(baseline)

    def _score_subjects(self, embeddings: Floats) -> Floats:
        return (embeddings @ self.subjects.T).max(axis=1)

    @cached_property
    def _typical_subject_score(self) -> float:
        embeddings = self._embeddings
        return float(np.quantile(self._score_subjects(embeddings[:: 1 + len(embeddings) // 1024]), 0.25))

    def _compute_rank(self, concepts: Floats, directions: Floats) -> Floats:
        best = (directions @ concepts.T).max(axis=1, keepdims=True)
        return (directions @ self._vocabulary.T > best).mean(axis=1)

    def _embed_subject(self, label: int) -> Floats:
        """A class with a coded name is represented by the being or object that is most similar to its images."""
        if class_words := self._dataset.class_words[label]:
            return normalize_rows(self._encoder.embed_phrases(self._detector.create_prompts(class_words)).mean(axis=0))
        objects = self._vocabulary[[word.kind in ("being", "object") for word in self._words]]
        class_mean = self._embeddings[np.flatnonzero(self._dataset.labels == label)[:256]].mean(axis=0)
        return objects[(objects @ class_mean).argmax()]
