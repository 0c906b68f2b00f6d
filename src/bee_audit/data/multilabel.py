"""Parsing of multi-label cells and indicator columns."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from bee_audit.data.cells import cell_to_text, is_scalar
from bee_audit.data.columns import BOOLEAN_VALUES, INDICATOR_VALUES
from bee_audit.data.label_normalization import normalize_label
from bee_audit.data.table import Column
from bee_audit.errors import InputError

Tags = tuple[str, ...] | None
"""The labels of one row, as written. None where they are missing."""

_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
_SEPARATORS = "|;,"
# These also occur inside ordinary names ("very good", "Sci/Tech"), so they need more evidence.
_AMBIGUOUS_SEPARATORS = "+/ "


def parse_indicator_tags(
    columns: Mapping[str, Column], blank_as_negative: bool
) -> tuple[list[Tags], dict[str, set[int]]]:
    """From one column of 0 and 1 for each label. Also returns, by label, the indices whose value is unknown.

    A blank cell is unknown, unless `blank_as_negative` is set or the table never writes a negative value.
    """
    normalize = cache(normalize_label)
    values = {name: [normalize(cell_to_text(cell)) for cell in cells] for name, cells in columns.items()}
    has_negatives = any(INDICATOR_VALUES.get(value) is False for cells in values.values() for value in set(cells))
    known = {*INDICATOR_VALUES, *([""] if blank_as_negative or not has_negatives else [])}
    tags = [
        tuple(name for name, value in zip(values, row, strict=True) if INDICATOR_VALUES.get(value))
        if any(row)
        else None
        for row in zip(*values.values(), strict=True)
    ]
    unknown = {name: {row for row, value in enumerate(cells) if value not in known} for name, cells in values.items()}
    return tags, unknown


def decode_label_record(cell: object) -> object:
    """The value of a record with one key, such as Label Studio's `{"choices": [...]}`. Other cells are unchanged."""
    record = cell
    if isinstance(cell, str) and cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            record = json.loads(cell)
    return next(iter(record.values())) if isinstance(record, dict) and len(record) == 1 else cell


def parse_cell_tags(cells: Column, atomic_names: Collection[str]) -> list[Tags]:
    """From one column of labels, lists, list literals or delimited labels. `atomic_names` are never split."""
    converted = [_convert_cell(cell) for cell in cells]
    distinct = set(converted)
    texts = {value.strip() for value in distinct if isinstance(value, str) and value.strip()}
    separator = _infer_separator(texts, atomic_names)
    is_list_literal = bool(texts) and all(text[0] + text[-1] == "[]" and text not in atomic_names for text in texts)
    tags: dict[str | Tags, Tags] = {}
    for value in distinct:
        if not isinstance(value, str):
            tags[value] = value
        elif is_list_literal and value.strip():
            tags[value] = _parse_list_literal(value.strip()[1:-1])
        elif separator:
            tags[value] = _split_tags(value, separator)
        else:
            tags[value] = (value,) if value.strip() else None
    if _are_indicators([row for row in tags.values() if row is not None]):
        tags = {value: row and _list_set_indices(row) for value, row in tags.items()}
    return [tags[value] for value in converted]


def _convert_cell(cell: object) -> str | Tags:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, str):
        return cell_to_text(cell)
    if is_scalar(cell):
        return cell_to_text(cell) or None
    if isinstance(cell, list | tuple | set | frozenset) and all(map(is_scalar, cell)):
        return tuple(text for text in map(cell_to_text, cell) if text.strip())
    raise InputError(f"A label must be a name, a number or a flat list of those. Found a {type(cell).__name__}.")


def _parse_list_literal(content: str) -> tuple[str, ...]:
    """The items of `['a', 'b']` or `[0 1 0]`, as pandas writes a list to CSV."""
    if re.fullmatch(r"[\d.\s]*", content):
        return tuple(filter(None, (number.rstrip(".") for number in content.split())))
    return tuple(filter(None, ("".join(groups).strip() for groups in _LIST_ITEM.findall(content))))


def _split_tags(text: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for part in text.split(separator))))


def _infer_separator(texts: Collection[str], atomic_names: Collection[str]) -> str | None:
    """The label separator. Unlike the comma in "tench, Tinca tinca", it separates parts that recur."""
    for separator in _SEPARATORS + _AMBIGUOUS_SEPARATORS:
        if any(separator in text and text in atomic_names for text in texts):
            continue
        values = {frozenset(_split_tags(text.casefold(), separator)) for text in texts}
        joined = [parts for parts in values if len(parts) > 1]
        single_tags = {part for parts in values if len(parts) == 1 for part in parts}
        tag_counts = Counter(part for parts in values for part in parts)
        if separator in _AMBIGUOUS_SEPARATORS:
            evidence_count = sum(parts <= single_tags for parts in joined)
        else:
            evidence_count = sum(
                bool(parts & single_tags) or sum(tag_counts[part] > 1 for part in parts) > 1 for parts in joined
            )
        if joined and 2 * evidence_count >= len(joined):
            return separator
    return None


def _are_indicators(rows: Sequence[tuple[str, ...]]) -> bool:
    """Whether these are vectors such as (0, 1, 1), not lists of codes."""
    lengths = {len(row) for row in rows}
    return (
        len(lengths) == 1 and min(lengths) > 1 and all(flag.lower() in BOOLEAN_VALUES for row in rows for flag in row)
    )


def _list_set_indices(row: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(str(index) for index, flag in enumerate(row) if BOOLEAN_VALUES[flag.lower()])
