"""Infer groups from the findings: the rows of each class that contradict its shortcuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bee_audit.arrays import Floats, Ints, Mask, indices_to_mask, iterate_slices
from bee_audit.models.probe import compute_balancing_weights

MIN_COUNTEREXAMPLES = 10
_MIN_COUNTEREXAMPLE_SHARE = 0.03
# A counterexample's minimum displacement toward the other group. 0.5 would include the tail of typical rows.
_MIN_DISPLACEMENT = 0.7
_MAX_PROJECTIONS = 2**23


@dataclass(frozen=True)
class Groups:
    """`cue_rows` has the rows with the cue of each of `affected_classes`, which are the classes with a shortcut."""

    labels: Ints
    affected_classes: Ints
    cue_rows: Sequence[Ints]

    def get_class_and_cue_masks(self, index: int) -> tuple[Mask, Mask]:
        """The masks of the class `affected_classes[index]` and of its cue."""
        return self.labels == self.affected_classes[index], indices_to_mask(self.cue_rows[index], len(self.labels))

    @cached_property
    def counterexample_mask(self) -> Mask:
        """Rows that lack their own class's cue or have another's."""
        mask = np.zeros(len(self.labels), dtype=bool)
        for inside, has_cue in map(self.get_class_and_cue_masks, range(len(self.affected_classes))):
            mask |= inside != has_cue
        return mask

    @cached_property
    def group_ids(self) -> Ints:
        """Two groups per class, or one if it has too few counterexamples."""
        counts = np.bincount(self.labels, self.counterexample_mask)
        has_enough = has_enough_counterexamples(counts, np.bincount(self.labels))
        return 2 * self.labels + (self.counterexample_mask & has_enough[self.labels])

    @property
    def is_usable(self) -> bool:
        """Whether any class has enough counterexamples."""
        return bool((self.group_ids % 2).any())

    def compute_weights(self, rows: Ints) -> Floats:
        """With mean 1. Each class has the same total, which its groups share equally."""
        codes = self.group_ids[rows]
        weights = compute_balancing_weights(codes) / np.bincount(np.unique(codes) // 2)[codes // 2]
        return weights / weights.mean()

    def sample_balanced_rows(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """The largest subset of `rows` in which the groups of each class are equal in size."""
        order = rng.permutation(rows)
        order = order[np.argsort(self.group_ids[order], kind="stable")]
        codes = self.group_ids[order]
        sizes = np.bincount(codes, minlength=2 * self.labels.max() + 2).reshape(-1, 2)
        quotas = np.where(sizes.all(axis=1), sizes.min(axis=1), sizes.max(axis=1))
        return np.sort(order[np.arange(len(order)) - np.searchsorted(codes, codes) < quotas[codes // 2]])


def has_enough_counterexamples(count: ArrayLike, total: ArrayLike) -> Mask:
    """Whether `count` exceeds what cue detection errors alone would give among `total` rows."""
    return np.asarray(count) >= np.maximum(MIN_COUNTEREXAMPLES, _MIN_COUNTEREXAMPLE_SHARE * np.asarray(total))


def infer_groups(
    embeddings: Floats, labels: Ints, affected: Ints, matching_rows: Sequence[Ints], directions: Floats
) -> Groups:
    """`matching_rows` and `directions` give the detected rows and the cue direction of each affected class.

    A row is a counterexample only if both agree: a review can be about a book without containing the word.
    """
    lacks_own = np.isin(labels, affected)
    for label, rows in zip(affected, matching_rows, strict=True):
        lacks_own[rows[labels[rows] == label]] = False
    cue_rows = []
    projections = _iterate_projections(embeddings, directions)
    for label, rows, projection in zip(affected, matching_rows, projections, strict=True):
        inside, has_cue = labels == label, indices_to_mask(rows, len(labels))
        ends = projection[~inside & ~has_cue], projection[inside & has_cue]
        low, high = (np.median(end) if len(end) else np.nan for end in ends)
        if high > low:
            position = (projection - low) / (high - low)
            others = (has_cue | lacks_own) & (position > _MIN_DISPLACEMENT)
            has_cue = np.where(inside, has_cue | (position > 1 - _MIN_DISPLACEMENT), others)
        cue_rows.append(np.flatnonzero(has_cue))
    return Groups(labels, affected, cue_rows)


def compute_worst_group_accuracy(correct: Mask, groups: Ints) -> float:
    codes = np.unique(groups, return_inverse=True)[1]
    return float((np.bincount(codes, correct) / np.bincount(codes)).min())


def _iterate_projections(embeddings: Floats, directions: Floats) -> Iterator[Floats]:
    """Yield the projection of all rows on each direction, computed in blocks of bounded memory."""
    for block in iterate_slices(len(directions), max(1, _MAX_PROJECTIONS // len(embeddings))):
        yield from np.concatenate([embeddings[i] @ directions[block].T for i in iterate_slices(len(embeddings))]).T
