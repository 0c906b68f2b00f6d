"""The interface of a classifier under test."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bee_audit.arrays import Floats, Ints
from bee_audit.data import Sample
from bee_audit.linear_head import LinearHead
from bee_audit.models.encoders import Encoder


class Classifier(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str | None:
        """A content hash that changes with the weights and the label map. None if the content is unknown."""
        ...

    def predict_probabilities(self, samples: Sequence[Sample]) -> Floats:
        """[samples, classes], in the dataset's order of classes. A model that gives only labels has ones and zeros."""
        ...


@dataclass(frozen=True)
class HeadClassifier:
    """The probe, or any other head on an encoder."""

    name: str
    head: LinearHead
    encoder: Encoder

    @property
    def identity(self) -> str:
        return hashlib.sha256(self.head.weight.tobytes() + self.head.bias.tobytes()).hexdigest()

    def predict_probabilities(self, samples: Sequence[Sample]) -> Floats:
        return self.head.predict_probabilities(self.encoder.embed(samples))


@dataclass(frozen=True)
class ModelOutputs:
    """A model's scores under its own labels, [samples, labels].

    `complete` says that these are all the labels it has, and not only those that it happened to predict.
    `single_label_indices` has, for each row that names exactly one label, the index of that label, and otherwise -1.
    """

    labels: Sequence[str]
    scores: Floats
    complete: bool = True
    single_label_indices: Ints | None = None


@dataclass(frozen=True)
class UserModel:
    """`labels` is empty unless they are known before inference. Only a stored model has a `content_hash`."""

    name: str
    predict: Callable[[Sequence[Sample]], ModelOutputs]
    labels: Sequence[str] = ()
    content_hash: str | None = None
