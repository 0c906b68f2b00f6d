"""Verify a visual concept's name on the patches of its matching images.

A whole-image embedding is similar to everything that is associated with its subject: a French horn to "singer", a
spotted leaf to "beetle". A patch embedding is similar mainly to what the patch shows.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.cache import get_or_compute
from bee_audit.data import ImageSample, Sample
from bee_audit.detectors.concepts import ConceptKey, Verification
from bee_audit.models.encoders import PatchEncoder
from bee_audit.results.thresholds import ScanThresholds

_VERSION = 1  # Increment it with any change to `score_patches`.
_REGION_PATCHES = 3
_IMAGE_BUDGET, _MIN_IMAGES_PER_CLASS = 72, 6
_MIN_MATCHING_IMAGES = 3
_MIN_LOCALIZED_FRACTION = 0.25
_MIN_PRECISION = 0.5
_MAX_OUTSIDE_RATIO = 0.6
_TOP_NAME_COUNT = 30
_MAX_ISOLATED_SCENE_RATIO = 0.5
_MIN_RELATIVE_CLASS_SCORE = 0.15
_SCENE_KINDS = ("place", "weather", "light")
_CONTENT_KINDS = ("object", "being", "material", *_SCENE_KINDS)


class PatchScores(NamedTuple):
    """[images, concepts] z-scores on each concept's region: its `_REGION_PATCHES` most similar patches."""

    concept: Floats
    rival: Floats
    """Of the best name for each patch, which may be the concept itself."""
    class_name: Floats

    def detect_concepts(self, thresholds: ScanThresholds) -> Mask:
        return (self.concept >= thresholds.patch_z) & (self.rival - self.concept <= thresholds.patch_rival_margin)

    def normalize_class_scores(self) -> Floats:
        """`class_name`, rescaled for each image so that its median region is 0 and its best region is 1."""
        excess = self.class_name - np.median(self.class_name, axis=1, keepdims=True)
        return excess / (excess.max(axis=1, keepdims=True) + 1e-9)


def has_isolated_subject(similarities: Floats, is_scene: Mask) -> bool:
    """Whether scenes are rare among the best names in the [images, concepts] `similarities`, as in close-ups."""
    best_names = np.argsort(-similarities, axis=1)[:, :_TOP_NAME_COUNT]
    return bool(is_scene[best_names].mean() < _MAX_ISOLATED_SCENE_RATIO * is_scene.mean())


def score_patches(patches: Floats, concepts: Floats, class_name: Floats) -> Floats:
    """The fields of `PatchScores` for one image, as [3, concepts]. Each patch is standardized over `concepts`."""
    similarities = patches @ np.vstack([concepts, class_name]).T
    reference = similarities[:, :-1]
    z_scores = (similarities - reference.mean(axis=1, keepdims=True)) / (reference.std(axis=1, keepdims=True) + 1e-9)
    regions = np.argsort(-z_scores[:, :-1], axis=0)[:_REGION_PATCHES]
    on_regions = np.take_along_axis(z_scores[:, :-1], regions, 0), z_scores.max(axis=1)[regions], z_scores[regions, -1]
    return np.mean(on_regions, axis=1)


