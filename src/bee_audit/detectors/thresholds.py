"""Thresholds between the modes of a per-sample score."""

from typing import NamedTuple

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.detectors.measures import MIN_MATCHING_ROWS


class Split(NamedTuple):
    """A threshold, and Ashman's D of the values on its two sides.

    `separation` is about 2.7 for a normal distribution and 3.5 for a uniform one. Higher values mean two modes.
    """

    threshold: float
    separation: float


def find_otsu_split(values: Floats) -> Split:
    """Maximize the variance between the two sides (Otsu 1979), with at least `MIN_MATCHING_ROWS` values on each.

    NaN values are ignored. If no such split exists, the threshold is infinite and the separation is 0.
    """
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    sizes = np.arange(MIN_MATCHING_ROWS, len(ordered) - MIN_MATCHING_ROWS + 1)
    sizes = sizes[ordered[sizes] > ordered[sizes - 1]]
    if not len(sizes):
        return Split(np.inf, 0.0)
    low_sums = np.cumsum(ordered - ordered.mean())[sizes - 1]
    low, high = np.split(ordered, [sizes[np.argmax(low_sums**2 / (sizes * (len(ordered) - sizes)))]])
    deviation = max(np.sqrt((low.var() + high.var()) / 2), 1e-12)
    return Split(float(low[-1] + high[0]) / 2, float((high.mean() - low.mean()) / deviation))


def find_mode_thresholds(values: Floats) -> list[float]:
    """Otsu's threshold, and that of each of its sides, since a measure can have over two modes or a long tail."""
    middle = find_otsu_split(values).threshold
    low, high = (find_otsu_split(values[side]).threshold for side in (values < middle, values >= middle))
    return [threshold for threshold in (low, middle, high) if np.isfinite(threshold)]
