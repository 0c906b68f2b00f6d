"""The default probe: cross-entropy plus an L2 penalty toward the anchors, minimized by L-BFGS."""

from collections.abc import Callable

import numpy as np

from bee_audit.arrays import Floats, Ints
from bee_audit.linear_head import LinearHead
from bee_audit.models.probe.loss import create_block_losses
from bee_audit.models.probe.weights import compute_balancing_weights

ANCHOR_L2_STRENGTH = 0.05
_SAMPLE_ROWS = 8192
_MAX_STEPS = 200
# Multiply-adds that one stage may spend, about a minute on two cores. Only very large problems reach it.
_STAGE_BUDGET = 4e12

Penalty = Callable[[Floats], tuple[float, Floats]]


def build_zero_shot_head(anchors: Floats, embeddings: Floats) -> LinearHead:
    """The zero-shot classifier, at the temperature that gives its logits a spread of 1 over the data.

    Cosines spread ten times wider in some encoders than in others; this makes one setting fit all.
    """
    weight = anchors - anchors.mean(axis=0)
    spread = (embeddings[_subsample_rows(np.arange(len(embeddings)), _SAMPLE_ROWS)] @ weight.T).std(axis=0).mean()
    return LinearHead((weight / max(spread, 1e-6)).astype(np.float32), np.zeros(len(anchors), dtype=np.float32))


def fit_convex_probe(
    embeddings: Floats,
    labels: Ints,
    start: LinearHead,
    rows: Ints | None = None,
    *,
    weights: Floats | None = None,
    l2_strength: float = ANCHOR_L2_STRENGTH,
    penalty: Penalty | None = None,
) -> LinearHead:
    """Minimise `Σ weight·CE + l2_strength/2·‖W − start‖² + n·penalty(W)` over `rows`, with a free bias.

    `weights`, one for each of `rows`, balance the classes by default. `penalty` returns its value and gradient.
    """
    rows = np.arange(len(labels)) if rows is None else rows
    weights = compute_balancing_weights(labels[rows]) if weights is None else weights
    head = start
    # A problem too large to iterate on is first solved on part of its rows, then refined on all.
    max_rows = max(_SAMPLE_ROWS, int(_STAGE_BUDGET / (2 * start.weight.size * 25)))
    for part in [_subsample_rows(np.arange(len(rows)), max_rows)] * (len(rows) > max_rows) + [np.arange(len(rows))]:
        steps = int(np.clip(_STAGE_BUDGET / (2 * start.weight.size * len(part)), 3, _MAX_STEPS))
        head = _minimize_loss(embeddings, labels, rows[part], weights[part], start, head, l2_strength, penalty, steps)
    return head


def _subsample_rows(rows: Ints, max_rows: int) -> Ints:
    return rows if len(rows) <= max_rows else np.sort(np.random.default_rng(0).choice(rows, max_rows, replace=False))


def _minimize_loss(
    embeddings: Floats,
    labels: Ints,
    rows: Ints,
    weights: Floats,
    anchor: LinearHead,
    initial: LinearHead,
    l2_strength: float,
    penalty: Penalty | None,
    steps: int,
) -> LinearHead:
    from scipy.optimize import minimize

    classes, count = len(anchor.bias), len(rows)
    sample = np.asarray(embeddings[_subsample_rows(rows, _SAMPLE_ROWS)], dtype=np.float32)
    center = sample.mean(axis=0)
    # Preconditioning with an approximate Hessian keeps the optimum and needs several times fewer steps.
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample, rowvar=False, bias=True)))
    curvature = 0.1 / classes
    whiten = (axes / np.sqrt(curvature * np.maximum(variances, 0) + l2_strength / count)).T.astype(np.float32)
    bias_step = curvature**-0.5
    losses = create_block_losses(embeddings, labels, rows, weights, classes)

    def unpack_head(flat: Floats) -> LinearHead:
        step = flat.reshape(classes, -1).astype(np.float32)
        delta = step[:, :-1] @ whiten
        return LinearHead(initial.weight + delta, initial.bias + bias_step * step[:, -1] - delta @ center)

    def compute_loss(flat: Floats) -> tuple[float, Floats]:
        head = unpack_head(flat)
        drift = head.weight - anchor.weight
        loss, gradient = l2_strength / 2 * float(np.vdot(drift, drift)), l2_strength * drift
        bias_gradient = np.zeros(classes, np.float32)
        for block_loss, block_gradient, block_bias_gradient in losses(head):
            loss += block_loss
            gradient += block_gradient
            bias_gradient += block_bias_gradient
        if penalty:
            value, penalty_gradient = penalty(head.weight)
            loss, gradient = loss + count * value, gradient + count * penalty_gradient
        gradient = (gradient - np.outer(bias_gradient, center)) @ whiten.T
        return loss / count, np.column_stack([gradient, bias_step * bias_gradient]).ravel().astype(np.float64) / count

    options = {"maxiter": steps, "maxfun": steps + 2, "ftol": 1e-5, "gtol": 1e-5}
    origin = np.zeros(classes * (len(center) + 1))
    return unpack_head(minimize(compute_loss, origin, jac=True, method="L-BFGS-B", options=options).x)
