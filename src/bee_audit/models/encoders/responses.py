"""An encoder for preference data."""

from collections.abc import Sequence

from bee_audit.arrays import Floats
from bee_audit.data import FIELD_SEPARATOR, Sample
from bee_audit.models.encoders.protocols import Encoder


class ResponseEncoder:
    """Embeds the prompt and the response. With the other response too, both rows of a pair would embed alike."""

    def __init__(self, encoder: Encoder) -> None:
        self.name, self._encoder = encoder.name, encoder

    def embed(self, samples: Sequence[Sample]) -> Floats:
        return self._encoder.embed([FIELD_SEPARATOR.join(str(text).split(FIELD_SEPARATOR)[:2]) for text in samples])

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        return self._encoder.embed_phrases(phrases)
