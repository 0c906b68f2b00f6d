"""Adapters for records that nest or qualify their label: Label Studio, Prodigy, spaCy, chat, and pixel lists."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bee_audit.data.cells import cell_to_text, take_nonblank_cells
from bee_audit.data.chat import format_messages, parse_messages
from bee_audit.data.columns import find_columns_by_key, is_categorical
from bee_audit.data.formats.records import records_to_table
from bee_audit.data.names import LABEL_NAMES, PREFERENCE_CLASSES
from bee_audit.data.options import ReadOptions
from bee_audit.data.table import Column, Table, TableFormat
from bee_audit.results import Note

_CHAT_COLUMNS = ("messages", "conversations", "conversation", "contents")
_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
_PRODIGY_HASHES = ("_input_hash", "_task_hash")
_MIN_MULTILABEL_SHARE = 0.1
_PIXELS = re.compile(r"[\[\s]*+(?:\d{1,3}+(?:[\s,\[\]]++|$)){16,}+")


def adapt_table(table: Table, options: ReadOptions) -> Table:
    """`table` with plain sample and label columns, if it is in a known layout."""
    if options.layout != "table":
        for adapt in (_adapt_label_studio, _adapt_prodigy, _adapt_spacy_pairs, _adapt_chat, _adapt_pixels):
            if (adapted := adapt(table, options)) is not None:
                return adapted
    return table


def restore_columns(cells: dict[str, Column], layout: str, input_columns: Mapping[str, Column]) -> dict[str, Column]:
    """The inverse of `adapt_table`, for the layouts that can hold new rows."""
    if layout == "chat":
        column = next(name for name in _CHAT_COLUMNS if name in cells)
        rows = zip(cells[column], cells.pop("text"), cells.pop("label"), strict=True)
        cells[column] = [_format_chat(*row) for row in rows]
    elif layout == "Prodigy" and "accept" in cells:
        cells["accept"] = [label if isinstance(label, list) else [label] for label in cells.pop("label")]
        cells["answer"] = ["accept"] * len(cells["accept"])
    elif layout == "Prodigy":
        answers = zip(input_columns["label"], input_columns["answer"], strict=True)
        negatives = {label for label, answer in answers if answer == "reject"}
        cells["answer"] = ["reject" if label in negatives else "accept" for label in cells["label"]]
        cells["label"] = [label.removeprefix("not ") if label in negatives else label for label in cells["label"]]
    return cells


def _contains_records(table: Table, column: str) -> bool:
    head = take_nonblank_cells(table.columns.get(column, ()))
    return bool(head) and all(isinstance(cell, dict) for cell in head)


def _list_records(cell: object) -> list[dict[str, Any]]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


def _adapt_label_studio(table: Table, options: ReadOptions) -> Table | None:
    """One column for each classification control. The ground truth wins, else the majority of the annotations."""
    column = next((name for name in ("annotations", "completions") if name in table.columns), None)
    if column is None or not _contains_records(table, "data"):
        return None
    votes = []
    for cell in table.columns[column]:
        valid = [each for each in _list_records(cell) if not (each.get("was_cancelled") or each.get("skipped"))]
        votes.append(
            Counter(
                vote for each in [a for a in valid if a.get("ground_truth")] or valid for vote in _list_choices(each)
            )
        )
    controls = list(dict.fromkeys(control for counts in votes for control, _ in counts))
    records, excluded_rows = [], {}
    for row, (data, counts) in enumerate(zip(table.columns["data"], votes, strict=True)):
        record = {"id": table.columns["id"][row]} if "id" in table.columns else {}
        record |= data if isinstance(data, dict) else {}
        for control in controls:
            ranked = [(choices, count) for (name, choices), count in counts.most_common() if name == control]
            is_tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
            choices = list(ranked[0][0]) if ranked and not is_tied else [None]
            name = "label" if len(controls) == 1 and options.label_column != control else control
            record[name] = choices[0] if len(choices) == 1 else choices
            if is_tied and len(controls) == 1:
                excluded_rows[row] = "its annotators disagree"
        if controls and not counts:
            excluded_rows[row] = "the task is not annotated"
        records.append(record)
    columns = records_to_table(records, table.name).columns
    return replace(table, columns=columns, style=TableFormat(layout="Label Studio"), excluded_rows=excluded_rows)


def _list_choices(annotation: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name of each control of a Label Studio annotation, with its sorted choices. Regions are ignored."""
    for result in _list_records(annotation.get("result")):
        value = result.get("value")
        if isinstance(value, dict) and len(value) == 1 and value.keys() <= {"choices", "taxonomy", "rating"}:
            (choices,) = value.values()
            paths = choices if isinstance(choices, list) else [choices]
            names = (" > ".join(map(str, path)) if isinstance(path, list) else cell_to_text(path) for path in paths)
            yield str(result.get("from_name")), tuple(sorted(names))


