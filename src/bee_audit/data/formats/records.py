"""JSON, JSON Lines, and lists of dictionaries."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from bee_audit.data.cells import quote_text
from bee_audit.data.columns import contains_prose, is_categorical
from bee_audit.data.formats.grid import count_named_roles, create_column_names
from bee_audit.data.formats.image_labels import convert_image_labels
from bee_audit.data.names import SPLIT_WORDS, parse_split_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath
from bee_audit.data.table import Table, TableFormat, check_shape, create_nesting_error
from bee_audit.data.text_files import open_text, read_bounded_lines
from bee_audit.errors import InputError


def records_to_table(records: Iterable[object], name: str) -> Table:
    """A table with a column for each key. A record may lack some."""
    columns: dict[str, list[Any]] = {}
    count, layout = 0, "table"
    for count, record in enumerate(records, 1):
        if isinstance(record, str):
            record = {"text": record}
        elif isinstance(record, list):
            record, layout = dict(zip(create_column_names(len(record)), record, strict=True)), "headerless"
        if not isinstance(record, Mapping):
            raise InputError(f'Record {count} of {name} is not an object such as {{"text": ..., "label": ...}}.')
        check_shape(max(len(columns), len(record)), count, name)
        for key, cell in record.items():
            if (column := columns.get(str(key))) is None:
                column = columns[str(key)] = []
            column.extend([None] * (count - 1 - len(column)))
            column.append(cell)
    for column in columns.values():
        column.extend([None] * (count - len(column)))
    return Table(name, columns, style=TableFormat(layout=layout))


def columns_to_table(columns: Mapping[str, list[Any]], name: str) -> Table:
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{len(cells):,} in {quote_text(column)}" for column, cells in islice(columns.items(), 12))
        raise InputError(f"The columns of {name} differ in length: {lengths}.")
    return Table(name, columns)


def read_json(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    """The content, not the suffix, distinguishes JSON from JSON Lines: each occurs under both suffixes."""
    with open_text(path, options.encoding) as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        lines = ((number, line) for number, line in enumerate(read_bounded_lines(file, path), 1) if line.strip())
        head = [] if is_array else list(islice(lines, 2))
        if len(head) == 2 and head[1][1].startswith("{"):
            records = (_parse_json(line, path, number) for number, line in chain(head, lines))
            tables, suffix = [records_to_table(records, str(path))], ".jsonl" if suffix == ".json" else suffix
        else:
            file.seek(0)
            content = file.read()
            document = _parse_json(content, path, 1) if content.strip() else []
            tables, suffix = list(_document_to_tables(document, str(path), options)), ".json"
    return [replace(table, directory=path.parent, style=replace(table.style, suffix=suffix)) for table in tables]


def _parse_json(content: str, path: DataPath, first_line: int) -> object:
    try:
        return json.loads(content, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + content.rstrip().count("\n", 0, error.pos)
        raise InputError(
            f"Line {line} of {path} is not valid JSON ({error.msg.removesuffix(' at')}). "
            "JSON allows no comments, single quotes, code fences or comma after the last item."
        ) from error
    except RecursionError as error:
        raise create_nesting_error(str(path)) from error
    except ValueError as error:
        raise InputError(f"{path} holds a number that is too long to read.") from error


def _are_class_lists(arrays: Mapping[str, list[Any]], options: ReadOptions) -> bool:
    """Whether `arrays` is {class: [text, ...]}, and not {column: [cell, ...]}."""
    has_split_keys = all(map(parse_split_name, arrays))
    is_prose = contains_prose([cell for cells in arrays.values() for cell in cells[:20]])
    has_categories = any(map(is_categorical, arrays.values()))
    return is_prose and not (has_categories or has_split_keys or count_named_roles(list(arrays), options))


def _document_to_tables(document: object, name: str, options: ReadOptions) -> Iterator[Table]:
    if (table := convert_image_labels(document, name)) is not None:
        yield table
        return
    if not isinstance(document, dict):
        yield records_to_table(document if isinstance(document, list) else [document], name)
        return
    arrays = {key: value for key, value in document.items() if isinstance(value, list)}
    nested = {key: value for key, value in arrays.items() if value and isinstance(value[0], dict)}
    splits = {key: value for key, value in arrays.items() if parse_split_name(key) and isinstance([*value, 0][0], list)}
    if splits:  # {"train": [[text, label], ...], "oos_train": [...]}
        for key, records in splits.items():
            yield replace(records_to_table(records, f"{key!r} in {name}"), split=parse_split_name(key))
    elif nested and all(key.lower() in SPLIT_WORDS for key in nested):
        for key, records in nested.items():
            yield replace(records_to_table(records, f"{key!r} in {name}"), split=SPLIT_WORDS[key.lower()])
    elif len(nested) == 1:  # {"version": 1, "data": [...]}
        yield records_to_table(next(iter(nested.values())), name)
    elif document and all(isinstance(value, dict) for value in document.values()):
        # pandas writes {column: {row: cell}} by default, and {row: {column: cell}} on request.
        rows = dict.fromkeys(row for column in document.values() for row in column)
        if all(row.isdigit() for row in rows):
            check_shape(len(document), len(rows), name)
            yield columns_to_table({key: [column.get(row) for row in rows] for key, column in document.items()}, name)
        else:
            yield records_to_table(document.values(), name)
    elif len(arrays) == len(document) > 1 and _are_class_lists(arrays, options):
        yield records_to_table(({"text": text, "label": key} for key in arrays for text in arrays[key]), name)
    elif len(arrays) < len(document) and contains_prose(list(document)) and is_categorical(list(document.values())):
        yield Table(name, {"text": list(document), "label": list(document.values())})
    elif len(arrays) == len(document):
        yield columns_to_table(arrays, name)
    else:
        yield records_to_table([document], name)
