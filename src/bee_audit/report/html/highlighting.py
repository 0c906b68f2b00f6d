"""Split texts into plain and highlighted segments."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from bee_audit.results import Example, Flip

_CONTEXT_WORDS, _MAX_WORDS, _MAX_SEGMENTS = 12, 40, 24
_FIELD_BREAK = {"\u2029": "¦"}


class TextSegment(NamedTuple):
    """`tag` is the HTML element that marks the text, if any."""

    text: str
    tag: str = ""


def highlight_example(example: Example) -> Iterator[TextSegment]:
    offset = 0
    for start, end in sorted(example.spans):
        if end > offset:
            start = max(start, offset)
            yield from (TextSegment(example.text[offset:start]), TextSegment(example.text[start:end], "mark"))
            offset = end
    yield TextSegment(example.text[offset:])


def diff_flip(flip: Flip) -> list[TextSegment]:
    """Return a word diff of the edit, with long runs elided."""
    before, after = (text.translate(str.maketrans(_FIELD_BREAK)).split() for text in (flip.before, flip.after))
    opcodes = SequenceMatcher(None, before, after).get_opcodes()
    context = _CONTEXT_WORDS if len(opcodes) > 2 else _MAX_WORDS  # an edit at one end leaves room for more
    segments: list[TextSegment] = []
    for operation, start, end, new_start, new_end in opcodes:
        old, new = before[start:end], after[new_start:new_end]
        if operation == "equal":
            follows, precedes = bool(segments), (end, new_end) != (len(before), len(after))
            segments.append(TextSegment(_elide_words(old, context * follows, context * precedes)))
        else:
            changed = ((old, "del"), (new, "ins"))
            segments += [TextSegment(_elide_words(words, _MAX_WORDS, 0), tag) for words, tag in changed if words]
    return segments[:_MAX_SEGMENTS] + [TextSegment("…")] * (len(segments) > _MAX_SEGMENTS)


def select_smallest_flip(flips: Sequence[Flip]) -> Flip:
    """Select the edit with the smallest change in length, which is the easiest to verify."""
    return min(flips, key=lambda flip: abs(len(flip.after) - len(flip.before)))


def _elide_words(words: list[str], head_count: int, tail_count: int) -> str:
    if len(words) > head_count + tail_count + _CONTEXT_WORDS:
        words = [*words[:head_count], "…", *words[len(words) - tail_count :]]
    return " ".join(words)
