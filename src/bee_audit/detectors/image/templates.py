"""Marks at a fixed position: watermarks, corner marks and frames.

Where images share no mark, the sign of a high-pass filter averages to 0 at each pixel. A region where it does not is
a template if the images' correlations with it have two modes.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bee_audit.arrays import Floats, Mask, iterate_slices
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import Detector
from bee_audit.detectors.image.features import MAX_SIGN_IMAGES, VIEW_SIDE, VIEWS, load_signs, select_fitting_samples
from bee_audit.detectors.image.patterns import create_pattern_cues, decode_weights, describe_location, encode_weights
from bee_audit.detectors.thresholds import find_otsu_split
from bee_audit.results.cue import Cue

Signs = NDArray[np.int8]

_MAX_ATTEMPTS, _MAX_TEMPLATES = 6, 6
_WINDOW = 7
_MIN_ENERGY, _MIN_RELATIVE_ENERGY = 1.9, 0.15
_REFINEMENT_STEPS = 4
_LINEAR_RANGE = 4
_MIN_SEPARATION, _MIN_THRESHOLD = 4.0, 0.55
_WEIGHT_LIMIT = 7
_SHIFTS = ((19, 23), (-29, 17), (13, -31))
_MAX_OVERLAP = 0.85


class _Template(NamedTuple):
    view: int
    weights: Signs
    threshold: float
    matches: Mask
    total_score: float


class TemplateDetector(Detector):
    """The parameters of a cue are `view`, `weights`, `threshold` and, for the view of the whole image, `box`."""

    name = "template"
    title = "watermarks and other fixed marks"
    finds_artifacts = True

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        packed = load_signs(select_fitting_samples(dataset, MAX_SIGN_IMAGES))
        candidates = [template for view in range(len(VIEWS)) for template in _fit_templates(packed[:, view], view)]
        return create_pattern_cues(self.name, map(_describe_template, _remove_duplicates(candidates)[:_MAX_TEMPLATES]))

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        weights = decode_weights(cue.parameters["weights"]).reshape(2, -1)
        view, matches = VIEWS.index(cue.parameters["view"]), np.zeros(len(samples), bool)
        for block in iterate_slices(len(samples), MAX_SIGN_IMAGES):
            signs = _unpack_signs(load_signs(samples[block])[:, view])
            matches[block] = _compute_scores(signs, weights) >= cue.parameters["threshold"]
        return matches


def _describe_template(template: _Template) -> tuple[str, dict[str, Any]]:
    """The description and the parameters of a cue."""
    pixels = np.flatnonzero(np.abs(template.weights).max(axis=0) > _WEIGHT_LIMIT / 2)
    y, x = (np.array(np.divmod(pixels, VIEW_SIDE)) + 0.5) / VIEW_SIDE
    box = np.quantile([x, y], [0.02, 0.98], axis=1).ravel() + np.array([-1, -1, 1, 1]) / (2 * VIEW_SIDE)
    parameters = {
        "view": VIEWS[template.view],
        "weights": encode_weights(template.weights),
        "threshold": template.threshold,
    }
    if template.view == 0:
        parameters["box"] = box.round(3).tolist()
    if (box[2:] - box[:2]).min() > 2 / 3:
        is_frame = np.median(np.hypot(x - 0.5, y - 0.5)) > 0.42
        return "a frame or border" if is_frame else "a fixed pattern across the image", parameters
    center = np.median([x, y], axis=1)
    # In a mosaic of corners, the quadrant gives the location.
    return f"a fixed mark {describe_location(*(center.round() if template.view else center))}", parameters


def _unpack_signs(packed: NDArray[np.uint8]) -> Signs:
    """[images, 2 planes, pixels], with the values -1 and 1."""
    return (2 * np.unpackbits(packed, axis=1).view(np.int8) - 1).reshape(len(packed), 2, VIEW_SIDE**2)


def _compute_scores(signs: Signs, weights: Signs) -> Floats:
    pixels = np.flatnonzero(weights.any(axis=0))
    values = weights[:, pixels].astype(np.float32)
    return _combine_planes(np.einsum("ipk,pk->ip", signs[:, :, pixels], values), np.square(values).sum())


def _combine_planes(products: Floats, squared_norms: Floats) -> Floats:
    """Scores from each plane's product with a template. The polarity of the first plane depends on the background.

    High scores are compressed, or their spread over flat and textured images pulls the threshold into the upper mode.
    """
    z_scores = (np.abs(products[:, 0]) + products[:, 1]) / np.sqrt(np.maximum(squared_norms, 1))
    return np.arcsinh(z_scores / _LINEAR_RANGE)


def _fit_templates(packed: NDArray[np.uint8], view: int) -> Iterator[_Template]:
    """Grow a template from the strongest region, remove it from the images that match, and repeat."""
    import cv2

    signs = _unpack_signs(packed)
    residual, is_tried = signs.copy(), np.zeros(VIEW_SIDE**2, bool)
    energy = _compute_energy(residual)
    for _ in range(_MAX_ATTEMPTS):
        energy[is_tried] = 0
        if energy.max() < _MIN_ENERGY:
            return
        regions = cv2.connectedComponents(_find_region(energy).reshape(VIEW_SIDE, -1).view(np.uint8))[1].ravel()
        seed = regions == regions[energy.argmax()]
        fit = _refine_template(residual, seed)
        if fit is None or _is_periodic(signs[fit[2]], fit[0]):
            is_tried |= seed
            continue
        weights, threshold, matches = fit
        scores = _compute_scores(signs, weights)
        # The removal of an earlier template can itself split the images.
        if find_otsu_split(scores).separation >= _MIN_SEPARATION and (scores >= threshold).any():
            yield _Template(view, weights, threshold, scores >= threshold, float(scores[matches].sum()))
        residual[matches] *= ~(weights.any(axis=0) | seed)
        energy = _compute_energy(residual)


def _compute_energy(signs: Signs) -> Floats:
    """The local mean of each pixel's squared z-score, which is about 1 where the images share no mark."""
    import cv2

    totals = signs.sum(axis=0, dtype=np.int32)
    squares = np.square(totals - totals.mean(axis=1, keepdims=True)).mean(axis=0) / len(signs)
    energy = cv2.blur(squares.reshape(VIEW_SIDE, -1), (_WINDOW, _WINDOW)).ravel()
    # The block grid of JPEG files raises the energy everywhere.
    return energy / max(1, np.quantile(energy, 0.25))


