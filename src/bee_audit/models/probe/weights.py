"""Class-balanced weights and accuracy."""

import numpy as np

from bee_audit.arrays import Floats, Ints


def compute_balancing_weights(groups: Ints) -> Floats:
    """Row weights with mean 1 that give each group the same total."""
    from sklearn.utils.class_weight import compute_sample_weight

    return compute_sample_weight("balanced", groups).astype(np.float32)


def compute_balanced_accuracy(predicted: Ints, labels: Ints) -> float:
    return float(np.average(predicted == labels, weights=compute_balancing_weights(labels)))
