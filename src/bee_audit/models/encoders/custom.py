"""The user's own encoder object."""

from collections.abc import Iterator, Sequence
from typing import Any

from bee_audit.arrays import Floats, iterate_slices, normalize_rows
from bee_audit.cache.memoization import concatenate_blocks
from bee_audit.data import ImageSample, Sample
from bee_audit.models.encoders.validation import validate_embeddings
from bee_audit.progress import track_progress

_BATCH_SIZE = 256
_MIN_SIDE = 512


class CustomEncoder:
    """Wraps anything with `encode(list) -> array`, which is given strings or PIL images.

    Nothing is cached: no key could tell the object from another of its class, or from itself after more training.
    """

    def __init__(self, model: Any) -> None:
        self.name = f"custom:{type(model).__name__}"
        self._model = model
        self._width: int | None = None

    def embed(self, samples: Sequence[Sample]) -> Floats:
        return concatenate_blocks(self._encode_blocks(samples, "samples"), len(samples))

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        return concatenate_blocks(self._encode_blocks(phrases, "phrases"), len(phrases))

    def _encode_blocks(self, samples: Sequence[Sample], kind: str) -> Iterator[Floats]:
        source = f"Your encoder's embeddings of {kind}"
        with track_progress(f"Encoding {kind}", len(samples)) as advance:
            for part in iterate_slices(len(samples), _BATCH_SIZE):
                batch = [item.open(_MIN_SIDE) if isinstance(item, ImageSample) else item for item in samples[part]]
                output = self._model.encode(batch)
                if hasattr(output, "detach"):  # A torch tensor, perhaps on a GPU or in bfloat16.
                    output = output.detach().float().cpu()
                rows = validate_embeddings(output, source, count=len(batch), width=self._width, first_row=part.start)
                self._width = rows.shape[1]
                advance(len(batch))
                yield normalize_rows(rows)