def _find_region(energy: Floats) -> Mask:
    return energy >= max(_MIN_ENERGY, _MIN_RELATIVE_ENERGY * energy.max())


def _refine_template(signs: Signs, region: Mask) -> tuple[Signs, float, Mask] | None:
    """Alternate between splitting the images by score and re-estimating the template from those that match."""
    coefficients = np.ones((len(signs), 2), np.float32)
    for _ in range(_REFINEMENT_STEPS):
        pixels = np.flatnonzero(region)
        values = signs[:, :, pixels]
        totals = np.einsum("ip,ipk->pk", coefficients, values)
        # Leave each image out of the template that scores it, or any set of images would match its own mean.
        own = coefficients * np.count_nonzero(values, axis=2)
        products = np.einsum("ipk,pk->ip", values, totals) - own
        scores = _combine_planes(products, np.square(totals).sum() - (coefficients * (2 * products + own)).sum(axis=1))
        split = find_otsu_split(scores)
        matches = scores >= split.threshold
        if not matches.any():
            return None
        coefficients = np.array([matches * np.sign(products[:, 0]), matches], np.float32).T
        inside = _compute_energy(signs[matches] * coefficients[matches, :, None].astype(np.int8))
        outside = _compute_energy(signs[~matches])
        # A region that the other images have too belongs to another template.
        is_shared = (outside - _MIN_ENERGY) / np.sum(~matches) > _MIN_RELATIVE_ENERGY * inside / np.sum(matches)
        region = _find_region(np.where(is_shared, 0, inside))
    if split.separation < _MIN_SEPARATION or split.threshold < _MIN_THRESHOLD:
        return None
    weights = np.zeros(signs.shape[1:], np.int8)
    weights[:, pixels] = np.rint(_WEIGHT_LIMIT * totals / np.abs(totals).max())
    return weights, split.threshold, matches


def _is_periodic(matching_signs: Signs, weights: Signs) -> bool:
    """Whether the images also match the template after it is translated, as they do with stripes."""
    first_plane = (weights * np.array([[1], [0]], np.int8)).reshape(2, VIEW_SIDE, VIEW_SIDE)
    translated = (np.roll(first_plane, shift, axis=(1, 2)).reshape(2, -1) for shift in _SHIFTS)
    return any(_compute_scores(matching_signs, other).mean() > _MIN_THRESHOLD for other in translated)


def _remove_duplicates(templates: Sequence[_Template]) -> list[_Template]:
    """Omit a template if a stronger one matches nearly all of its images. Only the whole view gives a box."""
    kept: list[_Template] = []
    for template in sorted(templates, key=lambda template: -template.total_score * (0.85 if template.view else 1)):
        if all(other.matches[template.matches].mean() < _MAX_OVERLAP for other in kept):
            kept.append(template)
    return kept
