"""Conversion of table cells to text, and their formatting in messages."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from PIL import Image

from bee_audit.data.image_sample import ImageSample

_LINE_END = re.compile("\r\n?|\u2029")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class UnusableCell:
    """A placeholder for a sample or label that cannot be used."""

    reason: str
    is_intended: bool = False
    """Whether the data or an option excludes the row, so that no limit on skipped rows applies."""


def cell_to_text(cell: object) -> str:
    """Only null and NaN become empty: the strings NA, None and nan are unchanged."""
    if type(cell) is str:  # Fast path.
        return cell
    if cell is None:
        return ""
    if isinstance(cell, float | np.floating):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return "" if math.isnan(cell) else str(int(cell)) if cell.is_integer() else str(cell)
    return str(cell)


def clean_text(cell: object) -> str:
    """Normalize to NFC and LF line ends, and replace lone surrogates, which tokenizers reject."""
    text = cell_to_text(cell)
    if text.isascii() and "\r" not in text:
        return text
    return unicodedata.normalize("NFC", _LONE_SURROGATE.sub("\ufffd", _LINE_END.sub("\n", text)))


def is_blank(cell: object) -> bool:
    return is_scalar(cell) and not cell_to_text(cell).strip()


def is_scalar(cell: object) -> bool:
    """Whether the cell holds one value, not a list, a record, bytes or an image."""
    return isinstance(cell, str) or not isinstance(cell, Collection | Image.Image | ImageSample)


def take_nonblank_cells(cells: Iterable[object], count: int = 200) -> list[object]:
    """The first `count` non-blank cells, for type inference."""
    return list(islice((cell for cell in cells if not is_blank(cell)), count))


def quote_text(text: str, width: int = 60) -> str:
    """`text` truncated to `width`, with control characters escaped."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def format_list(texts: Collection[str], max_items: int = 12) -> str:
    more = f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    return ", ".join(quote_text(text) for text in islice(texts, max_items)) + more
