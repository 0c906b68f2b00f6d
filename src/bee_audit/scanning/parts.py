"""Partial-input baselines: how well a part of each sample, such as one field or the border, predicts the label."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import betainc

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.results.parts import PartResult

Features: TypeAlias = Floats | sparse.csr_array
Classifier = Callable[[Features, Ints, Features], Ints]
"""Fits on training features and labels, and returns the predicted labels of the test features."""

_FOLD_COUNT = 4
_MAX_ROWS = 4_000
_MAX_TREE_ROWS = 1_200
_MAX_CLASSES = 100
_SIGNIFICANCE = 0.01
_MIN_KAPPA = 0.05


def evaluate_parts(
    dataset: Dataset, parts: Mapping[str, Callable[[Sequence[Sample]], Features]], embeddings: Floats, seed: int = 0
) -> tuple[PartResult, ...]:
    """Cross-validate a classifier on each part, and a linear one on `embeddings` for comparison.

    `parts` maps a name to a feature extractor. Sparse features get a ridge classifier, dense ones extremely randomised
    trees. Only the first of a set of duplicates is used, and rows of one `dataset.groups` value share a fold. With more
    than `_MAX_CLASSES` classes, a random subset of them is evaluated, and `chance` refers to that subset.
    """
    rng = np.random.default_rng(seed)
    max_rows = _MAX_ROWS if dataset.modality == "text" else _MAX_TREE_ROWS
    rows = _select_rows(dataset.labels, dataset.original == np.arange(len(dataset)), max_rows, rng)
    classes, labels = np.unique(dataset.labels[rows], return_inverse=True)
    group_names = rows if dataset.groups is None else [dataset.groups[row] or f"\0{row}" for row in rows]
    groups = np.unique(group_names, return_inverse=True)[1]
    if len(classes) < 2 or groups.max() + 1 < _FOLD_COUNT:
        return ()
    folds = _assign_folds(labels, groups, rng)
    weights = 1 / (len(classes) * np.bincount(labels)[labels])
    chance = 1 / len(classes)
    is_correct = _cross_validate(_predict_with_ridge, np.asarray(embeddings[rows], np.float32), labels, folds)
    whole = float(weights @ is_correct)

    samples = [dataset.samples[row] for row in rows]
    results = []
    for name, extract_features in parts.items():
        features = extract_features(samples)
        classifier = _predict_with_ridge if sparse.issparse(features) else _predict_with_trees
        is_correct = _cross_validate(classifier, features, labels, folds)
        accuracy = float(weights @ is_correct)
        is_significant = compute_accuracy_p_value(is_correct, weights, groups, chance) * len(parts) < _SIGNIFICANCE
        predictive = bool(is_significant and accuracy - chance >= _MIN_KAPPA * (1 - chance))
        results.append(PartResult(name=name, accuracy=accuracy, chance=chance, whole=whole, predictive=predictive))
    return tuple(results)


def compute_accuracy_p_value(is_correct: Mask, weights: Floats, groups: Ints, chance: float) -> float:
    """The one-sided binomial p-value of the weighted accuracy, at the effective sample size. `weights` sum to 1.

    Kish's effective size is divided by the design effect of `groups`, and by 2: each pair of rows affects two
    cross-validated predictions, which doubles the variance under the null hypothesis.
    """
    accuracy = float(np.clip(weights @ is_correct, 1e-12, 1))
    residuals = weights * (is_correct - chance)
    design_effect = max(1.0, np.sum(np.bincount(groups, residuals) ** 2) / np.sum(residuals**2))
    size = 1 / np.sum(weights**2) / design_effect / 2
    return float(betainc(size * accuracy, size * (1 - accuracy) + 1, chance))


def _select_rows(labels: Ints, is_eligible: Mask, max_rows: int, rng: np.random.Generator) -> Ints:
    """At most `max_rows` sorted rows, as evenly as possible from classes that have a row for each fold."""
    classes = rng.permutation(np.flatnonzero(np.bincount(labels[is_eligible]) >= _FOLD_COUNT))[:_MAX_CLASSES]
    rows = rng.permutation(np.flatnonzero(is_eligible & np.isin(labels, classes)))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    rank_in_class = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[np.argsort(rank_in_class, kind="stable")[:max_rows]])


def _assign_folds(labels: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
    """The fold of each row. Groups are stratified by the label of their first row."""
    group_labels = labels[np.unique(groups, return_index=True)[1]]
    order = np.lexsort((rng.random(len(group_labels)), group_labels))
    return (np.argsort(order) % _FOLD_COUNT)[groups]


def _cross_validate(classifier: Classifier, features: Features, labels: Ints, folds: Ints) -> Mask:
    """Whether each row is predicted correctly by the classifier that was fitted on the other folds."""
    is_correct = np.zeros(len(labels), dtype=bool)
    for fold in range(_FOLD_COUNT):
        is_test = folds == fold
        is_correct[is_test] = classifier(features[~is_test], labels[~is_test], features[is_test]) == labels[is_test]
    return is_correct


def _predict_with_ridge(train: Features, labels: Ints, test: Features) -> Ints:
    """Class-balanced least squares on one-hot targets, with the mean feature variance times a constant as penalty."""
    classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = (1 / (len(classes) * counts[labels])).astype(np.float32)
    weighted = sparse.diags_array(weights) @ train
    mean = weighted.sum(axis=0)
    covariance = _to_dense(train.T @ weighted) - np.outer(mean, mean)
    one_hot = np.eye(len(classes), dtype=np.float32)[labels]
    cross_covariance = weighted.T @ one_hot - mean[:, None] / len(classes)
    penalty = 4 * np.trace(covariance) / len(labels) + 1e-6
    covariance[np.diag_indices_from(covariance)] += penalty
    coefficients = np.linalg.solve(covariance, cross_covariance)
    return classes[np.argmax(test @ coefficients - mean @ coefficients, axis=1)]


def _predict_with_trees(train: Features, labels: Ints, test: Features) -> Ints:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(50, min_samples_leaf=2, class_weight="balanced", random_state=0)
    return forest.fit(train, labels).predict(test)


def _to_dense(matrix: Features) -> Floats:
    return matrix.toarray() if isinstance(matrix, sparse.sparray) else matrix
