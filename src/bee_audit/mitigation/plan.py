"""Count the missing counterexamples."""

import math
from collections.abc import Iterator

import numpy as np

from bee_audit.arrays import Floats, Mask
from bee_audit.data import Dataset
from bee_audit.linear_head import LinearHead
from bee_audit.results import Finding, Shortfall

# Enough to retrain a last layer on, and to measure a group's accuracy to within 7 points.
_TARGET_GROUP_SIZE = 200
_RIVAL_COUNT = 3


def compute_shortfalls(
    finding: Finding, matches: Mask, dataset: Dataset, embeddings: Floats, head: LinearHead
) -> Iterator[Shortfall]:
    """Rows to collect: of the finding's class without the cue, and of the most confusable classes with it."""
    own, sizes = dataset.classes.index(finding.label), np.bincount(dataset.labels)
    counts = np.bincount(dataset.labels[matches], minlength=len(dataset.classes))
    sample = embeddings[np.flatnonzero(dataset.labels == own)[:_TARGET_GROUP_SIZE]]
    nearest = np.argsort(-head.compute_logits(sample).mean(axis=0))
    for label in [*nearest[nearest != own][:_RIVAL_COUNT], own]:
        name, size = dataset.classes[label], int(sizes[label])
        count = int(size - counts[label] if label == own else counts[label])
        # No group needs to exceed the other groups that the cue defines.
        target = min(_TARGET_GROUP_SIZE, int(counts[own] if label == own else min(counts[own], size - count)))
        if (missing := 10 * math.ceil((target - count) / 10)) > 0:
            yield Shortfall(finding=finding.id, label=name, with_cue=label != own, have=count, of=size, add=missing)
