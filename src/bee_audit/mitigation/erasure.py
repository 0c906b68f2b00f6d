"""Estimate the directions of a cue, and remove them from an embedding space."""

import numpy as np

from bee_audit.arrays import Floats, normalize_rows

_RIDGE = 0.01


def compute_principal_directions(vectors: Floats, rank: int) -> Floats:
    """The top `rank` right singular vectors of `vectors`, omitting negligible ones."""
    _, singular_values, axes = np.linalg.svd(vectors, full_matrices=False)
    return axes[singular_values > 1e-5 * singular_values.max(initial=0)][:rank]


def project_out(vectors: Floats, basis: Floats) -> Floats:
    """The component of `vectors` that is orthogonal to the orthonormal `basis`."""
    return vectors - vectors @ basis.T @ basis


def estimate_shortcut_component(gap: Floats, class_axes: Floats, cue_axes: Floats, class_weight: float) -> Floats:
    """The part of `gap` (a class's mean minus the others' mean) that is due to its cue.

    An edit changes only part of a cue: deleting "book" leaves the rest of the topic. So `gap` is regressed on
    `class_axes` and `cue_axes`, and the residual is split in proportion to the two fitted parts. A class name
    approximates its class worse than an edit does its cue, so the class part is scaled by `class_weight`.
    """
    axes = normalize_rows(np.vstack([class_axes, cue_axes]))
    coefficients = np.linalg.solve(axes @ axes.T + _RIDGE * np.eye(len(axes)), axes @ gap)
    count = len(class_axes)
    class_part, cue_part = coefficients[:count] @ axes[:count], coefficients[count:] @ axes[count:]
    share = cue_part @ cue_part / max(cue_part @ cue_part + class_weight**2 * (class_part @ class_part), 1e-12)
    return (cue_part + share * (gap - class_part - cue_part)).astype(np.float32)


def cancel_shifts(weight: Floats, shifts: Floats, directions: Floats) -> Floats:
    """Adjust `weight` along `directions` so that none of `shifts` favors a class."""
    shifts, directions = normalize_rows(shifts), normalize_rows(directions)
    overlap = directions @ shifts.T
    responses = (weight - weight.mean(axis=0)) @ shifts.T
    # The shifts of two classes are opposite, so the system may be rank-deficient.
    coefficients = np.linalg.solve(overlap @ overlap.T + _RIDGE**2 * np.eye(len(overlap)), overlap @ responses.T)
    return (weight - coefficients.T @ directions).astype(np.float32)
