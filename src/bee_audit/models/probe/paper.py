"""The probe as BEE's authors train it: no bias, unit rows, AdamW, early stopping."""

import numpy as np

from bee_audit.arrays import Floats, Ints, iterate_slices, normalize_rows
from bee_audit.linear_head import LinearHead
from bee_audit.models.probe.weights import compute_balanced_accuracy, compute_balancing_weights

TEMPERATURE = 100
LEARNING_RATE, WEIGHT_DECAY, BATCH_SIZE, EARLY_STOPPING_EPOCHS = 1e-4, 1e-5, 1024, 5


def fit_paper_probe(
    embeddings: Floats, labels: Ints, anchors: Floats, train: Ints, validation: Ints, seed: int = 0
) -> LinearHead:
    """The weights of the epoch with the best balanced accuracy on the validation rows."""
    import torch
    from torch.nn.functional import cross_entropy, normalize

    rng = np.random.default_rng(seed)
    balance = compute_balancing_weights(labels[train])
    parameter, bias = torch.tensor(normalize_rows(anchors), requires_grad=True), np.zeros(len(anchors), np.float32)
    optimizer = torch.optim.AdamW([parameter], lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    best, best_accuracy, stale_epochs = normalize_rows(anchors), -1.0, 0
    while stale_epochs < EARLY_STOPPING_EPOCHS:
        order = rng.permutation(len(train))
        for block in iterate_slices(len(train), BATCH_SIZE):
            rows, row_weights = train[order[block]], torch.tensor(balance[order[block]])
            optimizer.zero_grad()
            with torch.enable_grad():
                logits = TEMPERATURE * torch.tensor(embeddings[rows], dtype=torch.float32) @ parameter.T
                losses = cross_entropy(logits, torch.tensor(labels[rows], dtype=torch.long), reduction="none")
                (losses @ row_weights / row_weights.sum()).backward()
            optimizer.step()
            parameter.data = normalize(parameter.data)
        weight = parameter.detach().numpy().copy()
        predicted = LinearHead(weight, bias).predict(embeddings[validation])
        accuracy = compute_balanced_accuracy(predicted, labels[validation])
        if accuracy > best_accuracy:
            best, best_accuracy, stale_epochs = weight, accuracy, 0
        else:
            stale_epochs += 1
    return LinearHead(TEMPERATURE * best, bias)
