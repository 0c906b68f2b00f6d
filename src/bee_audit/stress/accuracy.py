"""A model's accuracy on unedited held-out rows."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import bdtr

from bee_audit.arrays import Ints, Mask
from bee_audit.data import Dataset
from bee_audit.models.classifiers.protocol import Classifier
from bee_audit.models.probe.weights import compute_balancing_weights
from bee_audit.results.stress import Accuracy
from bee_audit.stats import compute_share
from bee_audit.stress.scoring import Responses
from bee_audit.stress.table import export_sample

_MAX_ROW_COUNTS = {"text": 400, "image": 200}
_PERMUTATION_LEVEL = 1e-3


def sample_rows(dataset: Dataset, mask: Mask, seed: int, max_count: int | None = None) -> Ints:
    """Distinct rows of `mask`, drawn evenly from the classes."""
    rows = np.flatnonzero(mask)
    if not len(rows):
        return rows
    rows = rows[np.unique(dataset.original[rows], return_index=True)[1]]
    weights = compute_balancing_weights(dataset.labels[rows]).astype(np.float64)
    row_count = min(len(rows), max_count or _MAX_ROW_COUNTS[dataset.modality])
    return np.random.default_rng(seed).choice(rows, row_count, replace=False, p=weights / weights.sum())


def predict_rows(dataset: Dataset, model: Classifier, rows: Ints) -> Ints:
    return Responses.from_probabilities(
        model.predict_probabilities([export_sample(dataset.samples[row]) for row in rows.tolist()]), 0
    ).predicted


def compute_accuracy(predicted: Ints, labels: Ints, classes: tuple[str, ...]) -> Accuracy:
    """The mean recall of the classes in `labels`, with a Wilson interval at the effective sample size."""
    present, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    recalls = np.bincount(indices, predicted == labels) / counts
    value = float(recalls.mean())
    effective_count = round(len(present) ** 2 / (1 / counts).sum())
    interval = compute_share(round(value * effective_count), effective_count)
    return Accuracy(
        value=value,
        low=interval.low,
        high=interval.high,
        chance=1 / len(present),
        rows=len(labels),
        lowest_recall=float(recalls.min()),
        swapped_classes=tuple(classes[index] for index in find_swapped_classes(predicted, labels)),
    )


def find_swapped_classes(predicted: Ints, labels: Ints) -> Ints:
    """The classes that the best permutation of the predictions moves, if a sign test prefers that permutation.

    With three or more classes, a model with two labels swapped is still better than chance.
    """
    present = np.unique(labels)
    confusion = (labels[:, None] == present).T.astype(float) @ (predicted[:, None] == present)
    # The diagonal term breaks ties in favour of the identity.
    recall = confusion / confusion.sum(axis=1, keepdims=True).clip(1) + 1e-9 * np.eye(len(present))
    permutation = linear_sum_assignment(recall, maximize=True)[1]
    moved = np.flatnonzero(permutation != np.arange(len(present)))
    correct, permuted = confusion[moved, moved], confusion[moved, permutation[moved]]
    # A class that is merely absorbed by another has no majority in the opposite direction.
    if not len(moved) or (permuted <= correct).any():
        return present[:0]
    p_value = bdtr(int(correct.sum()), int(correct.sum() + permuted.sum()), 0.5)
    return present[moved] if p_value <= _PERMUTATION_LEVEL else present[:0]
