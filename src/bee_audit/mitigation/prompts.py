"""The paper's concept-aware zero-shot classifier: one prompt for each class and concept."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.data import Dataset
from bee_audit.linear_head import LinearHead
from bee_audit.models.encoders import Encoder
from bee_audit.models.probe.paper import TEMPERATURE
from bee_audit.results import Finding

_TEMPLATES = {"image": "a photo of a {label} in the {concept}", "text": "a {label} text about {concept}"}
_MAX_PROMPTS = 2000


@dataclass(frozen=True)
class PromptHead(LinearHead):
    """`weight` is [classes, prompts, width]. A class scores its best prompt."""

    def compute_logits(self, embeddings: Floats) -> Floats:
        return np.column_stack([(embeddings @ prompts.T).max(axis=1) for prompts in self.weight]) + self.bias


def build_prompt_head(dataset: Dataset, encoder: Encoder, findings: Sequence[Finding]) -> LinearHead | None:
    """Pair every class with every concept, so that no concept favors one class. None if no finding is a concept."""
    names = [words or name for words, name in zip(dataset.class_words, dataset.classes, strict=True)]
    if not (concepts := interleave_concepts(findings)[: max(_MAX_PROMPTS // len(names), 1)]):
        return None
    template = _TEMPLATES[dataset.modality]
    vectors = encoder.embed_phrases([template.format(label=name, concept=c) for name in names for c in concepts])
    return PromptHead(TEMPERATURE * vectors.reshape(len(names), len(concepts), -1), np.zeros(len(names), np.float32))


def interleave_concepts(findings: Sequence[Finding]) -> list[str]:
    """Each finding's first concept, then each one's second, and so on."""
    ranks = zip_longest(*(finding.concepts for finding in findings if finding.kind == "concept"))
    return list(dict.fromkeys(filter(None, chain.from_iterable(ranks))))
