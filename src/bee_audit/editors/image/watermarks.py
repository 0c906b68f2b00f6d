"""Estimate an overlay that has the same position in many images, such as a watermark, a logo or a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bee_audit.arrays import Floats, Mask
from bee_audit.editors.image.edit_context import CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.filters import OVERLAY_FILTERS
from bee_audit.editors.image.hole_filling import fill_region
from bee_audit.editors.image.pixels import SHORT_SIDE, Pixels, dilate_mask, filter_components, resize_array, to_pixels
from bee_audit.editors.image.styles import create_placebo_transforms

_MAX_EXAMPLES, _MIN_EXAMPLES = 40, 10
_MIN_GRADIENT, _MAX_DEVIATION = 10, 4  # grey levels
_MIN_EDGE_PIXELS = 20
_MAX_TRANSMITTANCE = 0.25
_MAX_AREA_SHARE = 0.45


@dataclass(frozen=True, eq=False)
class Watermark:
    """A marked image is `image * (1 - opacity) + premultiplied_color`."""

    opacity: Floats
    premultiplied_color: Floats

    def apply_to(self, pixels: Pixels) -> Pixels:
        opacity, color = (resize_array(layer, pixels.shape) for layer in (self.opacity, self.premultiplied_color))
        return to_pixels(pixels * (1 - opacity[..., None]) + color)

    def get_mask(self, shape: tuple[int, ...]) -> Mask:
        return resize_array(self.opacity, shape) > 0


def estimate_watermark(marked: Floats, plain: Floats) -> Watermark | None:
    """Estimate the overlay from stacks of equally sized images with and without it.

    Content edges cancel in the median gradient, and those of a fixed overlay do not. Its opacity is the fraction by
    which it reduces the variation between images.
    """
    marked_edges, plain_edges = (np.linalg.norm(_compute_median_gradient(stack), axis=0) for stack in (marked, plain))
    edges = marked_edges - 2 * plain_edges > _MIN_GRADIENT
    outline = dilate_mask(filter_components(edges, _MIN_EDGE_PIXELS, diagonal=True), 2)
    deviation, baseline = _compute_deviation(marked), _compute_deviation(plain)
    ratio = deviation / np.maximum(baseline, 1)
    # Exclude a background that all images share, which varies as little as an opaque overlay.
    solid, _ = ndimage.label((ratio < _MAX_TRANSMITTANCE) & (deviation < _MAX_DEVIATION) & (baseline >= _MAX_DEVIATION))
    area = ndimage.binary_fill_holes(outline) & (ratio < 0.8) | outline | np.isin(solid, solid[outline & (solid > 0)])
    if not 0 < area.mean() <= _MAX_AREA_SHARE:
        return None
    opacity = np.where(area, np.clip(1 - ratio, 0.01, 1), 0)
    # The stacks differ in mean color for other reasons too, so estimate the covered content from the overlay's border.
    nearest = tuple(ndimage.distance_transform_edt(area, return_distances=False, return_indices=True))
    mean = marked.mean(axis=0)
    return Watermark(opacity, (mean - mean[nearest] * (1 - opacity[..., None])) * area[..., None])


def find_watermark(context: ImageEditContext, concepts: Floats) -> Watermark | None:
    """Estimate the overlay of the donors that match `concepts` best, retrying with the top third."""
    order = context.donors[np.argsort(-context.score_donors(concepts))]
    if len(order) < 2 * _MIN_EXAMPLES:
        return None
    count = min(_MAX_EXAMPLES, len(order) // 2)
    marked, plain = (
        np.stack([resize_array(context.get_pixels(row), (SHORT_SIDE, SHORT_SIDE)) for row in rows.tolist()])
        for rows in (order[:count], order[-count:])
    )
    return estimate_watermark(marked, plain) or estimate_watermark(marked[: max(_MIN_EXAMPLES, count // 3)], plain)


def propose_additions(context: ImageEditContext, concepts: Floats) -> Iterator[CueAddition]:
    if watermark := find_watermark(context, concepts):
        yield CueAddition(
            lambda row, rng: watermark.apply_to(context.get_pixels(row)),
            lambda: create_placebo_transforms(context, concepts, OVERLAY_FILTERS),
        )


def propose_removals(context: ImageEditContext, concepts: Floats) -> Iterator[ImageTransform]:
    if watermark := find_watermark(context, concepts):
        yield lambda row, rng: fill_region(
            context.get_pixels(row), watermark.get_mask(context.get_pixels(row).shape), margin=2
        )


def _compute_median_gradient(stack: Floats) -> Floats:
    """The median gradient, as [direction and channel, rows, columns]."""
    return np.concatenate([np.moveaxis(np.median(part, axis=0), -1, 0) for part in np.gradient(stack, axis=(1, 2))])


def _compute_deviation(stack: Floats) -> Floats:
    return np.median(np.abs(stack - np.median(stack, axis=0)), axis=0).mean(axis=-1)
