"""Cut an object out of donor images and paste it behind another subject, or erase it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Mask
from bee_audit.editors.image.backgrounds import iterate_matching_backgrounds, select_placebo_backgrounds
from bee_audit.editors.image.edit_context import CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.hole_filling import fill_region
from bee_audit.editors.image.localization import ObjectLocalizer
from bee_audit.editors.image.pixels import (
    Pixels,
    apply_blur,
    blend_pixels,
    crop_to_shape,
    get_bounding_slices,
    isolate_on_gray,
    resize_array,
)

_EXAMPLE_COUNT = 8
_MAX_AREA_SHARE = 0.15  # a larger object is treated as background
_MIN_AREA_SHARE = 0.003
_PASTED_SIDE = 0.5
_POSITION_COUNT = 24

Cutout = tuple[Pixels, Mask]


def propose_additions(context: ImageEditContext, concepts: Floats) -> Iterator[CueAddition]:
    """A placebo has the object's shape, filled with a crop of another background."""
    if not any(iterate_matching_backgrounds(context, concepts)):
        return
    masks = _find_object_masks(context, concepts)[1]
    if not (cutouts := [_cut_out(context.get_pixels(row), mask) for row, mask in masks.items()]):
        return
    isolated = [isolate_on_gray(*cutout) for cutout in cutouts]
    matches = context.validator.detect_dominant_concepts(concepts, context.encoder.embed(isolated))
    cutouts = [cutout for cutout, is_match in zip(cutouts, matches, strict=True) if is_match]

    def create_placebos() -> dict[str, ImageTransform]:
        return {
            name: _create_paste_transform(
                context, [(crop_to_shape(background.pixels, mask.shape), mask) for _, mask in cutouts]
            )
            for name, background in select_placebo_backgrounds(context, concepts).items()
        }

    if len(cutouts) > 1:
        yield CueAddition(_create_paste_transform(context, cutouts), create_placebos)


def propose_removals(context: ImageEditContext, concepts: Floats) -> Iterator[ImageTransform]:
    localizer, masks = _find_object_masks(context, concepts)
    if localizer is None or not masks:
        return

    def transform(row: int, rng: Generator) -> Pixels | None:
        pixels, subject = context.get_pixels(row), context.get_subject(row)
        mask = localizer.find_region(context.get_image(row)).erase_mask & ~subject.cutout_mask
        if not mask.any():
            return None
        # The subject is erased too and then restored, so that no patch of it is copied into the hole.
        return blend_pixels(fill_region(pixels, mask | subject.cutout_mask), pixels, apply_blur(subject.cutout_mask, 1))

    yield transform


def build_localizer(context: ImageEditContext, concepts: Floats) -> tuple[ObjectLocalizer | None, list[int]]:
    """A localizer for `concepts` and its example rows, or None if fewer than two donors match."""
    rows = context.select_best_donors(concepts, _EXAMPLE_COUNT)
    if len(rows) < 2:
        return None, []
    examples = [context.get_image(row) for row in rows]
    return ObjectLocalizer(context.encoder, concepts - context.validator.mean_concept, examples), rows


def paste_cutout(pixels: Pixels, subject: Mask, cutout: Cutout, rng: Generator) -> Pixels:
    """Paste `cutout` behind the subject, at the sampled position that overlaps it least."""
    scale = _PASTED_SIDE * min(subject.shape) / max(cutout[1].shape)
    height, width = (max(1, round(side * scale)) for side in cutout[1].shape)
    patch, opacity = (resize_array(layer, (height, width)) for layer in cutout)
    corners = rng.integers(np.subtract(subject.shape, (height, width)), size=(_POSITION_COUNT, 2))
    position = min((np.s_[y : y + height, x : x + width] for y, x in corners), key=lambda index: subject[index].sum())
    result = pixels.copy()
    result[position] = blend_pixels(pixels[position], patch, opacity * (1 - apply_blur(subject, 1)[position]))
    return result


def _find_object_masks(context: ImageEditContext, concepts: Floats) -> tuple[ObjectLocalizer | None, dict[int, Mask]]:
    """The object's mask, excluding the subject, in the best-matching donors."""
    localizer, rows = build_localizer(context, concepts)
    if localizer is None:
        return None, {}
    masks = {
        row: localizer.find_region(context.get_image(row)).cutout_mask & ~context.get_subject(row).erase_mask
        for row in rows
    }
    if np.median([mask.mean() for mask in masks.values()]) > _MAX_AREA_SHARE:
        return None, {}
    return localizer, {row: mask for row, mask in masks.items() if mask.mean() >= _MIN_AREA_SHARE}


def _cut_out(pixels: Pixels, mask: Mask) -> Cutout:
    """Fill the outside of `mask` with the object's mean color, so that resizing mixes in no donor pixels."""
    box = get_bounding_slices(mask)
    return blend_pixels(pixels[mask].mean(axis=0), pixels, mask)[box], mask[box]


def _create_paste_transform(context: ImageEditContext, cutouts: Sequence[Cutout]) -> ImageTransform:
    def transform(row: int, rng: Generator) -> Pixels | None:
        if not (subject := context.get_subject(row).cutout_mask).any():
            return None
        return paste_cutout(context.get_pixels(row), subject, cutouts[int(rng.integers(len(cutouts)))], rng)

    return transform
