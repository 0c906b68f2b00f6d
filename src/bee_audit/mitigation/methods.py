"""Methods that train a head to rely less on a cue. Each takes the inputs, a strength and a seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bee_audit.arrays import Floats, Ints
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.erasure import cancel_shifts, project_out
from bee_audit.mitigation.inputs import MitigationInputs
from bee_audit.mitigation.penalties import PAPER_STRENGTH, create_invariance_penalty
from bee_audit.models.probe import fit_convex_probe
from bee_audit.models.probe.convex import ANCHOR_L2_STRENGTH

_SUBSET_COUNT = 8
_DRO_ROUNDS = 6


@dataclass(frozen=True)
class MitigationMethod:
    """`summary` completes the sentence "It ...". `strengths` are the anchor L2 strengths to try.

    `requirement` describes `is_applicable`. A method that is not `is_automatic` runs only if requested by name.
    """

    summary: str
    fit: Callable[[MitigationInputs, float, int], LinearHead]
    strengths: tuple[float, ...] = ()
    is_applicable: Callable[[MitigationInputs], bool] = lambda inputs: True
    requirement: str = ""
    is_automatic: bool = True


def fit_erased_head(
    embeddings: Floats, labels: Ints, start: LinearHead, basis: Floats, strength: float, weights: Floats | None = None
) -> LinearHead:
    """A head that is invariant to the subspace `basis`."""
    projected = LinearHead(project_out(start.weight, basis), start.bias)
    head = fit_convex_probe(project_out(embeddings, basis), labels, projected, weights=weights, l2_strength=strength)
    return LinearHead(project_out(head.weight, basis), head.bias)


def fit_regularised_head(
    embeddings: Floats,
    labels: Ints,
    start: LinearHead,
    rows: Ints,
    concepts: Floats,
    strength: float = ANCHOR_L2_STRENGTH,
) -> LinearHead:
    """The convex probe with the paper's regulariser."""
    penalty = create_invariance_penalty(concepts, PAPER_STRENGTH)
    return fit_convex_probe(embeddings, labels, start, rows, l2_strength=strength, penalty=penalty)


def _fit_probe(inputs: MitigationInputs, rows: Ints, strength: float, weights: Floats | None = None) -> LinearHead:
    scan = inputs.scan
    return fit_convex_probe(scan.embeddings, scan.labels, scan.zero_shot, rows, weights=weights, l2_strength=strength)


def _fit_regulariser(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    scan, concepts = inputs.scan, np.vstack([each.concepts for each in inputs.shortcuts])
    return fit_regularised_head(scan.embeddings, scan.labels, scan.zero_shot, inputs.training_rows, concepts, strength)


def _fit_group_dro(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    """Each round upweights the groups with the highest loss."""
    rows = inputs.training_rows
    vectors, labels = inputs.scan.embeddings[rows], inputs.scan.labels[rows]
    codes = np.unique(inputs.groups.group_ids[rows], return_inverse=True)[1]
    weights = inputs.groups.compute_weights(rows)
    for _ in range(_DRO_ROUNDS):
        head = _fit_probe(inputs, rows, strength, weights)
        losses = -np.log(head.predict_probabilities(vectors)[np.arange(len(rows)), labels] + 1e-9)
        weights = weights * np.exp(np.bincount(codes, losses) / np.bincount(codes))[codes].astype(np.float32)
        weights /= weights.mean()
    return head


def _fit_balanced_subsets(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    """Subsample instead of reweighting, because a head can memorize a few heavily weighted rows."""
    rng = np.random.default_rng(seed)
    subsets = (inputs.groups.sample_balanced_rows(inputs.training_rows, rng) for _ in range(_SUBSET_COUNT))
    heads = [_fit_probe(inputs, rows, strength) for rows in subsets]
    return LinearHead(np.mean([head.weight for head in heads], axis=0), np.mean([head.bias for head in heads], axis=0))


def _fit_edit_pairs(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    """Classes without edits contribute their original rows."""
    scan, pairs = inputs.scan, inputs.pairs
    rows = inputs.training_rows[~np.isin(scan.labels[inputs.training_rows], pairs.labels)]
    vectors = np.vstack([pairs.with_cue[pairs.added], pairs.without_cue, scan.embeddings[rows]])
    labels = np.concatenate([pairs.labels[pairs.added], pairs.labels, scan.labels[rows]])
    return fit_convex_probe(vectors, labels, scan.zero_shot, l2_strength=strength)


def _fit_erased(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    scan, rows = inputs.scan, inputs.training_rows
    weights = inputs.groups.compute_weights(rows)
    return fit_erased_head(scan.embeddings[rows], scan.labels[rows], scan.zero_shot, inputs.basis, strength, weights)


def _fit_erased_and_cancelled(inputs: MitigationInputs, strength: float, seed: int) -> LinearHead:
    head, rows = _fit_erased(inputs, strength, seed), inputs.training_rows
    weight = cancel_shifts(head.weight, inputs.shifts, inputs.correction_directions)
    mean = np.average(inputs.scan.embeddings[rows], axis=0, weights=inputs.groups.compute_weights(rows))
    return LinearHead(weight, head.bias + (head.weight - weight) @ mean)


def _has_counterexamples(inputs: MitigationInputs) -> bool:
    return inputs.groups.is_usable


def _has_concepts(inputs: MitigationInputs) -> bool:
    return any(len(each.concepts) for each in inputs.shortcuts)


# Methods and strengths are in order of preference, which breaks ties within one standard error.
METHODS: Mapping[str, MitigationMethod] = {
    "erase-and-cancel": MitigationMethod(
        "erases the directions in which edits move a sample, trains again, and cancels what they miss of the cue",
        _fit_erased_and_cancelled,
        (0.3, 5, ANCHOR_L2_STRENGTH),
    ),
    "balance": MitigationMethod(
        "trains on subsets with as many counterexamples as other rows",
        _fit_balanced_subsets,
        (0.1, 1),
        _has_counterexamples,
        "counterexamples",
    ),
    "erase": MitigationMethod(
        "erases the directions in which edits move a sample, and trains again", _fit_erased, (1, 10)
    ),
    "pairs": MitigationMethod(
        "trains on edited samples, in which every class has and lacks the cue",
        _fit_edit_pairs,
        (3, 0.3),
        lambda inputs: len(inputs.pairs.labels) > 0,
        "a finding that can be edited",
    ),
    "group-dro": MitigationMethod(
        "trains for the inferred group that does worst", _fit_group_dro, (3,), _has_counterexamples, "counterexamples"
    ),
    "regulariser": MitigationMethod(
        "penalises any concept of the findings for favouring a class",
        _fit_regulariser,
        (10, ANCHOR_L2_STRENGTH),
        _has_concepts,
        "a finding that is a concept",
    ),
    "prompts": MitigationMethod(
        "scores each class by its best prompt, of one for each concept",
        lambda inputs, strength, seed: inputs.scan.build_prompt_head(),
        is_applicable=_has_concepts,
        requirement="a finding that is a concept",
        is_automatic=False,
    ),
    "zero-shot": MitigationMethod(
        "goes by the class names alone", lambda inputs, strength, seed: inputs.scan.zero_shot
    ),
    "probe": MitigationMethod(
        "keeps the probe as it is",
        lambda inputs, strength, seed: _fit_probe(inputs, inputs.training_rows, ANCHOR_L2_STRENGTH),
    ),
}
