"""Identify the language of a corpus."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import regex

from bee_audit.cache import get_or_compute_texts
from bee_audit.data import hash_sample

_NAMESPACE = "languages-1"  # increment when `_identify_language` changes
_SAMPLE_SIZE = 300
_MAX_CHARACTERS = 400
_MAX_FOREIGN_SHARE = 0.25  # below 1/3, to allow for sampling error and unidentifiable texts
_ENGLISH_ODDS = 10  # minimum odds against English, because slang and names resemble many languages
_SHORT_TEXT_LENGTH = 20
_MIN_SHORT_TEXT_SUPPORT = 0.1
_NO_LANGUAGE = "zxx"
_NON_PROSE_PATTERN = regex.compile(r"https?://\S+|\S*[@#]\w\S*|<[^<>]*>|&\w+;|[^\p{L}\p{M}'’]")


def detect_language(texts: Sequence[str]) -> str:
    """The majority ISO 639 code. "en" requires few texts in other languages, or no text with a letter."""
    rows = random.Random(0).sample(range(len(texts)), min(len(texts), _SAMPLE_SIZE))
    prose = [" ".join(_NON_PROSE_PATTERN.sub(" ", texts[row][:_MAX_CHARACTERS]).lower().split()) for row in rows]
    prose = [text for text in prose if text]

    def identify_languages(indices: list[int]) -> list[str]:
        return [_identify_language(prose[index]) for index in indices]

    # Cached, because the identifier takes a second to load.
    languages = get_or_compute_texts(
        _NAMESPACE, list(map(hash_sample, prose)), identify_languages, "Languages", chunk_size=_SAMPLE_SIZE
    )
    support, min_support = Counter(languages), _MIN_SHORT_TEXT_SUPPORT * len(prose)
    # Short texts such as "omg lol" are assigned to arbitrary languages, so they need a minimum support.
    foreign = Counter(
        language
        for text, language in zip(prose, languages, strict=True)
        if language not in ("en", _NO_LANGUAGE)
        and (not text.isascii() or len(text) > _SHORT_TEXT_LENGTH or support[language] >= min_support)
    )
    return foreign.most_common(1)[0][0] if foreign.total() > _MAX_FOREIGN_SHARE * len(prose) else "en"


def _identify_language(text: str) -> str:
    probabilities = dict(_load_identifier().rank(text))
    best = max(probabilities, key=probabilities.__getitem__)
    return best if probabilities[best] > _ENGLISH_ODDS * probabilities["en"] else "en"


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
