"""Split long texts into windows that fit a model's token limit."""

from collections.abc import Sequence
from itertools import pairwise

from tokenizers import Encoding, Tokenizer

# A boundary may move back by this many tokens to fall between words.
_MAX_SHIFT = 4


def split_into_windows(texts: Sequence[str], tokenizer: Tokenizer, max_tokens: int) -> list[list[tuple[str, int]]]:
    """For each text, its (window, token count) pairs, of about equal size and at most `max_tokens`."""
    encodings = tokenizer.encode_batch(list(texts), add_special_tokens=False)
    return [_split_text(text, encoding, max_tokens) for text, encoding in zip(texts, encodings, strict=True)]


def _split_text(text: str, encoding: Encoding, max_tokens: int) -> list[tuple[str, int]]:
    count = len(encoding)
    if count <= max_tokens:
        return [(text, max(count, 1))]
    words, offsets = encoding.word_ids, encoding.offsets
    # Reserve twice the shift, because a window that starts within a word may tokenize longer on its own.
    window_count = -(-count // max(max_tokens - 2 * _MAX_SHIFT, 1))
    boundaries = [
        next((i for i in range(target, max(target - _MAX_SHIFT, 0), -1) if words[i] != words[i - 1]), target)
        for target in (window * count // window_count for window in range(1, window_count))
    ]
    edges = [(0, 0), *((index, offsets[index][0]) for index in sorted(set(boundaries))), (count, len(text))]
    return [(text[start:end], last - first) for (first, start), (last, end) in pairwise(edges)]
