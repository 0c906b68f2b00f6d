"""The choice of a method, in a simulated space where the true groups are known."""

from dataclasses import replace

import numpy as np
import pytest

from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.evaluation import HeadEvaluator
from bee_audit.mitigation.groups import compute_worst_group_accuracy
from bee_audit.mitigation.inputs import EditPairs, ScanArrays, Shortcut, build_mitigation_inputs, subsample_rows
from bee_audit.mitigation.selection import FittedCandidate, evaluate_methods, select_best_candidate
from bee_audit.models.probe import build_zero_shot_head, fit_convex_probe
from bee_audit.results import Candidate

WIDTH = 24
AXES = np.eye(WIDTH, dtype=np.float32)
# Edits move the first part of the cue only, as deleting "book" leaves a review bookish.
EDITED, LINGERING = 0.8 * AXES[-1], 0.5 * AXES[-2]


def draw_samples(rng, labels, cued, classes):
    noise = rng.normal(scale=0.08, size=(len(labels), WIDTH))
    return (0.25 * AXES[:classes][labels] + np.outer(cued, EDITED + LINGERING) + noise).astype(np.float32)


def simulate_evaluator(agreeing, classes=2, named=True):
    rng = np.random.default_rng(0)
    labels = np.arange(600 * classes) % classes
    cued = (labels == 1) == (rng.random(len(labels)) < agreeing)
    vectors, held_out = draw_samples(rng, labels, cued, classes), rng.random(len(labels)) < 0.2
    means = np.array([vectors[labels == label].mean(axis=0) for label in range(classes)])
    zero_shot = build_zero_shot_head(AXES[:classes] + 0.5 * AXES[8 : 8 + classes] if named else means, vectors)
    probe = fit_convex_probe(vectors, labels, zero_shot, np.flatnonzero(~held_out))

    def pairs(part):
        rows = np.flatnonzero(part & (cued == (labels == 1)))[:100]
        added = ~cued[rows]
        with_cue = vectors[rows] + np.outer(added, EDITED)
        return EditPairs(np.zeros(len(rows), int), labels[rows], added, with_cue, with_cue - EDITED)

    scanned = ScanArrays(vectors, labels, held_out, zero_shot, probe, np.zeros(WIDTH), named, lambda: zero_shot)
    shortcut = Shortcut(1, 1.0, np.flatnonzero(cued), AXES[-1:])
    return HeadEvaluator(build_mitigation_inputs(scanned, [shortcut], pairs(~held_out)), pairs(held_out), 0)


def true_worst(head, classes=2):
    rng = np.random.default_rng(1)
    labels, cued = rng.integers(classes, size=8000), rng.integers(2, size=8000)
    return compute_worst_group_accuracy(
        head.predict(draw_samples(rng, labels, cued, classes)) == labels, 2 * labels + cued
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_without_counterexamples_a_head_that_only_passes_the_edits_is_not_chosen(classes):
    evaluator = simulate_evaluator(1.0, classes)
    candidates = evaluate_methods(evaluator)
    erasing = next(each for each in candidates if each.result.method == "erase")
    assert not evaluator.has_counterexamples.any()
    assert (erasing.head.predict(evaluator.edits.with_cue) == evaluator.edits.labels).mean() > 0.9
    assert true_worst(erasing.head, classes) < 0.65
    assert true_worst(select_best_candidate(candidates).head, classes) > true_worst(erasing.head, classes) + 0.1


def test_with_counterexamples_the_estimate_is_near_the_truth():
    evaluator = simulate_evaluator(0.9)
    candidates = evaluate_methods(evaluator)
    assert evaluator.has_counterexamples.all()
    assert {"balance", "group-dro"} < {each.result.method for each in candidates}
    for each in candidates:
        assert each.result.score == pytest.approx(true_worst(each.head), abs=0.15)
    assert true_worst(select_best_candidate(candidates).head) > max(0.93, true_worst(evaluator.inputs.scan.probe))


def test_class_means_as_anchors_do_not_bring_the_cue_back():
    evaluator = simulate_evaluator(0.9, named=False)
    assert true_worst(evaluator.inputs.scan.zero_shot) < 0.2
    assert true_worst(select_best_candidate(evaluate_methods(evaluator)).head) > 0.85


def test_constant_head_scores_zero():
    constant = LinearHead(np.zeros((2, WIDTH)), np.array([0.0, 1.0]))
    assert not simulate_evaluator(1.0).evaluate_worst_group(constant, lambda inputs: constant).any()


def test_a_finding_with_no_edit_and_no_words_leaves_a_usable_head():
    inputs = simulate_evaluator(1.0).inputs
    none = EditPairs(*(column[:0] for column in vars(inputs.pairs).values()))
    bare = build_mitigation_inputs(inputs.scan, [replace(inputs.shortcuts[0], concepts=AXES[:0])], none)
    assert select_best_candidate(evaluate_methods(HeadEvaluator(bare, none, 0))).result.accuracy > 0.9


def test_preferred_candidate_wins_only_within_standard_error():
    def make_candidate(name, score):
        return FittedCandidate(None, Candidate(method=name, strength=None, score=score), 0.03)

    assert (
        select_best_candidate([make_candidate("preferred", 0.78), make_candidate("probe", 0.8)]).result.method
        == "preferred"
    )
    assert (
        select_best_candidate([make_candidate("preferred", 0.76), make_candidate("probe", 0.8)]).result.method
        == "probe"
    )
    assert (
        select_best_candidate([make_candidate("preferred", 1), make_candidate("zero-shot", 1)]).result.method
        == "zero-shot"
    )


def test_inapplicable_method_is_refused():
    with pytest.raises(InputError, match="needs counterexamples"):
        evaluate_methods(simulate_evaluator(1.0), "balance")


def test_subsampling_keeps_all_rows_of_small_groups():
    groups = np.repeat([0, 1], [100_000, 50])
    kept = subsample_rows(np.arange(len(groups)), groups)
    assert len(kept) < 21_000
    assert groups[kept].sum() == 50


def test_overcorrecting_candidate_loses_a_tie():
    def make_candidate_result(name, score, overshoots):
        return FittedCandidate(None, Candidate(method=name, strength=None, score=score), 0.03, overshoots)

    assert (
        select_best_candidate(
            [make_candidate_result("first", 0.85, True), make_candidate_result("second", 0.83, False)]
        ).result.method
        == "second"
    )
    assert (
        select_best_candidate(
            [make_candidate_result("first", 0.85, True), make_candidate_result("second", 0.70, False)]
        ).result.method
        == "first"
    )
