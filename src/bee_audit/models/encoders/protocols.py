"""The interfaces of encoders."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from bee_audit.arrays import Floats
from bee_audit.data import ImageSample, Sample


@runtime_checkable
class Encoder(Protocol):
    """Puts samples and phrases into one space, as float32 rows of length 1."""

    name: str

    def embed(self, samples: Sequence[Sample]) -> Floats: ...

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        """Class names and concepts."""
        ...


@runtime_checkable
class PatchEncoder(Encoder, Protocol):
    """An image encoder with patch embeddings, on a grid that covers the whole image. They are not cached."""

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        """[n, rows, columns, width]: each patch's unit vector in the space of `embed_phrases`."""
        ...
