"""The statistics of a placebo-controlled experiment.

Each array has one entry per comparison of an edit's `with` sample against one of its controls.
`edits` and `placebos` number the edit and the control's placebo.
"""

import numpy as np
from scipy.special import stdtr

from bee_audit.arrays import Floats, Ints
from bee_audit.stats import Z_95

MIN_PLACEBOS = 3
_SMALLEST_PROBABILITY = 1e-6


def compute_log_odds(probabilities: Floats) -> Floats:
    """Clipped logits, on which the effect of an edit does not depend on the confidence of the prediction."""
    clipped = np.clip(probabilities.astype(np.float64), _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def compute_standard_error(differences: Floats, edits: Ints) -> float:
    """The standard error of the mean of `differences`, clustered by edit."""
    totals = np.bincount(edits, differences - differences.mean())
    count = len(np.unique(edits))
    return float(np.sqrt((totals**2).sum() * count / max(count - 1, 1)) / len(differences))


def compute_effect_interval(differences: Floats, edits: Ints) -> tuple[float, float]:
    """A 95% interval for a mean of flips (-1, 0 or 1).

    One pseudo-count in each direction prevents a zero-width interval when all outcomes are equal.
    """
    count, effect = len(np.unique(edits)), float(differences.mean())
    half = Z_95 * np.sqrt(compute_standard_error(differences, edits) ** 2 + 2 / (count + 2) ** 2)
    return max(-1.0, float(effect - half)), min(1.0, float(effect + half))


def compute_placebo_spread(differences: Floats, edits: Ints, placebos: Ints) -> float:
    """The standard deviation of the placebos' own effects, less part of what sampling noise explains.

    Fits `score = edit + treatment + noise`, with the cue as the reference treatment, so a row need not have every
    placebo.
    """
    edits, placebos = (np.unique(codes, return_inverse=True)[1] for codes in (edits, placebos))
    edit_count, count = edits.max() + 1, placebos.max() + 1
    # Each edit's `with` sample joins its controls as a row of zeros; centring within the edit removes its level.
    table = np.vstack([np.column_stack([np.eye(count)[placebos], differences]), np.zeros((edit_count, count + 1))])
    members = np.concatenate([edits, np.arange(edit_count)])
    sums = np.zeros((edit_count, count + 1))
    np.add.at(sums, members, table)
    table -= (sums / np.bincount(members)[:, None])[members]
    design, outcome = table[:, :-1], table[:, -1]
    inverse = np.linalg.inv(design.T @ design)
    effects = inverse @ design.T @ outcome
    noise = ((outcome - design @ effects) ** 2).sum() / max(len(differences) - count, 1)
    expected = noise * (np.trace(inverse) - inverse.sum() / count) / (count - 1)
    # Subtracting all of `expected` would often give zero spread, and anti-conservative p-values.
    return float(np.sqrt(max(0.0, effects.var(ddof=1) - expected / 2)))


def compute_placebo_p_value(differences: Floats, edits: Ints, placebos: Ints, directions: Ints) -> float:
    """The probability that a new placebo exceeds the mean placebo by as much as the cue does.

    A direction with fewer than `MIN_PLACEBOS` uses the spread of the other. If both have fewer, the result is 1.
    """
    parts = [directions == direction for direction in np.unique(directions)]
    parts = [part for part in parts if len(np.unique(placebos[part])) >= MIN_PLACEBOS]
    if not parts:
        return 1.0
    spreads = [compute_placebo_spread(differences[part], edits[part], placebos[part]) for part in parts]
    spread = np.average(spreads, weights=[part.sum() for part in parts])
    count = max(len(np.unique(placebos[part])) for part in parts)
    variance = spread**2 * (1 + 1 / count) + compute_standard_error(differences, edits) ** 2
    degrees_of_freedom = min(count, len(np.unique(edits))) - 1
    return float(stdtr(max(degrees_of_freedom, 1), -differences.mean() / np.sqrt(max(variance, 1e-12))))


def apply_holm_correction(p_values: Floats) -> Floats:
    """Holm-adjusted p-values, which control the family-wise error rate."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)[np.argsort(order)]
