"""The base of detectors whose cues are concepts: names that the encoder embeds in the same space as the samples."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from bee_audit.arrays import Floats, Ints, Mask, iterate_slices, normalize_rows
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.models.encoders import Encoder
from bee_audit.results import Settings
from bee_audit.results.cue import CONCEPT_DETECTOR, Cue

ConceptKey = tuple[int, str]
"""A class index and the name of a concept."""


class Verification(NamedTuple):
    """`rejection` is the reason not to report a name. `class_overlap` exceeds 0.5 if it names the class's subject."""

    rejection: str = ""
    class_overlap: float = 0.0


class ConceptDetector(Detector):
    """A run has one concept detector, chosen by its modality. `embeddings` are those of `dataset`."""

    name = CONCEPT_DETECTOR
    is_visual: ClassVar[bool]

    def __init__(self, dataset: Dataset, encoder: Encoder, embeddings: Floats, settings: Settings) -> None:
        self._dataset, self._encoder, self._embeddings, self._settings = dataset, encoder, embeddings, settings

    @abstractmethod
    def match_concepts(self, names: Sequence[str]) -> CueMatrix:
        """Evaluate the named concepts on the dataset, including those that match no row."""

    @abstractmethod
    def embed_concepts(self, names: Sequence[str]) -> Floats: ...

    @abstractmethod
    def _describe_class(self, class_words: str) -> list[str]: ...

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return self.build_matrix(dataset).cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return self.detect_any([cue], samples)

    def verify_concepts(self, matches: Mapping[ConceptKey, Ints]) -> dict[ConceptKey, Verification]:
        """Check each name on the rows that match it. A name without a result stands, as every phrase of a text does."""
        return {}

    def create_prompts(self, class_words: str) -> list[str]:
        """Sentences that describe a class. The first is the NLI hypothesis; `task` gets half of the total weight."""
        prompts, task = self._describe_class(class_words), self._settings.task
        return [task.replace("{label}", class_words)] * len(prompts) + prompts if task else prompts

    @cached_property
    def anchors(self) -> Floats:
        """A unit vector per class: the mean of its prompts or, if any label is a code, of its samples."""
        if not has_class_names(self._dataset):
            return compute_class_means(self._dataset, self._embeddings)
        prompts = [self.create_prompts(words) for words in self._dataset.class_words if words]
        vectors = self._encoder.embed_phrases([prompt for class_prompts in prompts for prompt in class_prompts])
        return normalize_rows(np.add.reduceat(vectors, np.cumsum([0, *map(len, prompts[:-1])])))


def has_class_names(dataset: Dataset) -> bool:
    """Name embeddings and sample means are not comparable, so one coded label puts all anchors on sample means."""
    return all(dataset.class_words)


def compute_class_means(dataset: Dataset, embeddings: Floats) -> Floats:
    """The normalized mean embedding of each class's training rows."""
    training_rows = np.flatnonzero(~dataset.held_out)
    sums = np.zeros((len(dataset.classes), embeddings.shape[1]), dtype=np.float32)
    for block in iterate_slices(len(training_rows)):
        labels = dataset.labels[training_rows[block]]
        one_hot = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (len(sums), len(labels)))
        sums += one_hot @ embeddings[training_rows[block]]
    return normalize_rows(sums)


def add_article(words: str) -> str:
    return f"an {words}" if words[:1].lower() in "aeiou" else f"a {words}"
