"""Statistics on the counts of a cue inside and outside a class."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from bee_audit.arrays import Floats
from bee_audit.results import Share

Z_95 = 1.959963984540054


def compute_share(count: int, total: int) -> Share:
    """A proportion with its 95% Wilson interval."""
    if total == 0:
        return Share(count=0, total=0, value=0.0, low=0.0, high=1.0)
    value, correction = count / total, Z_95**2 / total
    center = (value + correction / 2) / (1 + correction)
    half_width = np.sqrt(correction * value * (1 - value) + correction**2 / 4) / (1 + correction)
    return Share(
        count=count, total=total, value=value, low=max(0.0, center - half_width), high=min(1.0, center + half_width)
    )


def compute_z_scores(inside: ArrayLike, size: ArrayLike, matched: ArrayLike, total: int) -> Floats:
    """The pooled two-proportion z-score for `inside` of the `matched` rows falling in a class of `size` rows."""
    rate, rows = np.asarray(matched) / total, np.asarray(size, dtype=np.float64)
    variance = rows * rate * (1 - rate) * (1 - rows / total)
    return (inside - rows * rate) / np.sqrt(np.maximum(variance, 1e-12))


def compute_fisher_p_value(inside: ArrayLike, size: ArrayLike, matched: ArrayLike, total: int) -> Floats:
    """One-sided Fisher's exact test for at least `inside` of the `matched` rows falling in a class of `size` rows.

    Sums the hypergeometric tail by its recurrence, for all cells at once: `scipy.stats` takes a second to import
    and loops over cells in Python.
    """
    k, n, m = (np.array(a, dtype=np.float64) for a in np.broadcast_arrays(inside, size, matched))
    # Below the mean the terms first grow, so sum the other tail: the matching rows outside the class.
    flipped = k * total < n * m
    k, n = np.where(flipped, m - k + 1, k), np.where(flipped, total - n, n)
    possible = k <= np.minimum(n, m)
    k = np.minimum(k, np.minimum(n, m))
    term = np.where(
        possible,
        np.exp(_compute_log_binomial(m, k) + _compute_log_binomial(total - m, n - k) - _compute_log_binomial(total, n)),
        0.0,
    )
    tail = term
    while (term > 1e-12 * tail).any():
        term = term * np.maximum(m - k, 0) * np.maximum(n - k, 0) / ((k + 1) * (total - m - n + k + 1))
        tail, k = tail + term, k + 1
    return np.clip(np.where(flipped, 1 - tail, tail), 0, 1)


def _compute_log_binomial(n: Floats | int, k: Floats) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
