"""The cross-entropy of a head on training rows, block by block, on the CPU or on a GPU."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bee_audit.arrays import Floats, Ints, iterate_slices
from bee_audit.linear_head import LinearHead
from bee_audit.models.runtime.hardware import is_out_of_memory, select_device
from bee_audit.models.runtime.pretrained import to_numpy

# Multiply-adds per pass. Below this, the transfer to the GPU takes longer than the CPU's computation.
_MIN_GPU_OPERATIONS = 1e9
_CPU_BLOCK, _GPU_BLOCK = 2048, 32768

BlockLosses = Callable[[LinearHead], Iterator[tuple[float, Floats, Floats]]]
"""For each block of rows, the loss and its gradients with respect to the weight and the bias."""


def create_block_losses(embeddings: Floats, labels: Ints, rows: Ints, weights: Floats, classes: int) -> BlockLosses:
    """Use the GPU for a large problem, if it has enough memory."""
    if len(rows) * embeddings.shape[1] * classes >= _MIN_GPU_OPERATIONS and select_device() != "cpu":
        try:
            device_losses = create_device_losses(embeddings, labels, rows, weights, select_device())
            # Run one block, which needs working memory too.
            next(device_losses(LinearHead(np.zeros((classes, embeddings.shape[1])), np.zeros(classes))))
            return device_losses
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise

    def iterate_losses(head: LinearHead) -> Iterator[tuple[float, Floats, Floats]]:
        for block in iterate_slices(len(rows), _CPU_BLOCK):
            batch = np.asarray(embeddings[rows[block]], dtype=np.float32)
            yield _sum_losses(weights[block], *_compute_gradients(head, batch, labels[rows[block]], weights[block], np))

    return iterate_losses


def create_device_losses(embeddings: Floats, labels: Ints, rows: Ints, weights: Floats, device: str) -> BlockLosses:
    """The rows stay on the device in half precision. Sums are in float32, since L-BFGS needs a smooth loss."""
    import torch

    def to_device(array: Any, dtype: Any = torch.float32) -> Any:
        return torch.tensor(np.asarray(array), dtype=dtype).to(device)

    parts = [(block, to_device(embeddings[rows[block]], torch.half)) for block in iterate_slices(len(rows), _GPU_BLOCK)]
    device_labels, device_weights = to_device(labels[rows], torch.long), to_device(weights)

    def iterate_losses(head: LinearHead) -> Iterator[tuple[float, Floats, Floats]]:
        device_head = LinearHead(to_device(head.weight), to_device(head.bias))
        for block, batch in parts:
            results = _compute_gradients(device_head, batch.float(), device_labels[block], device_weights[block], torch)
            yield _sum_losses(weights[block], *map(to_numpy, results))

    return iterate_losses


def compute_cross_entropy(logits: Any, labels: Any, weights: Any, library: Any = np) -> tuple[Any, Any]:
    """Each row's loss, and the gradient of their weighted sum with respect to the logits, which it overwrites.

    `library` is NumPy or torch, whichever the arrays belong to.
    """
    targets = library.arange(len(labels), device=labels.device), labels
    logits -= library.amax(logits, axis=1, keepdims=True)
    target_logits = logits[targets]
    # The floor keeps denormal numbers, which are very slow, out of the products that follow.
    odds = library.exp(library.clip(logits, -40, None, out=logits), out=logits)
    totals = odds.sum(axis=1)
    odds *= (weights / totals)[:, None]
    odds[targets] -= weights
    return library.log(totals) - target_logits, odds


def _compute_gradients(head: LinearHead, batch: Any, labels: Any, weights: Any, library: Any) -> tuple[Any, Any, Any]:
    losses, errors = compute_cross_entropy(head.compute_logits(batch), labels, weights, library)
    return losses, errors.T @ batch, errors.sum(axis=0)


def _sum_losses(
    weights: Floats, losses: Floats, gradient: Floats, bias_gradient: Floats
) -> tuple[float, Floats, Floats]:
    """In double precision, which Apple's GPUs lack."""
    return float(np.dot(weights.astype(np.float64), losses)), gradient, bias_gradient
