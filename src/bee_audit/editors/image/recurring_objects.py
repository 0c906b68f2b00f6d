"""Transplant a small recurring object from a donor image, or erase it."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from bee_audit.arrays import Floats, Mask, normalize_rows
from bee_audit.data import ImageSample
from bee_audit.detectors.image.patches import GRID_SIDE, load_distinct_patches
from bee_audit.detectors.image.patterns import decode_weights
from bee_audit.editors.image.donor_editor import (
    MAX_ERASED_SHARE,
    DonorEditor,
    PixelEdit,
    inpaint_region,
    load_source_pixels,
)
from bee_audit.editors.image.edit_context import PLACEBO_COUNT
from bee_audit.editors.image.pixels import Pixels, apply_blur, blend_pixels, resize_array

_MAX_DONORS, _MAX_ATTEMPTS = 8, 3
_SCALE = 16  # pixels per cell of a donor
_MIN_RELATIVE_SIMILARITY = 0.8  # of the cue's threshold, for the patches that contain only part of the object


class RecurringObjectEditor(DonorEditor):
    def generate_additions(self, pixels: Pixels, rng: Generator) -> Iterator[Pixels]:
        for index in rng.permutation(len(self._donors))[:_MAX_ATTEMPTS]:
            yield _paste_region(pixels, *self._donors[index])

    def generate_removals(self, sample: ImageSample) -> Iterator[Pixels]:
        pixels = load_source_pixels(sample)
        for margin in (_SCALE // 2, _SCALE):
            if (mask := resize_array(self._locate_object(sample, margin), pixels.shape) > 0).mean() <= MAX_ERASED_SHARE:
                yield inpaint_region(pixels, mask)

    def create_placebos(self) -> dict[str, PixelEdit]:
        """The same areas, filled from images without the object, which controls for occlusion."""

        def paste_placebo(sample: ImageSample, pixels: Pixels, rng: Generator) -> Pixels:
            return _paste_region(pixels, load_source_pixels(sample), self._donors[rng.integers(len(self._donors))][1])

        samples = enumerate(self._others[:PLACEBO_COUNT] if self._donors else (), 1)
        return {f"patch of image {number}": partial(paste_placebo, sample) for number, sample in samples}

    @cached_property
    def _donors(self) -> list[tuple[Pixels, Floats]]:
        """Pairs of an image and the opacity of its object."""
        masks = ((sample, self._locate_object(sample, _SCALE // 2)) for sample in self._matching[:_MAX_DONORS])
        return [(load_source_pixels(s), apply_blur(mask, 1.5)) for s, mask in masks if mask.mean() <= MAX_ERASED_SHARE]

    def _locate_object(self, sample: ImageSample, margin: int) -> Mask:
        """The patches that are similar to the prototype and lie near a matching one, with `margin` pixels around."""
        [record], threshold = load_distinct_patches([sample]), self._parameters["threshold"]
        prototype = normalize_rows(decode_weights(self._parameters["prototype"]))
        similarities = np.zeros((GRID_SIDE, GRID_SIDE))
        similarities.flat[record["cells"]] = normalize_rows(record["embeddings"]) @ prototype
        is_near = ndimage.maximum_filter(similarities, 3) >= threshold
        cells = is_near & (similarities >= _MIN_RELATIVE_SIMILARITY * threshold)
        return ndimage.maximum_filter(np.kron(cells, np.ones((_SCALE, _SCALE), bool)), 2 * margin + 1)


def _paste_region(pixels: Pixels, donor: Pixels, opacity: Floats) -> Pixels:
    return blend_pixels(pixels, resize_array(donor, pixels.shape), resize_array(opacity, pixels.shape))
