"""The inputs of the mitigation methods and of their evaluation, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask, normalize_rows
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.erasure import compute_principal_directions, estimate_shortcut_component, project_out
from bee_audit.mitigation.groups import Groups, infer_groups

_MAX_ROWS = 20_000
_RANK_PER_FINDING = 4
# A class with this share of the other rows contributes its own cue to their mean.
_MIN_RIVAL_SHARE = 0.25
_CLASS_WEIGHTS = (3, 2)  # for `shifts` and `full_shifts`


@dataclass(frozen=True)
class EditPairs:
    """Embeddings of the same samples with and without a cue. `added` is false for removals."""

    finding: Ints
    labels: Ints
    added: Mask
    with_cue: Floats
    without_cue: Floats


@dataclass(frozen=True)
class Shortcut:
    """A finding as arrays. `concepts` are embeddings, and empty if the cue is not a concept."""

    label: int
    score: float
    matching_rows: Ints
    concepts: Floats


@dataclass(frozen=True)
class ScanArrays:
    """`has_named_anchors` is false if the anchors are class means, which contain the cues too."""

    embeddings: Floats
    labels: Ints
    held_out: Mask
    zero_shot: LinearHead
    probe: LinearHead
    mean_concept: Floats
    has_named_anchors: bool
    build_prompt_head: Callable[[], LinearHead]


@dataclass(frozen=True)
class MitigationInputs:
    """`basis` spans the edit differences. The last three fields have a row per `groups.affected_classes`.

    A shift is the estimated effect of a class's cue on an embedding, and a correction direction is the part that edits
    show. `full_shifts` attribute more of the residual to the cue, so that cancelling `shifts` does not pass evaluation.
    """

    scan: ScanArrays
    shortcuts: Sequence[Shortcut]
    training_rows: Ints
    pairs: EditPairs
    groups: Groups
    basis: Floats
    shifts: Floats
    full_shifts: Floats
    correction_directions: Floats


def build_mitigation_inputs(scan: ScanArrays, shortcuts: Sequence[Shortcut], pairs: EditPairs) -> MitigationInputs:
    """`pairs` are edits of training rows, and index `shortcuts`."""
    labels, class_count = scan.labels, len(scan.probe.bias)
    training = np.flatnonzero(~scan.held_out)
    sample = subsample_rows(training, labels[training])
    vectors, sizes = np.asarray(scan.embeddings[sample]), np.bincount(labels[sample], minlength=class_count)
    means = _compute_class_means(vectors, labels[sample], class_count)
    residuals = vectors - means[labels[sample]]
    covariance = residuals.T @ residuals

    estimated = normalize_rows([_estimate_direction(each, scan.mean_concept, residuals, sample) for each in shortcuts])
    differences = pairs.with_cue - pairs.without_cue
    edited = normalize_rows([differences[pairs.finding == index].sum(axis=0) for index in range(len(shortcuts))])
    finding_classes = np.array([each.label for each in shortcuts])
    affected = np.unique(finding_classes)
    # A class's own cues have weight 1. Another class's have minus that class's share of the other rows.
    shares = sizes[finding_classes] / np.maximum(len(sample) - sizes[affected], 1)[:, None]
    weights = np.where(finding_classes == affected[:, None], 1, -shares) * [max(each.score, 1e-3) for each in shortcuts]

    shifts = []
    relevance = (finding_classes == affected[:, None]) | (shares >= _MIN_RIVAL_SHARE)
    for label, is_relevant in zip(affected, relevance, strict=True):
        # Multiplying by the covariance converts a detection direction into the displacement of real samples.
        cue_axes = np.vstack([edited[is_relevant], estimated[is_relevant], estimated[is_relevant] @ covariance])
        others = np.average(means, axis=0, weights=np.where(np.arange(class_count) == label, 0, sizes))
        gap, class_axes = means[label] - others, _compute_class_axes(scan, label, covariance, cue_axes)
        shifts.append([estimate_shortcut_component(gap, class_axes, cue_axes, weight) for weight in _CLASS_WEIGHTS])

    matches = [np.concatenate([each.matching_rows for each in shortcuts if each.label == label]) for label in affected]
    groups = infer_groups(scan.embeddings, labels, affected, matches, weights @ (estimated + edited))
    unedited = np.linalg.norm(edited, axis=1) == 0
    rank = min(_RANK_PER_FINDING * len(shortcuts), len(covariance) // 4)
    return MitigationInputs(
        scan=scan,
        shortcuts=shortcuts,
        training_rows=subsample_rows(training, groups.group_ids[training]),
        pairs=pairs,
        groups=groups,
        basis=compute_principal_directions(np.vstack([differences, estimated[unedited]]), max(rank, 1)),
        shifts=np.array(shifts)[:, 0],
        full_shifts=np.array(shifts)[:, 1],
        correction_directions=weights @ np.where(unedited[:, None], estimated, edited),
    )


def subsample_rows(rows: Ints, groups: Ints) -> Ints:
    """Sample about `_MAX_ROWS` of `rows`, keeping all rows of small groups."""
    if len(rows) <= _MAX_ROWS:
        return rows
    sizes = np.bincount(groups)
    quota = _MAX_ROWS / np.count_nonzero(sizes)
    return rows[np.random.default_rng(0).random(len(rows)) * sizes[groups] < quota]


def _compute_class_means(vectors: Floats, labels: Ints, class_count: int) -> Floats:
    sums = np.zeros((class_count, vectors.shape[1]), dtype=np.float32)
    np.add.at(sums, labels, vectors)
    return (sums / np.maximum(np.bincount(labels, minlength=class_count), 1)[:, None]).astype(np.float32)


def _compute_class_axes(scan: ScanArrays, label: int, covariance: Floats, cue_axes: Floats) -> Floats:
    """Directions of the class itself. The cue is projected out of an anchor that is a class mean."""
    anchor = scan.zero_shot.weight[label] - scan.zero_shot.weight.mean(axis=0)
    if scan.has_named_anchors:
        return np.vstack([anchor, anchor @ covariance])
    return project_out(anchor[None], compute_principal_directions(cue_axes, len(cue_axes)))


def _estimate_direction(shortcut: Shortcut, center: Floats, residuals: Floats, rows: Ints) -> Floats:
    """The centered concept mean or, for other cues, the sum of the matching rows' class residuals."""
    if len(shortcut.concepts):
        return shortcut.concepts.mean(axis=0) - center
    matches = np.isin(rows, shortcut.matching_rows)
    difference = residuals[matches].sum(axis=0)
    # If the cue coincides with its class, the sum is only rounding error.
    return difference * (np.linalg.norm(difference) > 1e-4 * matches.sum())
