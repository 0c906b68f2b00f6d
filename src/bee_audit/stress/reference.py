"""A small image classifier trained on the data. It learns cues that a probe on a large encoder ignores."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from bee_audit.arrays import Floats, Ints, iterate_slices, normalize_rows
from bee_audit.cache import get_or_compute
from bee_audit.data import ImageSample, Sample, hash_sample
from bee_audit.models.runtime.files import locate_model
from bee_audit.models.runtime.hardware import choose_backend
from bee_audit.models.runtime.pretrained import load_model, to_numpy
from bee_audit.results.stress import REFERENCE_NAME

MAX_TRAINING_ROWS = 2000
_BACKBONE = "microsoft/resnet-18"
_SIDE, _BATCH_SIZE = 224, 16
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ReferenceClassifier:
    """Logistic regression on frozen ResNet-18 features. Images are resized whole, as a crop would remove edge marks."""

    name = REFERENCE_NAME

    def __init__(self, samples: Sequence[Sample], labels: Ints, class_count: int) -> None:
        from sklearn.linear_model import LogisticRegression

        self._files, self._class_count = locate_model(_BACKBONE), class_count
        self._head = LogisticRegression(C=10, class_weight="balanced", max_iter=500).fit(
            self._embed_images(samples), labels
        )
        self.identity: str | None = hashlib.sha256(self._head.coef_.tobytes()).hexdigest()

    def predict_probabilities(self, samples: Sequence[Sample]) -> Floats:
        probabilities = np.zeros((len(samples), self._class_count))
        probabilities[:, self._head.classes_] = self._head.predict_proba(self._embed_images(samples))
        return probabilities

    @cached_property
    def _network(self) -> Any:
        return load_model("AutoModel", self._files, choose_backend("fp32"))

    def _embed_images(self, samples: Sequence[Sample]) -> Floats:
        def compute_features(indices: list[int]) -> Floats:
            import torch

            features = []
            for batch in iterate_slices(len(indices), _BATCH_SIZE):
                images = [cast(ImageSample, samples[index]).open().resize((_SIDE, _SIDE)) for index in indices[batch]]
                pixels = ((np.array(images) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD).transpose(0, 3, 1, 2)
                output = self._network(torch.as_tensor(pixels, dtype=torch.float32, device=self._network.device))
                features.append(to_numpy(output.pooler_output.flatten(1)))
            return normalize_rows(np.concatenate(features))

        namespace, keys = f"reference-features-1 {self._files.identity}", list(map(hash_sample, samples))
        return get_or_compute(namespace, keys, compute_features, "Running the reference model", chunk_size=128)
