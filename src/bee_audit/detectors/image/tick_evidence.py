"""Evidence for a row of short, parallel, evenly spaced dark lines in one image.

Chains of line segments are scored by how improbable their alignment is at the local density of segments, so that hair
and textures, which are dense, give little evidence. Positions and directions are complex numbers.
"""

import numpy as np
from numpy.typing import NDArray

from bee_audit.arrays import Floats

Complexes = NDArray[np.complexfloating]

WORKING_SIDE = 384
"""The lengths in this module are pixels in an image of at most this mean side."""

_MIN_CONTRAST = 2.75  # Relative to the mean line response of the neighbourhood.
_MIN_AREA, _MAX_LENGTH, _MAX_SEGMENTS = 4, 45, 500
_MIN_SPACING, _MAX_SPACING, _DENSITY_RADIUS = 2.5, 32, 48
_MAX_ROTATION, _MAX_SHEAR = 0.35, 0.65  # Radians.
_MAX_LINKS = 10
_LINK_PENALTY = 2  # Without it, chains of random segments gain evidence with their length.


def measure_tick_evidence(luminance: Floats) -> float:
    """The negative log-probability of the most regular chain of at least 3 segments, or 0 if there is none."""
    from scipy.spatial import KDTree

    centers, normals = _find_segments(luminance)
    tree, points = KDTree(centers), centers @ np.array([1, 1j])
    densities = tree.query_ball_point(centers, _DENSITY_RADIUS, return_length=True) / (np.pi * _DENSITY_RADIUS**2)
    pairs = tree.query_pairs(_MAX_SPACING, output_type="ndarray")
    first, last = np.concatenate([pairs, pairs[:, ::-1]]).T
    steps = points[last] - points[first]
    rotations, shears = _compute_angles(normals[first], normals[last]), _compute_angles(normals[first], steps)
    # Each constant added to an error is the precision of its measurement.
    probabilities = np.maximum(densities[first], densities[last]) * np.pi * _MAX_SPACING**2
    scores = -np.log(probabilities * (rotations + 0.1) * (shears + 0.2) / (np.pi / 2) ** 2)
    is_valid = (np.abs(steps) > _MIN_SPACING) & (rotations < _MAX_ROTATION) & (shears < _MAX_SHEAR)
    last, steps, scores, evidence = last[is_valid], steps[is_valid], scores[is_valid], 0.0
    for _ in range(_MAX_LINKS):
        expected = points[last] + steps
        following = tree.query(np.column_stack([expected.real, expected.imag]))[1]
        errors = (points[following] - expected) * normals[last].conj()
        across, along, spacings = np.abs(errors.real), np.abs(errors.imag), np.abs(steps)
        rotations = _compute_angles(normals[last], normals[following])
        is_valid = (following != last) & (rotations < _MAX_ROTATION)
        is_valid &= (across < 0.9 + 0.12 * spacings) & (along < 2 + 0.15 * spacings)
        if not is_valid.any():
            break
        probabilities = densities[following] * 4 * (across + 0.4) * (along + 0.8) * (rotations + 0.1) / (np.pi / 2)
        scores = (scores - np.log(probabilities) - _LINK_PENALTY)[is_valid]
        steps, last = (steps + points[following] - points[last])[is_valid] / 2, following[is_valid]
        evidence = max(evidence, float(scores.max()))
    return evidence


def _compute_angles(first: Complexes, second: Complexes) -> Floats:
    """The angles between undirected lines, from 0 to π/2."""
    return np.abs(np.angle(np.square(first * second.conj()))) / 2


def _find_segments(luminance: Floats) -> tuple[Floats, Complexes]:
    """The centres and unit normals of the short dark lines, from the eigenvalues of the Hessian."""
    import cv2

    smooth = cv2.GaussianBlur(luminance, (5, 5), 0.7)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    mean, difference = (xx + yy) / 2, (xx - yy) / 2
    radius = cv2.magnitude(difference, xy)
    # The larger eigenvalue less the magnitude of the smaller, on the doubled angle: a blob or a corner cancels out.
    weights = np.minimum(mean, radius).clip(min=0) * 2 / (radius + 1e-6)
    cosines, sines = (cv2.GaussianBlur(weights * part, (7, 7), 1.2) for part in (difference, xy))
    response = cv2.magnitude(cosines, sines)
    contrast = response / (cv2.blur(response, (31, 31)) + 0.3)
    is_line = (contrast > _MIN_CONTRAST) & (response > 0.7 * cv2.dilate(response, np.ones((3, 3), np.uint8)))
    count, labels, boxes, centers = cv2.connectedComponentsWithStats(is_line.view(np.uint8))
    pixels = np.flatnonzero(is_line)
    cosine, sine, strength = (
        np.bincount(labels.flat[pixels], plane.flat[pixels], count) for plane in (cosines, sines, contrast)
    )
    short = np.flatnonzero((strength > 0) & (boxes[:, 4] >= _MIN_AREA) & (np.hypot(*boxes[:, 2:4].T) < _MAX_LENGTH))
    kept = short[np.argsort(-strength[short])[:_MAX_SEGMENTS]]
    return centers[kept], np.exp(0.5j * np.arctan2(sine[kept], cosine[kept]))
