"""Add or subtract a mark at a fixed position."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Mask
from bee_audit.data import ImageSample
from bee_audit.detectors.image.features import VIEW_SIDE, VIEWS, get_corner_side
from bee_audit.detectors.image.patterns import decode_weights
from bee_audit.editors.image.donor_editor import MAX_ERASED_SHARE, DonorEditor, inpaint_region, load_source_pixels
from bee_audit.editors.image.pixels import Pixels, apply_blur, dilate_mask, resize_array, to_pixels
from bee_audit.editors.image.watermarks import Watermark, estimate_watermark

_SIDE = 2 * VIEW_SIDE
_MAX_DONORS = 24
_HIGH_PASS_SIGMA = 8
_GAINS = (1, 1.5)


class _Estimate(NamedTuple):
    """In the cue's view. A mark too faint for a `watermark` with an opacity still has an additive `difference`."""

    mask: Mask
    difference: Floats
    watermark: Watermark | None


class TemplateEditor(DonorEditor):
    def generate_additions(self, pixels: Pixels, rng: Generator) -> Iterator[Pixels]:
        if watermark := self._estimate.watermark:
            opacity = self._map_to_image(watermark.opacity, pixels.shape)[..., None]
            yield to_pixels(pixels * (1 - opacity) + self._map_to_image(watermark.premultiplied_color, pixels.shape))
        difference = self._map_to_image(self._estimate.difference, pixels.shape)
        yield from (to_pixels(pixels + gain * difference) for gain in _GAINS)

    def generate_removals(self, sample: ImageSample) -> Iterator[Pixels]:
        """Subtraction leaves a trace of a visible mark, so that is inpainted."""
        pixels, (view_mask, difference, watermark) = load_source_pixels(sample), self._estimate
        mask = self._map_to_image(view_mask | (watermark.opacity > 0) if watermark else view_mask, pixels.shape) > 0
        if not watermark or mask.mean() > MAX_ERASED_SHARE:
            yield to_pixels(pixels - self._map_to_image(difference, pixels.shape))
        if mask.mean() <= MAX_ERASED_SHARE:
            yield inpaint_region(pixels, mask)

    @cached_property
    def _estimate(self) -> _Estimate:
        weights = decode_weights(self._parameters["weights"]).reshape(2, VIEW_SIDE, VIEW_SIDE)
        mask = dilate_mask(resize_array(np.abs(weights).max(axis=0), (_SIDE, _SIDE)) > 0, 1)
        marked, plain = (self._stack_views(donors[:_MAX_DONORS]) for donors in (self._matching, self._others))
        # The content of the images cancels in the median of their high frequencies.
        medians = [np.median([v - apply_blur(v, _HIGH_PASS_SIGMA) for v in stack], axis=0) for stack in (marked, plain)]
        return _Estimate(mask, (medians[0] - medians[1]) * mask[..., None], estimate_watermark(marked, plain))

    def _stack_views(self, samples: Sequence[ImageSample]) -> Floats:
        views = np.zeros((len(samples), _SIDE, _SIDE, 3), np.float32)
        for view, pixels in zip(views, map(load_source_pixels, samples), strict=True):
            for image_box, view_box in self._list_boxes(pixels.shape):
                view[view_box] = resize_array(pixels[image_box], view[view_box].shape)
        return views

    def _map_to_image(self, view: np.ndarray, shape: tuple[int, ...]) -> Floats:
        values = np.zeros((*shape[:2], *view.shape[2:]), np.float32)
        for image_box, view_box in self._list_boxes(shape):
            values[image_box] += resize_array(view[view_box], values[image_box].shape)
        return values

    def _list_boxes(self, shape: tuple[int, ...]) -> list[tuple[tuple[slice, slice], tuple[slice, slice]]]:
        """The corresponding areas of an image and of the cue's view: the whole image, or its four corners."""
        if self._parameters["view"] == VIEWS[0]:
            return [(np.s_[:, :], np.s_[:, :])]
        side = max(1, round(get_corner_side(self._parameters["view"], min(shape[:2]))))
        ends = (slice(side), slice(_SIDE // 2)), (slice(-side, None), slice(_SIDE // 2, None))
        return [((rows[0], columns[0]), (rows[1], columns[1])) for rows in ends for columns in ends]