def _adapt_prodigy(table: Table, options: ReadOptions) -> Table | None:
    """A rejected label is a negative of that label, which is a class only if the export has no other label."""
    answers = table.columns.get("answer", ())
    if (
        not take_nonblank_cells(answers, 1)
        or not all(cell_to_text(answer) in ("", *_PRODIGY_ANSWERS) for answer in answers)
        or not {"label", "accept"} & table.columns.keys()
        or options.label_column not in (None, "label", "accept")
    ):
        return None
    columns = {name: cells for name, cells in table.columns.items() if name not in _PRODIGY_HASHES}
    reasons = {"reject": "the annotator rejected its label", "ignore": "the annotator ignored it"}
    style = replace(table.style, layout="Prodigy")
    if "accept" in columns:
        labels = list(columns["accept"])
    else:
        labels = list(map(cell_to_text, columns["label"]))
        names = sorted(set(labels) - {""})
        accepted = defaultdict(set)
        for task, label, answer in zip(table.columns.get("text", range(len(table))), labels, answers, strict=True):
            if answer == "accept":
                accepted[str(task)].add(label)
        if len(names) == 1:
            del reasons["reject"]
            labels = [
                f"not {name}" if answer == "reject" else name for name, answer in zip(labels, answers, strict=True)
            ]
        elif sum(len(each) > 1 for each in accepted.values()) > _MIN_MULTILABEL_SHARE * len(accepted):
            del reasons["reject"], columns["answer"]
            columns["label"] = [{name: int(answer == "accept")} for name, answer in zip(labels, answers, strict=True)]
            labels, style = list(columns["label"]), replace(style, layout="Prodigy, one question per label")
    excluded_rows = {
        row: reasons.get(answer, "the task is not annotated")
        for row, answer in enumerate(answers)
        if answer in reasons or not answer
    }
    columns["label"] = [None if row in excluded_rows else label for row, label in enumerate(labels)]
    return replace(table, columns=columns, style=style, excluded_rows=excluded_rows)


def _adapt_spacy_pairs(table: Table, options: ReadOptions) -> Table | None:
    """spaCy's `[text, {"cats": {...}}]`. A `cats` key beside `text` needs no adapter."""
    if len(table.columns) != 2 or not _contains_records(table, "column2"):
        return None
    categories = [cell.get("cats") if isinstance(cell, dict) else None for cell in table.columns["column2"]]
    columns = {"text": next(iter(table.columns.values())), "cats": categories}
    return replace(table, columns=columns, style=replace(table.style, layout="table")) if any(categories) else None


def _adapt_chat(table: Table, options: ReadOptions) -> Table | None:
    """The last user turn is the text and the reply is the label. Beside a label column, all turns are the text."""
    if all(any(map(parse_messages, table.columns.get(name, ())[:1])) for name in ("prompt", "completion")):
        rows = zip(table.columns["prompt"], table.columns["completion"], strict=True)
        messages = [[*(parse_messages(prompt) or ()), *(parse_messages(reply) or ())] for prompt, reply in rows]
        others = {name: cells for name, cells in table.columns.items() if name not in ("prompt", "completion")}
        table = replace(table, columns={"messages": messages, **others}, style=TableFormat(".jsonl"))
    column = next((name for name in _CHAT_COLUMNS if name in table.columns), None)
    if column is None or find_columns_by_key(table.columns, {"text", *PREFERENCE_CLASSES}):
        return None
    chats = [parse_messages(cell) or [] for cell in table.columns[column]]
    if not any(chats):
        return None
    turns = [[None if index is None else chat[index]["content"] for index in _find_exchange(chat)] for chat in chats]
    label_keys = LABEL_NAMES[0] if is_categorical([reply for _, reply in turns]) else set[str]().union(*LABEL_NAMES)
    if options.label_column not in (None, "label") or find_columns_by_key(table.columns, label_keys):
        texts = ["\n".join(turn["content"] for turn in chat if turn["role"] != "system") for chat in chats]
        columns = {name: cells for name, cells in table.columns.items() if name != column}
        name = column if column in options.text_column else "text"
        return replace(table, columns={name: texts, **columns}, style=TableFormat(layout="labelled conversations"))
    columns = {**table.columns, "text": [text for text, _ in turns], "label": [label for _, label in turns]}
    long_count = sum(sum(turn["role"] == "user" for turn in chat) > 1 for chat in chats)
    notes = [Note(f"Only the last exchange is read in {long_count:,} chats that have several.")] if long_count else []
    return replace(table, columns=columns, style=replace(table.style, layout="chat"), notes=(*table.notes, *notes))


def _find_exchange(chat: list[dict[str, str]]) -> tuple[int | None, int | None]:
    """The indices of the last user turn and of the last assistant turn after it."""
    last = {turn["role"]: index for index, turn in enumerate(chat)}
    user, assistant = last.get("user"), last.get("assistant", -1)
    return user, assistant if user is not None and assistant > user else None


def _format_chat(cell: object, text: str, label: str) -> object:
    cell = cell or [{"role": "user"}, {"role": "assistant"}]
    indices = _find_exchange(parse_messages(cell) or [])
    return format_messages(
        cell, {index: new for index, new in zip(indices, (text, label), strict=True) if index is not None}
    )


def _adapt_pixels(table: Table, options: ReadOptions) -> Table | None:
    """An `image_column` whose cells list the 8-bit pixels of a square grey or RGB image, as FER-2013 does."""
    columns = table.find_matching_columns(options.image_column) if options.image_column else []
    head = take_nonblank_cells(table.columns[columns[0]], 1) if columns else []
    if not (head and isinstance(head[0], str | list) and _PIXELS.fullmatch(str(head[0]))):
        return None
    images = []
    for cell in map(cell_to_text, table.columns[columns[0]]):
        pixels = np.array(re.findall(r"\d+", cell) if _PIXELS.fullmatch(cell) else [], dtype=np.int64)
        shapes = [(side, side, *rest) for rest in ((), (3,)) for side in [math.isqrt(len(pixels) // math.prod(rest))]]
        shape = next((shape for shape in shapes if math.prod(shape) == len(pixels)), None)
        is_valid = len(pixels) and shape and pixels.max() <= 255
        # The image reader reports an array of another type or shape.
        images.append(pixels.astype(np.uint8).reshape(shape or -1) if is_valid else pixels.reshape(1, 1, -1))
    return replace(table, columns={**table.columns, columns[0]: images}, style=TableFormat(layout="pixel lists"))
