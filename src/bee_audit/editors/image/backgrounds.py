"""Composite a subject onto the backgrounds of other images."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Mask
from bee_audit.editors.image.edit_context import (
    PLACEBO_COUNT,
    Background,
    CueAddition,
    ImageEditContext,
    ImageTransform,
)
from bee_audit.editors.image.pixels import Pixels, apply_blur, blend_pixels, crop_to_shape, get_bounding_slices

_MAX_BACKGROUNDS = 8
_MAX_CONSECUTIVE_MISSES = 6
_DONORS_PER_BACKGROUND = 3
_MAX_SUBJECT_SHARE = 0.12


def propose_additions(context: ImageEditContext, concepts: Floats) -> Iterator[CueAddition]:
    def create_placebos() -> dict[str, ImageTransform]:
        placebos = select_placebo_backgrounds(context, concepts)
        return {name: _create_transform(context, [each], _MAX_SUBJECT_SHARE) for name, each in placebos.items()}

    if len(matching := list(islice(iterate_matching_backgrounds(context, concepts), _MAX_BACKGROUNDS))) > 1:
        yield CueAddition(_create_transform(context, matching, _MAX_SUBJECT_SHARE), create_placebos)


def propose_removals(context: ImageEditContext, concepts: Floats) -> Iterator[ImageTransform]:
    """The subject is not rescaled, because the other arm is the original image."""
    if backgrounds := list(select_placebo_backgrounds(context, concepts).values()):
        yield _create_transform(context, backgrounds, max_share=1)


def iterate_matching_backgrounds(context: ImageEditContext, concepts: Floats) -> Iterator[Background]:
    """Stops early for concepts that disappear with the subject, such as its parts."""
    misses = 0
    rows = context.select_best_donors(concepts, _DONORS_PER_BACKGROUND * _MAX_BACKGROUNDS)
    for background in context.iterate_backgrounds(rows):
        if background and context.validator.detect_dominant_concepts(concepts, background.embedding[None])[0]:
            misses = 0
            yield background
        elif (misses := misses + 1) == _MAX_CONSECUTIVE_MISSES:
            return


def select_placebo_backgrounds(context: ImageEditContext, concepts: Floats) -> dict[str, Background]:
    """Backgrounds without `concepts`, keyed by their nearest vocabulary entry."""
    scores, validator = context.score_donors(concepts), context.validator
    rows = context.donors[scores <= np.median(scores)][: _DONORS_PER_BACKGROUND * PLACEBO_COUNT].tolist()
    backgrounds = filter(None, context.iterate_backgrounds(rows))
    unmatched = (each for each in backgrounds if not validator.detect_concepts(concepts, each.embedding[None])[0])
    return {f"{validator.find_nearest_concept(b.embedding)} (row {b.row})": b for b in islice(unmatched, PLACEBO_COUNT)}


def composite_subject(pixels: Pixels, subject: Mask, background: Pixels, max_area_share: float) -> Pixels:
    """Place the subject on `background`, scaled to `max_area_share`. A truncated side stays at the image edge."""
    scale = min(1.0, float(np.sqrt(max_area_share / subject.mean())))
    rows, columns = get_bounding_slices(subject)
    y, x = _get_scaling_origin(rows, subject.shape[0]), _get_scaling_origin(columns, subject.shape[1])
    matrix = np.array([[scale, 0, x * (1 - scale)], [0, scale, y * (1 - scale)]])
    # Feather the edge inward, so that no pixel of the old background is copied.
    opacity = np.clip(2 * apply_blur(subject, 1) - 1, 0, 1)
    scaled, alpha = (cv2.warpAffine(layer, matrix, subject.shape[::-1]) for layer in (pixels, opacity))
    return blend_pixels(crop_to_shape(background, subject.shape), scaled, alpha)


def _create_transform(context: ImageEditContext, backgrounds: Sequence[Background], max_share: float) -> ImageTransform:
    def transform(row: int, rng: Generator) -> Pixels | None:
        if not context.is_movable(row):
            return None
        background = backgrounds[int(rng.integers(len(backgrounds)))].pixels
        subject = context.get_subject(row).cutout_mask
        return composite_subject(context.get_pixels(row), subject, background[:, :: rng.choice([-1, 1])], max_share)

    return transform


def _get_scaling_origin(span: slice, length: int) -> float:
    if span.stop == length:
        return length
    return 0 if span.start == 0 else (span.start + span.stop) / 2
