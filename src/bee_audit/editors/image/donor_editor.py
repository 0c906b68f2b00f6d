"""The base of image editors that estimate a cue from donor images, and copy it at the strength that it has there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Mask
from bee_audit.data import ImageSample
from bee_audit.editors.image.pixels import Pixels
from bee_audit.results import Cue

MAX_ERASED_SHARE = 0.15  # Erasing more of an image could remove its subject.
_MIN_SIDE = 384

PixelEdit = Callable[[Pixels, Generator], Pixels]


class DonorEditor(ABC):
    """`matching` and `others` are training images with and without `cue`.

    The methods yield candidates in order of preference. The caller keeps the first that the cue's detector confirms.
    """

    def __init__(self, cue: Cue, matching: Sequence[ImageSample], others: Sequence[ImageSample]) -> None:
        self._parameters, self._matching, self._others = cue.parameters, matching, others

    @abstractmethod
    def generate_additions(self, pixels: Pixels, rng: Generator) -> Iterator[Pixels]: ...

    @abstractmethod
    def generate_removals(self, sample: ImageSample) -> Iterator[Pixels]: ...

    def create_placebos(self) -> dict[str, PixelEdit]:
        """Controls by name, if photometric adjustments are not comparable to this editor's additions."""
        return {}


def load_source_pixels(sample: ImageSample) -> Pixels:
    """Only a large image is reduced, because resampling destroys pixel-level cues."""
    image = sample.open(_MIN_SIDE)
    return np.asarray(image.reduce(max(1, min(image.size) // _MIN_SIDE)))


def inpaint_region(pixels: Pixels, mask: Mask) -> Pixels:
    return np.asarray(cv2.inpaint(pixels, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA), np.uint8)
