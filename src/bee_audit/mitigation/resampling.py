"""Choose how often to repeat rows, so that no feature predicts the class."""

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask

_MAX_GROWTH = 3
_MAX_REPEATS = 20
# Relative to a cost of 1 per row of imbalance.
_NEW_ROW_COST, _REPEAT_COST = -0.01, 0.05
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 0.01, 0.25


def compute_class_shares(features: Mask, labels: Ints) -> Floats:
    """For each class in `labels`, the share of its rows with each feature."""
    return np.array([features[labels == label].mean(axis=0) for label in np.unique(labels)])


def detect_balanced_features(shares: Floats) -> Mask:
    """Whether each feature has approximately the same share in every class."""
    return np.ptp(shares, axis=0) <= _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * shares.max(axis=0)


def compute_repeat_counts(
    features: Mask, labels: Ints, original: Mask, weights: Floats, rng: np.random.Generator
) -> Ints:
    """How often to append each row to the `original` rows, with every class growing by the same factor.

    The result minimizes the imbalance of the features, weighted by `weights`.
    """
    table = np.column_stack([labels, original, features])
    strata, stratum, sizes = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    stratum = stratum.ravel()  # NumPy 2.0.0 gives a column
    classes = np.unique(strata[:, 0], return_inverse=True)[1]
    row_counts = _solve_row_counts(strata[:, 2:], classes, strata[:, 1] == 1, sizes, weights)
    # Rounding the cumulative sum preserves class sizes, and spreads a stratum's count over its rows.
    order = np.lexsort((rng.random(len(stratum)), stratum))
    counts = np.zeros(len(stratum), dtype=np.int64)
    counts[order] = np.diff(np.cumsum((row_counts / sizes)[stratum[order]]).round(), prepend=0)
    return counts


def _solve_row_counts(features: Ints, classes: Ints, original: Mask, sizes: Ints, weights: Floats) -> Floats:
    """The rows to add per stratum, by a linear program. Scaling to the original size makes the shares linear."""
    from scipy import sparse
    from scipy.optimize import linprog

    kept, new = sizes * original, sizes * ~original
    members = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
    with_feature = sparse.vstack([members.multiply(feature) for feature in features.T])
    class_sizes = members @ kept
    levels = sparse.kron(sparse.eye_array(len(weights)), class_sizes[:, None])
    slack = sparse.eye_array(with_feature.shape[0])
    # Variables: the scale, first uses, repeats, each feature's common share, and the positive and negative slack.
    system = sparse.block_array(
        [
            [class_sizes[:, None], members, members, None, None, None],
            [(with_feature @ kept)[:, None], with_feature, with_feature, -levels, -slack, slack],
        ]
    )
    totals = np.r_[class_sizes, np.zeros(with_feature.shape[0])]
    slack_costs = np.tile(weights.repeat(len(class_sizes)), 2)
    costs = np.r_[0, np.repeat([_NEW_ROW_COST, _REPEAT_COST], len(sizes)), np.zeros(len(weights)), slack_costs]
    # The bounds assume that each new row is used once. Making them depend on the scale variable is much slower.
    limits = np.r_[new, _MAX_REPEATS * sizes] * kept.sum() / sizes.sum()
    lower, upper = np.zeros(len(costs)), np.full(len(costs), np.inf)
    lower[0], upper[1 : 1 + len(limits)] = 1 / _MAX_GROWTH, limits
    result = linprog(costs, A_eq=system, b_eq=totals, bounds=np.column_stack([lower, upper]), method="highs-ipm").x
    return result[1 : 1 + len(limits)].clip(0).reshape(2, -1).sum(axis=0) / result[0]