def sample_class_rows(matches: Mask, size: int) -> tuple[Ints, int]:
    """Up to `size` row indices of the [rows, concepts] `matches`, and how many leading ones are random.

    The last third is chosen greedily, to give every concept `_MIN_MATCHING_IMAGES` matching images.
    """
    order = np.random.default_rng(0).permutation(len(matches))
    chosen = order[: size - size // 3].tolist()
    random_count = len(chosen)
    while len(chosen) < size:
        gains = matches[:, matches[chosen].sum(axis=0) < _MIN_MATCHING_IMAGES].sum(axis=1)
        gains[chosen] = 0
        if not gains.any():
            break
        chosen.append(int(order[gains[order].argmax()]))
    return np.array(chosen, dtype=np.int64), random_count


@dataclass(frozen=True, eq=False)
class NameVerifier:
    """`concepts` embeds `names`, which compete for each patch. `class_names` is zero where the labels are codes.

    `kinds` holds each name's kind in the vocabulary, or None for a name outside it.
    """

    encoder: PatchEncoder
    names: Sequence[str]
    concepts: Floats
    kinds: Sequence[str | None]
    class_names: Floats
    thresholds: ScanThresholds

    def verify_names(
        self,
        samples: Sequence[Sample],
        embeddings: Floats,
        class_rows: Sequence[Ints],
        matches: Mapping[ConceptKey, Ints],
    ) -> dict[ConceptKey, Verification]:
        """Verify each key of `matches` on a sample of `class_rows`, the distinct rows of each class.

        The result is empty if the patches rarely confirm even an image's best name: the encoder does not localize.
        """
        size = max(_MIN_IMAGES_PER_CLASS, _IMAGE_BUDGET // len(class_rows))
        masks: list[dict[str, Mask]] = [{} for _ in class_rows]
        for (label, name), rows in matches.items():
            masks[label][name] = np.isin(class_rows[label], rows)
        is_scene = np.array([kind in _SCENE_KINDS for kind in self.kinds])
        sampled, random_rates, is_localized, is_isolated = [], [], [], []
        for label, rows in enumerate(class_rows):
            class_matches = np.array([*masks[label].values()], bool).reshape(len(masks[label]), len(rows)).T
            indices, random_count = sample_class_rows(class_matches, size)
            chosen = rows[indices]
            scores = self._score_images([samples[row] for row in chosen], label)
            is_shown = scores.detect_concepts(self.thresholds)
            similarities = embeddings[chosen] @ self.concepts.T
            is_localized += is_shown[range(len(chosen)), similarities.argmax(axis=1)].tolist()
            is_isolated.append(has_isolated_subject(similarities, is_scene))
            sampled.append((indices, is_shown, scores, scores.normalize_class_scores()))
            random_rates.append(is_shown[:random_count].sum(axis=0) / max(random_count, 1))
        if np.mean(is_localized) < _MIN_LOCALIZED_FRACTION:
            return {}

        # Tags are biased toward a class's associations, so the frequency outside the class is measured on patches too.
        sizes, rates = np.array([len(rows) for rows in class_rows]), np.array(random_rates)
        outside_rates = (sizes @ rates - sizes[:, None] * rates) / (sizes.sum() - sizes)[:, None]
        # The name "waterbird" is similar to water. A scene is the subject only of a class that is itself a scene.
        is_scene_class = is_scene[(self.class_names @ self.concepts.T).argmax(axis=1)]
        columns, results = {name: column for column, name in enumerate(self.names)}, {}
        for label, name in matches:
            column, (indices, is_shown, scores, relative_scores) = columns[name], sampled[label]
            is_match = masks[label][name][indices]
            is_verified = is_match & is_shown[:, column]
            precision = is_verified.sum() / max(is_match.sum(), 1)
            frequency = masks[label][name].mean()
            inside_rate = max(rates[label, column], precision * frequency)
            # Most candidates are rare, and some pass by resemblance, so a rarer name needs a higher z-score.
            min_z = self.thresholds.patch_z + 1 - frequency
            if precision <= _MIN_PRECISION or np.median(scores.concept[is_verified, column]) < min_z:
                results[label, name] = Verification("not verified on its matching images")
            elif outside_rates[label, column] >= _MAX_OUTSIDE_RATIO * inside_rate:
                results[label, name] = Verification("the images of other classes show it too")
            else:
                excess = -np.inf
                if is_scene_class[label] or not is_scene[column]:
                    excess = scores.class_name[is_match, column].mean() - self.thresholds.patch_class_z
                # A class name such as "metal" stays below `patch_class_z`, but still separates subject from backdrop.
                if is_isolated[label] and self.kinds[column] in _CONTENT_KINDS:
                    excess = max(excess, relative_scores[is_verified, column].mean() - _MIN_RELATIVE_CLASS_SCORE)
                results[label, name] = Verification(class_overlap=float(expit(2 * excess)))
        return results

    def _score_images(self, samples: Sequence[Sample], label: int) -> PatchScores:
        images, class_name = cast("Sequence[ImageSample]", samples), self.class_names[label]

        def compute_rows(indices: list[int]) -> Floats:
            grids = self.encoder.embed_patches([images[index] for index in indices])
            patches = grids.reshape(len(indices), -1, grids.shape[-1])
            return np.array([score_patches(each, self.concepts, class_name).ravel() for each in patches])

        keys = [f"{_hash_array(class_name)} {image.digest}" for image in images]
        rows = get_or_compute(self._namespace, keys, compute_rows, "Verifying names", chunk_size=32)
        return PatchScores(*rows.reshape(len(images), 3, len(self.concepts)).swapaxes(0, 1))

    @cached_property
    def _namespace(self) -> str:
        """The embeddings of the concepts identify the encoder's weights too."""
        return f"patch-scores-{_VERSION} {_hash_array(self.concepts)}"


def _hash_array(values: Floats) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()[:32]
