"""Tokenization for any script."""

import unicodedata
from collections.abc import Iterable

import regex

# The patterns are read by both `regex` and Polars, so they keep to the syntax that the two share.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"[\w&&[^{UNSPACED_SCRIPTS}\uFE0F\u200D]]"
_EMOJI = r"[\U0001F1E6-\U0001F1FF]{2}|\p{Extended_Pictographic}"
WORD_PATTERN = rf"[{UNSPACED_SCRIPTS}]\p{{M}}*|{_EMOJI}|[#@]?{_LETTER}+(?:['’](?:t|m|re|ve|ll|d)\b)?"
BREAK_PATTERN = r"[.,;:!?()\[\]{}<>\"|\n。、，！？：；「」（）]"
POSSESSIVE_PATTERN = r"['’]s\b"

_WORD_REGEX = regex.compile(f"{POSSESSIVE_PATTERN}|({WORD_PATTERN})", regex.V1 | regex.IGNORECASE)
_WORD_OR_BREAK_REGEX = regex.compile(f"{POSSESSIVE_PATTERN}|({WORD_PATTERN}|{BREAK_PATTERN})", regex.V1)
_UNSPACED_GAP_REGEX = regex.compile(rf"(?<=[{UNSPACED_SCRIPTS}]\p{{M}}*) (?=[{UNSPACED_SCRIPTS}])")


def _normalize_text(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


def tokenize_text(text: str) -> list[str]:
    """Lower-case words, emoji, hashtags and handles. In scripts without spaces each character is a token."""
    return [word for word in _WORD_REGEX.findall(_normalize_text(text)) if word]


def tokenize_with_breaks(phrase: str) -> list[str]:
    """Like `tokenize_text`, but keeps inner punctuation: "amazon.com" differs from "amazon com"."""
    tokens = [token for token in _WORD_OR_BREAK_REGEX.findall(_normalize_text(phrase)) if token]
    word_indices = [index for index, token in enumerate(tokens) if tokenize_text(token)]
    return tokens[word_indices[0] : word_indices[-1] + 1] if word_indices else []


def detokenize_phrase(tokens: str) -> str:
    """Remove the spaces between the tokens of scripts that are written without spaces."""
    return _UNSPACED_GAP_REGEX.sub("", tokens)


def find_spans(text: str, concepts: Iterable[str]) -> list[tuple[int, int]]:
    """The non-overlapping character ranges of `concepts` in `text`, preferring the longest match."""
    phrases = {tuple(tokenize_text(concept)) for concept in concepts} - {()}
    lengths = sorted({len(phrase) for phrase in phrases}, reverse=True)
    matches = [match for match in _WORD_REGEX.finditer(text) if match[1]]
    words = [_normalize_text(match[1]) for match in matches]
    spans, start = [], 0
    while start < len(words):
        length = next((n for n in lengths if start + n <= len(words) and tuple(words[start : start + n]) in phrases), 0)
        if length:
            spans.append((matches[start].start(), matches[start + length - 1].end()))
        start += length or 1
    return spans
