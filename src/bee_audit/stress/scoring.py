"""Run a classifier on edits, and summarize its responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Dataset, hash_sample
from bee_audit.editors.protocol import Edit
from bee_audit.models.classifiers.protocol import Classifier
from bee_audit.results.stress import SIGNIFICANCE_LEVEL, ClassEffect, StressResult
from bee_audit.stress.inference import (
    apply_holm_correction,
    compute_effect_interval,
    compute_log_odds,
    compute_placebo_p_value,
)

MIN_EFFECT = 0.05
NO_CLASS = -1


@dataclass(frozen=True)
class Responses:
    """For each sample, the class that a classifier predicts and its probability of the finding's class.

    Memory use is independent of the class count.
    """

    predicted: Ints
    probability: Floats

    @classmethod
    def from_probabilities(cls, probabilities: Floats, target: int) -> Self:
        """A row of zeros is a label that the label map assigns to no class."""
        predicted = np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), NO_CLASS)
        return cls(predicted, probabilities[:, target].copy())

    def __getitem__(self, samples: Ints) -> "Responses":
        return Responses(self.predicted[samples], self.probability[samples])


@dataclass(frozen=True)
class EditScores:
    """A classifier's responses in each comparison of an edit's `with` sample against one of its controls.

    `edit` indexes the edits, `truth` is the row's class and `target` is the finding's. `has_probabilities`
    is false for a classifier that returns only labels.
    """

    edit: Ints
    placebo: Ints
    added: Mask
    truth: Ints
    target: int
    with_cue: Responses
    without_cue: Responses
    has_probabilities: bool

    @cached_property
    def flips(self) -> Floats:
        """1 where only the sample with the cue is predicted as the target, and -1 where only its control is."""
        return (self.with_cue.predicted == self.target).astype(float) - (self.without_cue.predicted == self.target)

    @property
    def effect(self) -> float:
        return float(self.flips.mean())

    @property
    def error_rate(self) -> float:
        return float(np.mean([self.with_cue.predicted != self.truth, self.without_cue.predicted != self.truth]))

    @property
    def probability_changes(self) -> Floats:
        return self.with_cue.probability - self.without_cue.probability

    @property
    def p_value(self) -> float:
        """The uncorrected p-value."""
        differences = compute_log_odds(self.with_cue.probability) - compute_log_odds(self.without_cue.probability)
        return compute_placebo_p_value(differences, self.edit, self.placebo, self.added.astype(int))


def score_edits(edits: Sequence[Edit], classifier: Classifier, labels: Ints, target: int) -> EditScores:
    """`labels` are the dataset's, and `target` is the index of the finding's class."""
    return predict_edits(edits, classifier, labels)(target)


def predict_edits(edits: Sequence[Edit], classifier: Classifier, labels: Ints) -> Callable[[int], EditScores]:
    """Run `classifier` once, and return a function from a target class to its scores.

    These count only the edits that can show a push toward the target: the cue added to rows of other classes, or
    removed from rows of the target.
    """
    edit = np.repeat(np.arange(len(edits)), [len(each.without_cue) for each in edits])
    samples = [each.with_cue for each in edits] + [control for each in edits for control in each.without_cue]
    _, distinct, position = np.unique(
        [hash_sample(sample) for sample in samples], return_index=True, return_inverse=True
    )
    probabilities = classifier.predict_probabilities([samples[index] for index in distinct])
    placebo = np.unique([name for each in edits for name in each.placebos], return_inverse=True)[1]
    added, truth = np.array([each.direction == "add" for each in edits])[edit], labels[[e.row for e in edits]][edit]
    has_probabilities = not np.isin(probabilities, (0, 1)).all()
    predicted = Responses.from_probabilities(probabilities, 0).predicted

    def get_scores(target: int) -> EditScores:
        responses, mask = Responses(predicted, probabilities[:, target].copy()), added != (truth == target)
        return EditScores(
            edit=edit[mask],
            placebo=placebo[mask],
            added=added[mask],
            truth=truth[mask],
            target=target,
            with_cue=responses[position[edit[mask]]],
            without_cue=responses[position[len(edits) :][mask]],
            has_probabilities=has_probabilities,
        )

    return get_scores


def score_finding(
    edits: Sequence[Edit], classifier: Classifier, dataset: Dataset, label: str, *, any_class: bool
) -> tuple[EditScores, ClassEffect | None]:
    """The scores toward `label`, and the effect on the other class with the highest upper bound.

    With `any_class`, the scores are toward the class that the cue moves most, if that effect is not negligible.
    """
    get_scores, label_index = predict_edits(edits, classifier, dataset.labels), dataset.classes.index(label)
    if any_class:
        targets = dict.fromkeys([label_index, *range(len(dataset.classes))])
        candidates = [each for each in map(get_scores, targets) if len(each.edit)]
        scores = max(candidates, key=lambda each: each.effect if each.effect >= MIN_EFFECT else 0)
    else:
        scores = get_scores(label_index)
        # Only a class that a changed prediction moves to can gain.
        gaining_classes = scores.with_cue.predicted[scores.with_cue.predicted != scores.without_cue.predicted]
        candidates = [
            replace(scores, target=target)
            for target in np.unique(gaining_classes[gaining_classes != NO_CLASS]).tolist()
        ]
    effects = []
    for each in candidates:
        if each.target != scores.target:
            low, high = compute_effect_interval(each.flips, each.edit)
            effects.append(ClassEffect(label=dataset.classes[each.target], effect=each.effect, low=low, high=high))
    return scores, max(effects, key=lambda each: each.high, default=None)


def summarize_scores(scores: Sequence[EditScores], test_counts: Sequence[int]) -> list[StressResult]:
    """Results for one family of tests. `test_counts` is the number of tests that each result was selected from."""
    p_values = apply_holm_correction(np.array([each.p_value for each in scores]) * test_counts)
    return [_build_result(each, float(p_value), len(scores)) for each, p_value in zip(scores, p_values, strict=True)]


def _build_result(scores: EditScores, p_value: float, test_count: int) -> StressResult:
    low, high = compute_effect_interval(scores.flips, scores.edit)
    with_cue, without_cue = scores.with_cue.predicted, scores.without_cue.predicted
    lost_with_cue = (without_cue == scores.truth).astype(float) - (with_cue == scores.truth)
    added, removed = (
        float(scores.flips[part].mean()) if part.any() else None for part in (scores.added, ~scores.added)
    )
    removals = ~scores.added
    return StressResult(
        effect=scores.effect,
        low=low,
        high=high,
        confirmed=p_value <= SIGNIFICANCE_LEVEL and scores.effect >= MIN_EFFECT,
        p_value=p_value,
        samples=len(np.unique(scores.edit)),
        placebos=max(len(np.unique(scores.placebo[part])) for part in (scores.added, ~scores.added)),
        flip_rate=float((with_cue != without_cue).mean()),
        probability_change=float(scores.probability_changes.mean()) if scores.has_probabilities else None,
        accuracy_drop=float(np.where(scores.added, lost_with_cue, -lost_with_cue).mean()),
        effect_added=added,
        effect_removed=removed,
        effect_removed_low=compute_effect_interval(scores.flips[removals], scores.edit[removals])[0]
        if removals.any()
        else None,
        tried=test_count,
    )
