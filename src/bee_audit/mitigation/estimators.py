"""A head and its encoder as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from bee_audit.arrays import Floats
from bee_audit.data import Modality, ReadOptions, read_samples
from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead
from bee_audit.models.encoders import Encoder


class RepairedClassifier(ClassifierMixin, BaseEstimator):
    """Accepts the inputs of `scan`: texts, image paths, PIL images or a table.

    Like scikit-learn's `FrozenEstimator`, it ignores `fit`, because refitting would restore the shortcuts.
    """

    def __init__(
        self, head: LinearHead, encoder: Encoder, classes: Sequence[str], modality: Modality, options: ReadOptions
    ) -> None:
        self.head, self.encoder, self.classes, self.modality, self.options = head, encoder, classes, modality, options

    @property
    def classes_(self) -> NDArray[np.str_]:
        """Sorted, as scikit-learn's metrics assume."""
        return np.sort(self.classes)

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self.head.predict_probabilities(self._embed_samples(X))[:, np.argsort(self.classes)]

    def predict(self, X: Any) -> NDArray[np.str_]:
        return np.array(self.classes)[self.head.predict(self._embed_samples(X))]

    def _embed_samples(self, X: Any) -> Floats:
        samples = read_samples(X, self.options)
        usable = [s for s in samples if s is not None and isinstance(s, str) == (self.modality == "text")]
        if len(usable) < len(samples):
            raise InputError(f"{len(samples) - len(usable):,} of {len(samples):,} rows hold no usable {self.modality}.")
        return self.encoder.embed(usable)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self
