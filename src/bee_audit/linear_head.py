"""A linear classifier on embeddings."""

from dataclasses import dataclass

import numpy as np

from bee_audit.arrays import Floats, Ints, iterate_slices


@dataclass(frozen=True)
class LinearHead:
    """`logit_k = weight_k · z + bias_k`, with any temperature already multiplied in."""

    weight: Floats
    bias: Floats

    def compute_logits(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weight.T + self.bias

    def predict_probabilities(self, embeddings: Floats) -> Floats:
        logits = self.compute_logits(embeddings)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, embeddings: Floats) -> Ints:
        predicted = np.empty(len(embeddings), dtype=np.int64)
        for rows in iterate_slices(len(embeddings)):
            predicted[rows] = self.compute_logits(embeddings[rows]).argmax(axis=1)
        return predicted
