"""Split and splice texts at sentences and words, preserving capitalization, articles and spacing."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import regex

from bee_audit.detectors.text.formatting import FINAL_PUNCTUATION

Span = tuple[int, int]
# Maps (lower-case span, following text) to the new text. An empty result deletes the span.
Replacement = Callable[[str, str], str]

_MAX_INSERTION_OFFSET = 400  # characters; many models read only the start of a long text
_BOUNDARY = regex.compile(
    r"(?<!\b(?:\p{Lu}|Dr|Mrs?|M[sx]|St|Prof|Ph\.D|vs|e\.g|i\.e))[.!?…]+[\"”’)]*\s+"
    r"|[。！？]+\s*|\s*(?:\n|\u2029|<br ?/?>)\s*"
)
# Matches after a line break within a sentence: the previous line is full, or the next starts in lower case.
_SOFT_LINE_WRAP = regex.compile(
    r"(?<=[^\s.!?…。！？](?<![.!?…][\"”’)]+)[ \t]*\r?\n[ \t]*)"
    r"(?:\p{Ll}|(?<=(?:^|\n).{40,100}\n[ \t]*)[\w\"(])"
)
_VOWEL_SOUND = regex.compile(r"(?!one|eu|uni|us[eu])[aeiou]|hour|honest")
_ARTICLE = regex.compile(r"\b([Aa])n?(\s+)$")


def split_sentences(text: str) -> list[str]:
    """Split losslessly: the concatenation of the result is `text`."""
    offsets = [0, *(match.end() for match in _BOUNDARY.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(offsets) if start < end]


def add_final_punctuation(text: str) -> str:
    return text.rstrip() if regex.search(FINAL_PUNCTUATION, text) else text.rstrip().rstrip(",;:") + "."


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:] if text[:2].islower() or len(text) == 1 else text


def insert_phrases(text: str, phrases: Sequence[str], rng: np.random.Generator) -> str:
    """Insert each phrase at a random sentence boundary. One that ends in a comma prefixes the next sentence."""
    pieces = split_sentences(text)
    starts = np.cumsum([0, *map(len, pieces)])
    positions = rng.integers(int((starts <= _MAX_INSERTION_OFFSET).sum()), size=len(phrases))
    for position, phrase in sorted(zip(positions, phrases, strict=True), reverse=True):
        if pieces and phrase.endswith(","):
            position = min(position, len(pieces) - 1)
        while position and _SOFT_LINE_WRAP.match(text, pos=int(starts[position])):
            position -= 1
        if pieces and phrase.endswith(","):
            pieces[position] = regex.sub(r"^(?!I\b)\p{Lu}(?!\p{Lu})", lambda m: m[0].lower(), pieces[position])
        elif pieces and position == len(pieces):
            pieces[-1] = add_final_punctuation(pieces[-1]) + " "
        pieces.insert(position, phrase + " ")
    return "".join(pieces).rstrip()


def replace_spans(text: str, spans: Sequence[Span], replacement: Replacement, *, is_english: bool = False) -> str:
    for start, end in reversed(spans):
        before, old, after = text[:start], text[start:end], text[end:]
        if new := replacement(old.lower(), after):
            if is_english:
                before = _ARTICLE.sub(r"\1n\2" if _VOWEL_SOUND.match(new) else r"\1\2", before)
            text = before + _match_case(new, old) + after
        else:
            text = _join_after_deletion(before, after, capitalize=old[0].isupper())
    return text


def _match_case(new: str, old: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return capitalize_first(new) if old[0].isupper() else new


def _join_after_deletion(before: str, after: str, *, capitalize: bool) -> str:
    """Join the text around a deleted word, dropping the word's punctuation."""
    if not before.strip() or regex.search(r"[.!?\n]\s*$", before):
        after = regex.sub(r"^[\s,.;:!?]+", "", after)
        return before + (capitalize_first(after) if capitalize else after)
    if regex.match(r"\s*(?:[,.;:!?)]|$)", after):
        return before.rstrip(" ,") + after.lstrip(" ")
    return before + (after.lstrip(" ") if before[-1].isspace() else after)
