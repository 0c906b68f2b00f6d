import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bee_audit.arrays import normalize_rows
from bee_audit.linear_head import LinearHead
from bee_audit.models.probe import (
    build_zero_shot_head,
    compute_balanced_accuracy,
    compute_balancing_weights,
    convex,
    fit_convex_probe,
    fit_paper_probe,
    loss,
)
from bee_audit.models.runtime.hardware import select_device


def generate_clusters(seed, classes=3, rows=300, width=12):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    centres = normalize_rows(rng.normal(size=(classes, width)))
    return normalize_rows(centres[labels] + 0.5 * rng.normal(size=(rows, width))), labels, centres


def make_zero_head(classes, width):
    return LinearHead(np.zeros((classes, width), np.float32), np.zeros(classes, np.float32))


@pytest.mark.parametrize("seed", range(3))
def test_with_anchors_at_zero_the_convex_probe_is_logistic_regression(seed):
    embeddings, labels, _ = generate_clusters(seed)
    expected = LogisticRegression(C=2, class_weight="balanced", tol=1e-8, max_iter=1000).fit(embeddings, labels)
    head = fit_convex_probe(embeddings, labels, make_zero_head(3, 12), l2_strength=0.5)
    np.testing.assert_allclose(head.predict_probabilities(embeddings), expected.predict_proba(embeddings), atol=0.01)


def test_strong_l2_penalty_keeps_probe_at_anchors():
    embeddings, labels, centres = generate_clusters(0)
    start = build_zero_shot_head(centres[::-1], embeddings)
    np.testing.assert_allclose(
        fit_convex_probe(embeddings, labels, start, l2_strength=1e6).weight, start.weight, atol=1e-3
    )


def test_drift_points_at_the_shortcut_that_the_anchors_lack():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    sign = 2.0 * labels - 1
    embeddings = normalize_rows(
        np.column_stack([0.1 * sign, 0.5 * sign, np.ones(400)]) + 0.1 * rng.normal(size=(400, 3))
    )
    start = build_zero_shot_head(np.array([[-1.0, 0, 0], [1.0, 0, 0]]), embeddings)
    drift = fit_convex_probe(embeddings, labels, start).weight - start.weight
    assert normalize_rows(drift)[1, 1] > 0.95


def test_excluded_rows_do_not_affect_the_probe():
    embeddings, labels, _ = generate_clusters(1)
    spoiled = np.concatenate([labels[:200], np.zeros(100, dtype=int)])
    heads = [fit_convex_probe(embeddings, each, make_zero_head(3, 12), np.arange(200)) for each in (labels, spoiled)]
    np.testing.assert_array_equal(heads[0].weight, heads[1].weight)


def test_a_problem_over_the_budget_still_ends_near_the_optimum(monkeypatch):
    embeddings, labels, _ = generate_clusters(2, rows=3000)
    exact = fit_convex_probe(embeddings, labels, make_zero_head(3, 12))
    monkeypatch.setattr(convex, "_SAMPLE_ROWS", 500)
    monkeypatch.setattr(convex, "_STAGE_BUDGET", 1e6)
    assert (
        fit_convex_probe(embeddings, labels, make_zero_head(3, 12)).predict(embeddings) == exact.predict(embeddings)
    ).mean() > 0.96


def test_scaled_anchors_predict_as_the_anchors_do():
    embeddings, _, centres = generate_clusters(3)
    head = build_zero_shot_head(centres, embeddings)
    np.testing.assert_array_equal(head.predict(embeddings), (embeddings @ centres.T).argmax(axis=1))
    assert head.compute_logits(embeddings).std(axis=0).mean() == pytest.approx(1, abs=1e-4)


def test_the_papers_probe_matches_torchs_adamw():
    import torch

    embeddings, labels, centres = generate_clusters(4)
    anchors, rows = normalize_rows(centres + 0.3), np.arange(300)
    weight = torch.nn.Parameter(torch.tensor(anchors))
    optimiser = torch.optim.AdamW([weight], lr=1e-4, weight_decay=1e-5)
    class_weights = torch.tensor(1 / np.bincount(labels), dtype=torch.float32)
    best, best_accuracy, stale = None, -1, 0
    while stale < 5:
        optimiser.zero_grad()
        logits = 100 * torch.tensor(embeddings) @ weight.T
        torch.nn.functional.cross_entropy(logits, torch.tensor(labels), class_weights).backward()
        optimiser.step()
        weight.data = torch.nn.functional.normalize(weight.data)
        accuracy = compute_balanced_accuracy((embeddings @ weight.data.numpy().T).argmax(axis=1), labels)
        best, best_accuracy, stale = (
            (weight.data.numpy().copy(), accuracy, 0) if accuracy > best_accuracy else (best, best_accuracy, stale + 1)
        )
    head = fit_paper_probe(embeddings, labels, anchors, rows, rows)
    assert np.abs(best - anchors).max() > 5e-5
    np.testing.assert_allclose(head.weight / 100, best, atol=2e-6)


def test_balancing():
    np.testing.assert_allclose(compute_balancing_weights(np.array([0, 0, 0, 2])), [2 / 3, 2 / 3, 2 / 3, 2])
    assert compute_balanced_accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1])) == pytest.approx(0.5)


@pytest.fixture
def gpu(monkeypatch):
    """Sends every problem down the GPU's path: to the real one if there is one, and else to torch on the CPU."""
    real, used = loss.create_device_losses, []

    def on_device(*arguments):
        used.append(True)
        return real(*arguments[:-1], select_device())

    monkeypatch.setattr(loss, "_MIN_GPU_OPERATIONS", 0)
    monkeypatch.setattr(loss, "_GPU_BLOCK", 128)
    monkeypatch.setattr(loss, "select_device", lambda: "cuda")
    monkeypatch.setattr(loss, "create_device_losses", on_device)
    return used


def test_the_probe_on_a_device_is_logistic_regression(gpu):
    embeddings, labels, _ = generate_clusters(5)
    expected = LogisticRegression(C=2, class_weight="balanced", tol=1e-8).fit(embeddings[50:], labels[50:])
    head = fit_convex_probe(embeddings, labels, make_zero_head(3, 12), np.arange(50, 300), l2_strength=0.5)
    assert gpu
    np.testing.assert_allclose(head.predict_probabilities(embeddings), expected.predict_proba(embeddings), atol=0.01)


def test_a_problem_that_the_device_cannot_hold_is_solved_on_the_cpu(request, monkeypatch):
    def full(*arguments):
        raise RuntimeError("MPS backend out of memory")

    embeddings, labels, _ = generate_clusters(6)
    expected = fit_convex_probe(embeddings, labels, make_zero_head(3, 12))
    request.getfixturevalue("gpu")
    monkeypatch.setattr(loss, "create_device_losses", full)
    np.testing.assert_array_equal(fit_convex_probe(embeddings, labels, make_zero_head(3, 12)).weight, expected.weight)
