import tracemalloc

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from bee_audit.arrays import normalize_rows
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.erasure import (
    cancel_shifts,
    compute_principal_directions,
    estimate_shortcut_component,
    project_out,
)
from bee_audit.mitigation.groups import Groups, compute_worst_group_accuracy, infer_groups
from bee_audit.mitigation.loss import Regulariser
from bee_audit.mitigation.methods import fit_erased_head
from bee_audit.mitigation.penalties import create_invariance_penalty
from bee_audit.mitigation.prompts import PromptHead

AXES = np.eye(6, dtype=np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_a_classifier_can_use_the_planted_cue_before_erasure_and_cannot_after(seed):
    rng = np.random.default_rng(seed)
    ways = normalize_rows(rng.normal(size=(2, 32)) + 1)

    def cue(count):
        return rng.uniform(2, 5, size=(count, 2)) @ ways

    cued = rng.integers(2, size=4000)
    samples = (rng.normal(size=(4000, 32)) + cued[:, None] * cue(4000)).astype(np.float32)
    basis = compute_principal_directions(cue(20), 4).astype(np.float32)

    def accuracy(features):
        return LogisticRegression().fit(features[:2000], cued[:2000]).score(features[2000:], cued[2000:])

    assert len(basis) == 2
    assert accuracy(samples) > 0.95
    assert accuracy(project_out(samples, basis)) < 0.54
    head = fit_erased_head(samples, cued, LinearHead(ways, np.zeros(2, np.float32)), basis, strength=0.1)
    np.testing.assert_allclose(
        head.compute_logits(samples[:50] + cue(50)), head.compute_logits(samples[:50]), atol=1e-4
    )


def test_residual_is_split_in_proportion_to_fitted_parts():
    gap = AXES[0] + 4 * AXES[1] + 10 * AXES[2]
    # The class explains 1, counted 3 times over, and the cue 4: the cue's share is 16 / (16 + 9).
    np.testing.assert_allclose(
        estimate_shortcut_component(gap, AXES[:1], AXES[1:2], 3), 4 * AXES[1] + 6.4 * AXES[2], atol=0.05
    )
    assert not estimate_shortcut_component(gap, AXES[:1], AXES[3:4], 3).any()


@pytest.mark.parametrize("seed", range(5))
def test_cancelled_shifts_favour_no_class(seed):
    rng = np.random.default_rng(seed)
    weight, shifts = rng.normal(size=(4, 24)), rng.normal(size=(2, 24))
    levers = shifts + 0.5 * rng.normal(size=(2, 24))
    shifts, levers = np.vstack([shifts, -shifts[:1]]), np.vstack([levers, -levers[:1]])
    after = cancel_shifts(weight, shifts, levers)
    assert np.ptp(after @ shifts.T, axis=0).max() < 0.01 * np.ptp(weight @ shifts.T, axis=0).max()
    np.testing.assert_allclose(project_out(after - weight, compute_principal_directions(levers, 2)), 0, atol=1e-4)


def test_the_regulariser_is_the_papers_formula():
    assert Regulariser(["sea"], AXES[:1])(torch.tensor([[3.0, 1.0], [2.0, 2.0]])).item() == pytest.approx(0.1 * 2 / 4)


def test_the_penalty_and_the_torch_loss_agree():
    rng = np.random.default_rng(0)
    weight, concepts = rng.normal(size=(3, 6)).astype(np.float32), normalize_rows(rng.normal(size=(5, 6)))
    loss, layer = Regulariser(list("abcde"), concepts), torch.tensor(weight, requires_grad=True)
    value = loss(loss.vectors @ layer.T)
    value.backward()
    expected, gradient = create_invariance_penalty(concepts, 0.1)(weight)
    assert value.item() == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(layer.grad, gradient, atol=1e-6)


def test_a_class_scores_its_best_prompt():
    head = PromptHead(AXES[:4].reshape(2, 2, 6), np.zeros(2))
    assert head.compute_logits(np.array([[0.9, -0.9, 0.5, 0.4, 0, 0]])).tolist() == [[0.9, 0.5]]


def test_counterexample_requires_detector_and_embedding_to_agree():
    labels = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0, 0])
    tagged = np.array([1, 1, 1, 0, 0, 0, 0, 0, 1, 1], dtype=bool)
    along = np.array([1, 1, 0, 0.9, 0.1, 0, 0, 1, 0.2, 0.9])
    groups = infer_groups(along[:, None], labels, np.array([1]), [np.flatnonzero(tagged)], np.ones((1, 1)))
    assert np.flatnonzero(groups.counterexample_mask).tolist() == [4, 9]


def test_only_sufficiently_large_groups_are_balanced():
    labels = np.repeat([0, 0, 1, 1], [80, 20, 48, 2])
    groups = Groups(labels, np.array([1]), [np.arange(80, 148)])
    rows = np.arange(150)
    np.testing.assert_allclose(np.bincount(groups.group_ids, groups.compute_weights(rows)), [37.5, 37.5, 75], rtol=1e-5)
    assert np.bincount(groups.group_ids[groups.sample_balanced_rows(rows, np.random.default_rng(0))]).tolist() == [
        20,
        20,
        50,
    ]


def test_group_inference_memory_is_bounded_for_many_classes(monkeypatch):
    monkeypatch.setattr("bee_audit.mitigation.groups._MAX_PROJECTIONS", 2**17)
    rows, classes = 40_000, 500
    labels, affected = np.arange(rows) % classes, np.arange(classes)
    directions = normalize_rows(np.random.default_rng(0).normal(size=(classes, 64)))
    # The first row of each class has the cue of the next.
    cues = np.where(np.arange(rows) < classes, (labels + 1) % classes, labels)
    embeddings, matching_rows = directions[cues], [np.flatnonzero(cues == label) for label in affected]
    tracemalloc.start()
    counter = infer_groups(embeddings, labels, affected, matching_rows, directions).counterexample_mask
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.flatnonzero(counter).tolist() == list(range(classes))
    assert peak < rows * classes / 4


def test_worst_group():
    assert (
        compute_worst_group_accuracy(np.array([1, 1, 1, 0, 0, 1, 1, 1], dtype=bool), np.array([7, 7, 3, 3, 3, 3, 9, 9]))
        == 0.5
    )
