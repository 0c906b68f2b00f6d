"""Whether a model was trained on the held-out rows. Edits flip few predictions on memorized rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, betainc

from bee_audit.arrays import Ints, Mask
from bee_audit.data import Dataset
from bee_audit.models.classifiers.protocol import Classifier, HeadClassifier
from bee_audit.models.probe.weights import compute_balanced_accuracy, compute_balancing_weights
from bee_audit.results import Report
from bee_audit.results.stress import SIGNIFICANCE_LEVEL
from bee_audit.stats import compute_share
from bee_audit.stress.accuracy import predict_rows, sample_rows
from bee_audit.stress.external_predictions import ExternalPredictions
from bee_audit.stress.reference import ReferenceClassifier

_MAX_MEMORIZED_ERROR_RATE = 0.05
_MAX_MEMORIZED_EDIT_ERROR_RATE, _MIN_REFERENCE_ERROR_RATE = 0.01, 0.02
_MIN_ERROR_RATIO = 5
_MAX_REFERENCE_ROWS = 5000
_FOLD_COUNT = 4


def has_seen_rows(dataset: Dataset, report: Report, model: Classifier, rows: Ints, predicted: Ints) -> bool:
    """Whether the errors on the held-out `rows` are rare, far rarer than a reference's, and as rare as in training.

    A model that only generalizes better than the references usually has a still lower training error rate.
    """
    accuracy, labels = report.accuracy.get("probe"), dataset.labels[rows]
    errors = predicted != labels
    # An external model has no predictions for training rows.
    if accuracy is None or isinstance(model, HeadClassifier | ReferenceClassifier | ExternalPredictions):
        return False
    if errors.mean() > _MAX_MEMORIZED_ERROR_RATE or not has_far_fewer_errors(errors, labels, 1 - accuracy):
        return False
    if dataset.modality == "text" and not has_far_fewer_errors(
        errors, labels, compute_lexical_error_rate(dataset, rows)
    ):
        return False
    training_rows = sample_rows(dataset, ~dataset.held_out, report.settings.seed)
    return not has_more_errors(errors, predict_rows(dataset, model, training_rows) != dataset.labels[training_rows])


def has_seen_edits(dataset: Dataset, report: Report, rows: Ints, error_rate: float) -> bool:
    """Whether a text model with `error_rate` on the edits of `rows` was trained on them, or on `stress.csv`.

    It is then almost flawless, where a tf-idf model that cannot read the dominant cues makes many errors.
    """
    if dataset.modality != "text" or error_rate > _MAX_MEMORIZED_EDIT_ERROR_RATE:
        return False
    dominant = (finding for finding in report.findings if finding.evidence and finding.evidence.inside.value > 0.5)
    cue_words = [
        word for finding in dominant if finding.kind == "concept" for word in finding.concepts if word.isalnum()
    ]
    errors = predict_lexically(dataset, rows, _MAX_REFERENCE_ROWS, cue_words) != dataset.labels[rows]
    reference_rate = compute_share(int(errors.sum()), len(rows)).low
    return reference_rate > max(_MIN_REFERENCE_ERROR_RATE, _MIN_ERROR_RATIO * error_rate)


def compute_lexical_error_rate(dataset: Dataset, rows: Ints) -> float:
    """The lower balanced error rate on `rows` of two tf-idf models, trained with and without the training rows.

    The probe alone is a weak reference where single words decide the label, or where `rows` lack the shortcuts.
    """
    predictions = (predict_lexically(dataset, rows, count) for count in (0, _MAX_REFERENCE_ROWS))
    return 1 - max(compute_balanced_accuracy(predicted, dataset.labels[rows]) for predicted in predictions)


def predict_lexically(dataset: Dataset, rows: Ints, training_row_count: int, stop_words: Sequence[str] = ()) -> Ints:
    """Out-of-fold predictions for the held-out `rows`. Each fold also has up to `training_row_count` others."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import RidgeClassifier

    training_rows = np.random.default_rng(0).permutation(np.flatnonzero(~dataset.held_out))[:training_row_count]
    all_rows = [*rows.tolist(), *training_rows.tolist()]
    vectorizer = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None, stop_words=list(stop_words))
    counts = vectorizer.transform(dataset.samples[row] for row in all_rows)
    features, labels = TfidfTransformer(sublinear_tf=True).fit_transform(counts), dataset.labels[all_rows]
    predicted = np.zeros_like(rows)
    for test in np.array_split(np.arange(len(rows)), min(_FOLD_COUNT, len(rows))):
        train = np.delete(np.arange(len(labels)), test)
        reference = RidgeClassifier(class_weight="balanced").fit(features[train], labels[train])
        predicted[test] = reference.predict(features[test])
    return predicted


def has_far_fewer_errors(errors: Mask, labels: Ints, rate: float) -> bool:
    """Whether the error rate is at most half of `rate`, and significantly lower. Both are class-balanced."""
    if not len(errors):
        return False
    weights = compute_balancing_weights(labels).astype(np.float64)
    error_rate, count = np.average(errors, weights=weights), weights.sum() ** 2 / (weights**2).sum()
    # The binomial CDF, for non-integer counts.
    return bool(
        error_rate <= rate / 2
        and betainc(count * (1 - error_rate), count * error_rate + 1, 1 - rate) <= SIGNIFICANCE_LEVEL
    )


def has_more_errors(errors: Mask, baseline_errors: Mask) -> bool:
    """Whether the error rate of `errors` is significantly higher than that of `baseline_errors`."""
    share = len(baseline_errors) / (len(errors) + len(baseline_errors))
    return bool(bdtr(baseline_errors.sum(), errors.sum() + baseline_errors.sum(), share) <= SIGNIFICANCE_LEVEL)
