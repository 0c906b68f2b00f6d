"""The decoded images, subject masks and backgrounds of a dataset, cached and shared by all findings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import cast

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Ints, iterate_slices
from bee_audit.data import Dataset, ImageSample
from bee_audit.detectors.concepts import ConceptDetector
from bee_audit.editors.image.hole_filling import fill_region
from bee_audit.editors.image.localization import ObjectLocalizer
from bee_audit.editors.image.pixels import Pixels, decode_pixels, encode_pixels, isolate_on_gray
from bee_audit.editors.image.segmentation import Region
from bee_audit.editors.image.validation import EditValidator
from bee_audit.models.encoders import Encoder
from bee_audit.models.runtime.batching import map_in_threads, split_into_chunks
from bee_audit.models.runtime.hardware import get_cpu_count

PLACEBO_COUNT = 12
_SUBJECT_EXAMPLES = 24
_MAX_SUBJECT_SHARE, _MAX_HOLE_SHARE = 0.8, 0.55
_CACHE_SIZE = 512
_MAX_THREADS = 4

# Edits one dataset row. Returns None if the edit does not apply to it.
ImageTransform = Callable[[int, Generator], Pixels | ImageSample | None]


@dataclass(frozen=True)
class CueAddition:
    """One method of adding a cue. `create_placebos` lazily builds the same edit without the cue."""

    transform: ImageTransform
    create_placebos: Callable[[], Mapping[str, ImageTransform]]


@dataclass(frozen=True, eq=False)
class Background:
    """An image with its subject erased."""

    row: int
    pixels: Pixels
    embedding: Floats


class ImageEditContext:
    def __init__(self, dataset: Dataset, encoder: Encoder, embeddings: Floats, detector: ConceptDetector) -> None:
        self.dataset, self.encoder, self.embeddings, self.concept_detector = dataset, encoder, embeddings, detector
        # Only training images are donors, so that edits can be trained on. All findings share this order.
        donors = np.flatnonzero(~dataset.held_out & (dataset.original == np.arange(len(dataset.original))))
        self.donors: Ints = np.random.default_rng(0).permutation(donors)
        self.get_pixels = lru_cache(_CACHE_SIZE)(self._decode_pixels)
        self.get_subject = lru_cache(_CACHE_SIZE)(self._find_subject)
        self.is_movable = lru_cache(_CACHE_SIZE)(self._is_movable)
        self._get_erased_pixels = lru_cache(_CACHE_SIZE)(self._erase_subject)
        self._get_background = lru_cache(_CACHE_SIZE)(self._create_background)

    @cached_property
    def validator(self) -> EditValidator:
        return EditValidator(self.dataset, self.encoder, self.embeddings, self.concept_detector)

    def get_image(self, row: int) -> ImageSample:
        return cast(ImageSample, self.dataset.samples[row])

    def score_donors(self, concepts: Floats) -> Floats:
        """The similarity of each of `donors` to `concepts`."""
        direction, embeddings = self.validator.compute_direction(concepts), self.embeddings
        return np.concatenate([embeddings[rows] @ direction for rows in iterate_slices(len(embeddings))])[self.donors]

    def select_best_donors(self, concepts: Floats, count: int) -> list[int]:
        """Up to `count` donors that match `concepts`, by descending similarity."""
        best = self.donors[np.argsort(-self.score_donors(concepts))[:count]]
        return best[self.validator.detect_concepts(concepts, self.embeddings[best])].tolist()

    def segment_subjects(self, rows: Sequence[int]) -> None:
        """Segment `rows` in parallel, so that `get_subject` reads them from the cache."""
        self._localizer.compute_regions([self.get_image(row) for row in rows])

    def iterate_backgrounds(self, rows: Sequence[int]) -> Iterator[Background | None]:
        """Yield each row's background, or None. Hole filling is single-threaded, so rows run in parallel."""
        for chunk in split_into_chunks(rows, min(get_cpu_count(), _MAX_THREADS)):
            self.segment_subjects(chunk)
            erasable = [row for row in chunk if _is_erasable(self.get_subject(row))]
            erased = dict(zip(erasable, map_in_threads(self._get_erased_pixels, erasable), strict=True))
            yield from (self._get_background(row) if row in erased else None for row in chunk)

    @cached_property
    def _localizer(self) -> ObjectLocalizer:
        examples = [self.get_image(row) for row in self.donors[:_SUBJECT_EXAMPLES]]
        return ObjectLocalizer(self.encoder, self.validator.subjects, examples)

    def _decode_pixels(self, row: int) -> Pixels:
        return decode_pixels(self.get_image(row))

    def _find_subject(self, row: int) -> Region:
        return self._localizer.find_region(self.get_image(row))

    def _is_movable(self, row: int) -> bool:
        """Whether the subject is still recognizable when isolated on gray."""
        mask = self.get_subject(row).cutout_mask
        if not 0 < mask.mean() <= _MAX_SUBJECT_SHARE:
            return False
        isolated = self.encoder.embed([isolate_on_gray(self.get_pixels(row), mask)])
        return bool(self.validator.detect_preserved_subject(self.embeddings[[row]], isolated)[0])

    def _erase_subject(self, row: int) -> Pixels:
        return fill_region(self.get_pixels(row), self.get_subject(row).erase_mask)

    def _create_background(self, row: int) -> Background | None:
        """None if a subject is still detected after erasing."""
        pixels = self._get_erased_pixels(row)
        image = encode_pixels(pixels)
        if self._localizer.find_region(image).cutout_mask.any():
            return None
        return Background(row, pixels, self.encoder.embed([image])[0])


def _is_erasable(subject: Region) -> bool:
    return bool(subject.cutout_mask.any() and subject.erase_mask.mean() <= _MAX_HOLE_SHARE)
