"""Small objects that recur anywhere in the images, such as stickers and tokens.

A prototype is the mean of similar patches from different images. It is proposed if the images' best similarities to
it have two modes, and if its surroundings vary. The second condition excludes the parts of a subject: an eye is always
in a face, but a sticker lies on anything.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask, iterate_slices, normalize_rows
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import Detector
from bee_audit.detectors.image.features import select_fitting_samples
from bee_audit.detectors.image.patches import GRID_SIDE, load_distinct_patches, quantize_directions
from bee_audit.detectors.image.patterns import create_pattern_cues, decode_weights, describe_location, encode_weights
from bee_audit.detectors.measures import MIN_MATCHING_ROWS
from bee_audit.detectors.thresholds import Split, find_otsu_split
from bee_audit.results.cue import Cue

_MAX_FITTING_IMAGES = 2000
_SEED_COUNT, _MAX_PROTOTYPES, _MAX_OBJECTS = 600, 40, 6
_MAX_NEIGHBORS = 40
_MEAN_SHIFT_STEPS, _REFINEMENT_STEPS = 2, 3
_MIN_SEPARATION = 4.0
_MAX_CONTEXT_SIMILARITY = 0.13
_MAX_SHARED_PATCHES, _MAX_OVERLAP = 0.3, 0.7


class _Prototype(NamedTuple):
    vector: Floats
    split: Split
    matches: Mask
    patches: Ints
    """The index of the most similar patch of each matching image."""


class RecurringObjectDetector(Detector):
    """The parameters of a cue are `prototype`, `threshold` (a cosine) and, if the position varies little, `box`."""

    name = "recurring-object"
    title = "small recurring objects"
    finds_artifacts = True

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        samples = select_fitting_samples(dataset, _MAX_FITTING_IMAGES)
        if len(samples) < 2 * MIN_MATCHING_ROWS:
            return []
        records = load_distinct_patches(samples)
        objects: list[_Prototype] = []
        for prototype in sorted(
            _fit_prototypes(normalize_rows(records["embeddings"])), key=lambda p: -p.split.separation
        ):
            contexts = normalize_rows(records["contexts"][prototype.matches, prototype.patches])
            if (
                prototype.split.separation >= _MIN_SEPARATION
                and _compute_mean_cosine(contexts) <= _MAX_CONTEXT_SIMILARITY
                and all(other.matches[prototype.matches].mean() < _MAX_OVERLAP for other in objects)
            ):
                objects.append(prototype)
        descriptions = (_describe_object(prototype, records["cells"]) for prototype in objects[:_MAX_OBJECTS])
        return create_pattern_cues(self.name, descriptions)

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        vector, matches = normalize_rows(decode_weights(cue.parameters["prototype"])), np.zeros(len(samples), bool)
        for block in iterate_slices(len(samples), _MAX_FITTING_IMAGES):
            similarities = normalize_rows(load_distinct_patches(samples[block])["embeddings"]) @ vector
            matches[block] = similarities.max(axis=1) >= cue.parameters["threshold"]
        return matches


def _fit_prototypes(embeddings: Floats) -> Iterator[_Prototype]:
    """Move random patches to the modes of the density, then refine the densest distinct modes."""
    image_count, patch_count, width = embeddings.shape
    flat, neighbor_count = embeddings.reshape(-1, width), np.clip(image_count // 10, MIN_MATCHING_ROWS, _MAX_NEIGHBORS)
    vectors = flat[np.random.default_rng(0).permutation(len(flat))[:_SEED_COUNT]]
    for _ in range(_MEAN_SHIFT_STEPS + 1):
        similarities = (vectors @ flat.T).reshape(len(vectors), image_count, patch_count)
        images = np.argsort(-similarities.max(axis=2), axis=1)[:, :neighbor_count]
        neighbors = images * patch_count + np.take_along_axis(similarities.argmax(axis=2), images, axis=1)
        vectors = flat[neighbors].mean(axis=1)
    is_used, prototype_count = np.zeros(len(flat), bool), 0
    for seed in np.argsort(-np.linalg.norm(vectors, axis=1)):
        if prototype_count < _MAX_PROTOTYPES and is_used[neighbors[seed]].mean() <= _MAX_SHARED_PATCHES:
            is_used[neighbors[seed]], prototype_count = True, prototype_count + 1
            if prototype := _refine_prototype(embeddings, vectors[seed]):
                is_used[np.flatnonzero(prototype.matches) * patch_count + prototype.patches] = True
                yield prototype


def _refine_prototype(embeddings: Floats, vector: Floats) -> _Prototype | None:
    for _ in range(_REFINEMENT_STEPS):
        similarities = embeddings @ normalize_rows(vector)
        split = find_otsu_split(similarities.max(axis=1))
        matches = similarities.max(axis=1) >= split.threshold
        if not matches.any():
            return None
        prototype = _Prototype(vector, split, matches, similarities[matches].argmax(axis=1))
        vector = embeddings[matches, prototype.patches].mean(axis=0)
    return prototype


def _compute_mean_cosine(vectors: Floats) -> float:
    """The mean over all pairs of distinct unit `vectors`."""
    return float(np.square(vectors.sum(axis=0)).sum() - len(vectors)) / (len(vectors) * (len(vectors) - 1))


def _describe_object(prototype: _Prototype, cells: Ints) -> tuple[str, dict[str, Any]]:
    """The description and the parameters of a cue."""
    parameters: dict[str, Any] = {
        "prototype": encode_weights(quantize_directions(prototype.vector)),
        "threshold": prototype.split.threshold,
    }
    y, x = (np.array(np.divmod(cells[prototype.matches, prototype.patches], GRID_SIDE)) + 0.5) / GRID_SIDE
    box = np.quantile([x, y], [0.15, 0.85], axis=1).ravel() + np.array([-1, -1, 1, 1]) / GRID_SIDE
    if (box[2:] - box[:2]).prod() > 0.2:
        return "a small recurring object", parameters
    parameters["box"] = box.clip(0, 1).round(3).tolist()
    return f"a small recurring object, usually {describe_location(*(box[:2] + box[2:]) / 2)}", parameters
