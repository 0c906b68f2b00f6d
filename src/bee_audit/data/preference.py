"""Preference tables. Each input row gives two samples: one of class `chosen`, and its mirror of class `rejected`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bee_audit.data.cells import UnusableCell, clean_text, take_nonblank_cells
from bee_audit.data.chat import format_messages, parse_messages
from bee_audit.data.columns import INDICATOR_VALUES, SampleColumns, find_columns_by_key
from bee_audit.data.limits import MAX_TEXT_CHARACTERS
from bee_audit.data.names import PREFERENCE_CLASSES
from bee_audit.data.options import ReadOptions
from bee_audit.data.samples import FIELD_SEPARATOR, Sample
from bee_audit.data.table import Column, Table
from bee_audit.errors import InputError

PREFERENCE_FIELDS = ("prompt", "response", "other response")
"""The fields of preference data. The class of a row describes its response; the other two fields are context."""

_PROMPT_NAMES = ("prompt", "question", "instruction", "query", "input", "conversations", "messages", "context")
_RESPONSE_PATTERNS = ("{}", "{}response", "response{}", "{}answer", "{}completion", "text{}", "{}text")
_MIN_PROMPT_GROUP_COUNT = 50


def find_preference_columns(table: Table, options: ReadOptions) -> SampleColumns | None:
    """The prompt column, if there is one, and the chosen and rejected columns. None for any other table."""
    if options.text_column or options.image_column or options.label_column or options.layout == "table":
        return None
    chosen, rejected = (
        _find_first_column(table, [pattern.format(name) for pattern in _RESPONSE_PATTERNS])
        for name in PREFERENCE_CLASSES
    )
    if not (chosen and rejected) or all(
        str(cell).lower() in INDICATOR_VALUES for cell in take_nonblank_cells(table.columns[chosen[0]])
    ):
        return None
    return SampleColumns("text", (*_find_first_column(table, _PROMPT_NAMES), *chosen, *rejected))


def read_pairs(table: Table, columns: Sequence[str], rows: Sequence[int]) -> list[Sample | UnusableCell]:
    """The sample of class `chosen` for each of `rows`."""
    samples: list[Sample | UnusableCell] = []
    for row in rows:
        prompt, chosen, rejected = _parse_pair([table.columns[column][row] for column in columns])
        if max(map(len, (prompt, chosen, rejected))) > MAX_TEXT_CHARACTERS:
            raise InputError(f"A text in row {row + 1} is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
        if not (chosen.strip() and rejected.strip()):
            samples.append(UnusableCell("a response is empty"))
        elif chosen == rejected:
            samples.append(UnusableCell("both responses are the same"))
        else:
            samples.append(FIELD_SEPARATOR.join((prompt, chosen, rejected)))
    return samples


def swap_responses(sample: Sample) -> str:
    prompt, response, other_response = str(sample).split(FIELD_SEPARATOR, 2)
    return FIELD_SEPARATOR.join((prompt, other_response, response))


def get_group_texts(samples: Sequence[Sample]) -> list[str]:
    """The text that identifies each sample's split group: its prompt or, with too few prompts to split, its pair."""
    fields = [str(sample).split(FIELD_SEPARATOR) for sample in samples]
    if len({prompt for prompt, *_ in fields}) >= _MIN_PROMPT_GROUP_COUNT:
        return [prompt for prompt, *_ in fields]
    return [FIELD_SEPARATOR.join([prompt, *sorted(responses)]) for prompt, *responses in fields]


def select_pairs(samples: Sequence[Sample], labels: Sequence[int], rows: Sequence[int]) -> dict[int, str]:
    """By index into `samples`, the pairs to export with the chosen response first. A mirrored sample is left out."""
    counts: Counter[tuple[int, str, int]] = Counter()
    pairs = {}
    for index, (sample, label, row) in enumerate(zip(samples, labels, rows, strict=True)):
        pair = swap_responses(sample) if label else str(sample)
        counts[row, pair, label] += 1
        if counts[row, pair, label] > counts[row, pair, 1 - label]:
            pairs[index] = pair
    return pairs


def format_pair_cells(pairs: Sequence[str], original_columns: Mapping[str, Column]) -> dict[str, Column]:
    """The cells that hold `pairs`, in the form of `original_columns`. An unchanged text keeps its cell."""
    rows = []
    for pair, cells in zip(pairs, zip(*original_columns.values(), strict=True), strict=True):
        texts, original_texts = pair.split(FIELD_SEPARATOR, 2), _parse_pair(cells)
        is_new = cells[-1] is None
        if is_new and len(cells) == 2:
            texts = [texts[0] + text for text in texts]
        fields = zip(cells, original_texts[-len(cells) :], texts[-len(cells) :], strict=True)
        rows.append([text if is_new else _replace_text(cell, original, text) for cell, original, text in fields])
    return {name: [row[index] for row in rows] for index, name in enumerate(original_columns)}


def _find_first_column(table: Table, keys: Sequence[str]) -> list[str]:
    return [column for key in keys for column in find_columns_by_key(table.columns, {key})][:1]


def _parse_pair(cells: Sequence[Any]) -> tuple[str, str, str]:
    """The prompt and the two responses. Turns that both responses start with are part of the prompt."""
    prompt = _join_turns(cells[0]) if len(cells) == 3 else ""
    chosen, rejected = map(parse_messages, cells[-2:])
    if chosen and rejected:
        prompt = prompt or _join_turns(chosen[:-1])
        return prompt, clean_text(chosen[-1]["content"]), clean_text(rejected[-1]["content"])
    first, second = map(_join_turns, cells[-2:])
    start = 0 if prompt else os.path.commonprefix([first, second]).rfind("\n") + 1  # noqa: RUF071
    return prompt or first[:start], first[start:], second[start:]


def _join_turns(cell: object) -> str:
    messages = parse_messages(cell)
    return clean_text(cell if messages is None else "\n".join(message["content"] for message in messages))


def _replace_text(cell: Any, original: str, text: str) -> Any:
    if text == original:
        return cell
    if messages := parse_messages(cell):
        earlier_turns = original.removesuffix(clean_text(messages[-1]["content"]))
        return format_messages(cell, {len(messages) - 1: text.removeprefix(earlier_turns)})
    return clean_text(cell).removesuffix(original) + text
