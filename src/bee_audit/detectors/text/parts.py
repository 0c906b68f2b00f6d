"""Parts of a text sample for partial-input baselines: each field alone, and function words alone."""

from collections.abc import Callable, Sequence
from functools import partial

from scipy import sparse

from bee_audit.data import Sample
from bee_audit.detectors.text.fields import list_searched_fields, read_field
from bee_audit.detectors.text.style import (
    CLOSED_CLASS_WORDS,
    build_presence_matrix,
    list_frequent_tokens,
    tokenize_texts,
)

_MAX_VOCABULARY = 1_000


def get_text_parts(field_names: Sequence[str]) -> dict[str, Callable[[Sequence[Sample]], sparse.csr_array]]:
    """The feature extractor of each part, by the part's name."""
    fields = list_searched_fields(field_names)
    parts = {field.name: partial(_extract_words, position=field.position) for field in fields if field.name}
    position = fields[0].position if len(fields) == 1 else None
    return {**parts, "function words": partial(_extract_function_words, position=position)}


def _extract_words(samples: Sequence[Sample], position: int | None) -> sparse.csr_array:
    token_lists = tokenize_texts(read_field(samples, position))
    return build_presence_matrix(token_lists, list_frequent_tokens(token_lists, 2, _MAX_VOCABULARY))


def _extract_function_words(samples: Sequence[Sample], position: int | None) -> sparse.csr_array:
    return build_presence_matrix(tokenize_texts(read_field(samples, position)), sorted(CLOSED_CLASS_WORDS))
