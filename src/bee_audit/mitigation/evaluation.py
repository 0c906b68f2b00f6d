"""Estimate a head's worst-group accuracy without group labels.

Each affected class defines four groups: in the class or not, with its cue or not. A group that the data lacks is
synthesized twice: from stress edits, and by shifting embeddings by the cue's full estimated effect. Edits alone would
pass a head that relies on the part of the cue that they leave unchanged.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.groups import MIN_COUNTEREXAMPLES, has_enough_counterexamples
from bee_audit.mitigation.inputs import EditPairs, MitigationInputs, subsample_rows

_FOLD_COUNT = 3
_MIN_HELD_OUT_COUNTEREXAMPLES = 100
_OVERCORRECTION_EFFECT = -0.05


@dataclass(frozen=True)
class HeadEvaluator:
    """`edits` are those of held-out rows, which no method trains on."""

    inputs: MitigationInputs
    edits: EditPairs
    seed: int

    @cached_property
    def evaluation_rows(self) -> Ints:
        """The held-out rows, or the training rows if the data has none."""
        rows = np.flatnonzero(self.inputs.scan.held_out)
        return subsample_rows(rows, self.inputs.groups.group_ids[rows]) if len(rows) else self.inputs.training_rows

    @cached_property
    def has_counterexamples(self) -> Mask:
        """Per affected class, whether the data has enough [other rows with its cue, own rows without it]."""
        groups = self.inputs.groups
        labels, classes, cue_rows = groups.labels, groups.affected_classes, groups.cue_rows
        sizes, cue_counts = np.bincount(labels)[classes], np.array([len(rows) for rows in cue_rows])
        own_counts = np.array([(labels[rows] == label).sum() for label, rows in zip(classes, cue_rows, strict=True)])
        others = has_enough_counterexamples(cue_counts - own_counts, np.minimum(sizes, len(labels) - sizes))
        return np.column_stack([others, has_enough_counterexamples(sizes - own_counts, sizes)])

    def evaluate_worst_group(self, head: LinearHead, fit: Callable[[MitigationInputs], LinearHead]) -> Mask:
        """Whether `head` is correct on each sample of its worst group.

        `fit` refits it for cross-validation, if too few counterexamples are held out.
        """
        scan, rows = self.inputs.scan, self.evaluation_rows
        predicted = head.predict(scan.embeddings[rows])
        has_too_few = self.inputs.groups.counterexample_mask[rows].sum() < _MIN_HELD_OUT_COUNTEREXAMPLES
        if self.has_counterexamples.any() and has_too_few and scan.held_out.any():
            for fold, refitted in self._cross_validate(fit):
                rows = np.concatenate([rows, fold])
                predicted = np.concatenate([predicted, refitted.predict(scan.embeddings[fold])])
        correct = predicted == scan.labels[rows]
        return min(filter(len, self._split_by_group(head, rows, correct)), key=np.mean, default=correct)

    def detect_overcorrection(self, head: LinearHead) -> bool:
        """Whether a cue now lowers its class's predictions. Identifiable only with real counterexamples."""
        edits, classes = self.edits, self._edit_classes
        if not self.has_counterexamples.any() or len(edits.labels) < MIN_COUNTEREXAMPLES:
            return False
        gained = (head.predict(edits.with_cue) == classes).astype(int) - (head.predict(edits.without_cue) == classes)
        return bool(gained.mean() <= _OVERCORRECTION_EFFECT)

    @cached_property
    def _edit_classes(self) -> Ints:
        """For each edit, the class of its finding."""
        return np.array([each.label for each in self.inputs.shortcuts])[self.edits.finding]

    def _split_by_group(self, head: LinearHead, rows: Ints, correct: Mask) -> Iterator[Mask]:
        for index, found in enumerate(self.has_counterexamples):
            inside, has_cue = (side[rows] for side in self.inputs.groups.get_class_and_cue_masks(index))
            yield from (correct[inside & has_cue], correct[~inside & ~has_cue])
            for own, exists in zip((False, True), found, strict=True):
                if exists:
                    yield correct[(inside == own) & (has_cue != own)]
                else:
                    yield from self._evaluate_synthetic_group(head, index, own)

    def _cross_validate(self, fit: Callable[[MitigationInputs], LinearHead]) -> Iterator[tuple[Ints, LinearHead]]:
        rows = np.random.default_rng(self.seed).permutation(self.inputs.training_rows)
        rows = rows[np.argsort(self.inputs.groups.group_ids[rows], kind="stable")]
        for start in range(_FOLD_COUNT):
            fold = rows[start::_FOLD_COUNT]
            yield fold, fit(replace(self.inputs, training_rows=np.setdiff1d(rows, fold)))

    def _evaluate_synthetic_group(self, head: LinearHead, index: int, own: bool) -> list[Mask]:
        """Whether `head` is correct on the class's `own` rows without the cue, or else on other rows with it."""
        scan, groups, edits = self.inputs.scan, self.inputs.groups, self.edits
        inside, has_cue = (side[self.evaluation_rows] for side in groups.get_class_and_cue_masks(index))
        rows = self.evaluation_rows[(inside == own) & (has_cue == own)]
        shift = self.inputs.full_shifts[index]
        shifted = head.predict(scan.embeddings[rows] + (-shift if own else shift)) == scan.labels[rows]
        chosen = (self._edit_classes == groups.affected_classes[index]) & (edits.added != own)
        edited = head.predict((edits.without_cue if own else edits.with_cue)[chosen]) == edits.labels[chosen]
        return [shifted, edited] if len(edited) >= MIN_COUNTEREXAMPLES else [shifted]
