"""Unnamed patterns: directions of the embedding space along which the samples of a class form two clusters."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask, iterate_slices, normalize_rows
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector, find_distinct_rows
from bee_audit.detectors.measures import MIN_MATCHING_ROWS
from bee_audit.detectors.thresholds import find_otsu_split
from bee_audit.models.encoders import Encoder
from bee_audit.results.cue import Cue

_MAX_ROWS = 4000
_COMPONENT_COUNT = 12
_MIN_ROWS_PER_COMPONENT = 8
_ITERATION_COUNT = 8
_MAX_COSINE = 0.7
_MIN_SEPARATION = 5.0  # Ashman's D. Cutting off the tail of one mode gives 3 to 4.5.
_MIN_CLASS_FRACTION = 0.03


class ResidualDetector(Detector):
    """Bimodal components of the within-class variation. The parameters are `direction` and `threshold`.

    Subtracting the class means removes the class content. The remainder is independent of those means, so the test
    against the labels stays valid. A cluster that occurs in one class only is taken for a subtype of that class.
    """

    name = "residual"
    title = "unnamed patterns in the embeddings"

    def __init__(self, encoder: Encoder, embeddings: Floats) -> None:
        self._encoder, self._embeddings = encoder, embeddings

    def find_cues(self, dataset: Dataset) -> list[Cue]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(find_distinct_rows(dataset)))[:_MAX_ROWS]
        vectors, labels = np.asarray(self._embeddings[rows], np.float32), dataset.labels[rows]
        cues: list[Cue] = []
        for direction in _find_components(vectors, labels):
            projections = vectors @ direction
            split = find_otsu_split(projections)
            is_high = projections >= split.threshold
            # The classes themselves are two modes, so the clusters must be separate within classes.
            if sum(_has_two_modes(projections[labels == k], is_high[labels == k]) for k in np.unique(labels)) >= 2:
                sign = 1 if 2 * is_high.sum() <= len(rows) else -1
                # Decisions match by description, so a pattern of other data or another encoder needs another one.
                digest = sha256(ascii((dataset.fingerprint, self._encoder.name, len(cues))).encode()).hexdigest()[:6]
                parameters = {
                    "direction": (sign * direction).astype(float).round(5).tolist(),
                    "threshold": sign * split.threshold,
                }
                description = f"unnamed pattern {digest}"
                cues.append(
                    Cue(
                        detector=self.name,
                        key=f"pattern-{digest}",
                        description=description,
                        parameters=parameters,
                        kind="pattern",
                    )
                )
        return cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return _match_embeddings(cue, self._encoder.embed(samples))

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        cue_masks = ((cue, _match_embeddings(cue, self._embeddings)) for cue in self.find_cues(dataset))
        return CueMatrix.from_masks(cue_masks, len(dataset))


def _has_two_modes(values: Floats, is_high: Mask) -> bool:
    low, high = values[~is_high], values[is_high]
    if min(len(low), len(high)) < max(MIN_MATCHING_ROWS, _MIN_CLASS_FRACTION * len(values)):
        return False
    return bool(high.mean() - low.mean() >= _MIN_SEPARATION * np.sqrt((low.var() + high.var()) / 2))


def _find_components(vectors: Floats, labels: Ints) -> list[Floats]:
    """From each principal axis of the within-class residuals, alternate a split of the rows and its discriminant."""
    means = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(means, labels, vectors)
    residuals = vectors - (means / np.maximum(np.bincount(labels), 1)[:, None])[labels]
    variances, axes = (array[..., ::-1] for array in np.linalg.eigh(residuals.T @ residuals / len(vectors)))
    count = min(_COMPONENT_COUNT, len(vectors) // _MIN_ROWS_PER_COMPONENT, int((variances > 1e-8).sum()))
    whitening = axes[:, :count] / np.sqrt(variances[:count])
    whitened, whitened_residuals, directions = vectors @ whitening, residuals @ whitening, list[Floats]()
    for axis in np.eye(count):
        direction: Floats = axis
        for _ in range(_ITERATION_COUNT):
            projections = whitened @ direction
            direction = normalize_rows((projections >= find_otsu_split(projections).threshold) @ whitened_residuals)
        if all(abs(direction @ other) < _MAX_COSINE for other in directions):
            directions.append(direction)
    return [normalize_rows(whitening @ direction) for direction in directions]


def _match_embeddings(cue: Cue, embeddings: Floats) -> Mask:
    direction = np.array(cue.parameters["direction"], np.float32)
    projections = [embeddings[block] @ direction for block in iterate_slices(len(embeddings))]
    return np.concatenate([np.zeros(0), *projections]) >= cue.parameters["threshold"]
