"""CSV and other delimited text. Every cell stays text, so that 007 and NA are never reinterpreted."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from typing import Any, TextIO

from bee_audit.data.formats.grid import (
    HEADER_SEARCH_ROWS,
    Row,
    count_named_roles,
    create_column_names,
    find_header_index,
    grid_to_columns,
    has_header,
)
from bee_audit.data.limits import MAX_TEXT_CHARACTERS
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath
from bee_audit.data.table import Table, TableFormat, check_shape
from bee_audit.data.text_files import open_text, read_bounded_lines
from bee_audit.errors import InputError, Parameter

_DELIMITERS = ",\t;|"
_MIN_UNIFORM_SHARE = 0.9
_MIN_ROWS_PER_VALUE = 4


class _MalformedError(InputError):
    """The quotes or the number of cells are wrong, for the dialect that was tried."""


def read_delimited(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    with _raise_field_size_limit(), open_text(path, options.encoding) as file:
        lines = list(islice(read_bounded_lines(file, path), 4 * HEADER_SEARCH_ROWS))
        # The suffix only breaks ties: .csv files often hold semicolons or tabs.
        delimiters = "\t" + _DELIMITERS if suffix in (".tsv", ".tab") else _DELIMITERS
        heads = {delimiter: _parse_head(lines, delimiter) for delimiter in delimiters}
        delimiter = max(heads, key=lambda delimiter: _score_delimiter(heads[delimiter], options))
        head = heads[delimiter]
        start = find_header_index(head, options)
        is_padded = bool(head) and len(head[start]) > 1 and all(name.startswith(" ") for name in head[start][1:])
        dialect = {"delimiter": delimiter, "skipinitialspace": is_padded}
        if options.quoting or delimiter != "\t":
            quoting = csv.QUOTE_NONE if options.quoting == "none" else csv.QUOTE_MINIMAL
            rows = _read_rows(file, path, start, quoting=quoting, **dialect)
        else:
            rows = _read_tsv_rows(file, path, start, **dialect)
    style = TableFormat(suffix, delimiter)
    if rows and not has_header(rows, options, str(path)):
        skipped_rows = [row for row in head[:start] if len(row) == len(rows[0])]
        rows, style = [create_column_names(len(rows[0])), *skipped_rows, *rows], replace(style, layout="headerless")
    return [Table(str(path), grid_to_columns(rows[0], rows[1:], str(path)) if rows else {}, path.parent, style=style)]


def is_delimited(lines: list[str], options: ReadOptions) -> bool:
    """Whether the first `lines` of a file name a column, or split evenly at a delimiter that is not punctuation."""
    with _raise_field_size_limit():
        for delimiter in _DELIMITERS:
            head = _parse_head(lines, delimiter)
            role_count, has_columns, uniform_share, is_unspaced = _score_delimiter(head, options)
            rows = head[find_header_index(head, options) :]
            is_prose = delimiter in ",;" and not is_unspaced
            if role_count == 2 or (role_count and rows == head and (len(rows[0]) == 1 or not is_prose)):
                return True
            if has_columns and uniform_share >= _MIN_UNIFORM_SHARE and 2 * len(rows) > len(head) and not is_prose:
                return True
    return False


@contextmanager
def _raise_field_size_limit() -> Iterator[None]:
    """The csv module's limit is process-wide, so it is restored."""
    previous_limit = csv.field_size_limit(MAX_TEXT_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _parse_head(lines: list[str], delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # The full read reports the error and its line.
        rows.extend(filter(None, csv.reader(lines, delimiter=delimiter)))
    return rows


def _score_delimiter(head: list[Row], options: ReadOptions) -> tuple[int, bool, float, bool]:
    """How well a delimiter explains `head`: known names, several columns, uniform widths, and no space after it."""
    if not head:
        return 0, False, 0, False
    header, *rows = head[find_header_index(head, options) :]
    uniform_share = sum(len(row) == len(header) for row in rows) / max(len(rows), 1)
    is_unspaced = any(cell[:1].strip() for row in (header, *rows) for cell in row[1:])
    return count_named_roles(header, options), len(header) > 1, uniform_share, is_unspaced


def _read_tsv_rows(file: TextIO, path: DataPath, start: int, **dialect: Any) -> list[Row]:
    """Many TSV files never quote. With quoting on, a cell that starts with a quote would consume later rows."""
    read_rows = partial(_read_rows, file, path, start, **dialect)
    try:
        quoted = read_rows(quoting=csv.QUOTE_MINIMAL)
    except _MalformedError:
        return read_rows(quoting=csv.QUOTE_NONE)
    if not any("\t" in cell and ("\n" in cell or "\r" in cell) for row in quoted for cell in row):
        return quoted
    try:
        literal = read_rows(quoting=csv.QUOTE_NONE)
    except _MalformedError:
        return quoted
    if any(len(row) != len(literal[0]) for row in literal):
        return quoted
    # Lines inside a real quoted text would not all end in one of the table's few labels.
    for quoted_cells, literal_cells in zip(zip_longest(*quoted), zip(*literal, strict=True), strict=False):
        if set(quoted_cells) == set(literal_cells) and _MIN_ROWS_PER_VALUE * len(set(quoted_cells)) <= len(quoted):
            return literal
    raise InputError(
        f"{path} can be read two ways: as {len(literal) - 1:,} rows if its double quotes are part of the texts, or as "
        f"{len(quoted) - 1:,} if they enclose line breaks. Set ",
        Parameter("quoting"),
        " to none for the first, or to csv for the second.",
    )


def _read_rows(file: TextIO, path: DataPath, start: int, **dialect: Any) -> list[Row]:
    """The header and the rows below it, without blank lines."""
    file.seek(0)
    reader = csv.reader(read_bounded_lines(file, path), strict=True, **dialect)
    rows: list[Row] = []
    name, line, width = str(path), 0, 0
    try:
        for row in islice(filter(None, reader), start, None):
            width = width or len(row)
            check_shape(width, len(rows), name)
            if len(row) > width and "".join(row[width:]).strip():
                raise _MalformedError(
                    f"Line {reader.line_num} of {path} has {len(row)} cells, but the header has {width}. "
                    f"Put double quotes around each text that holds {dialect['delimiter']!r}."
                )
            if len(row) > 1 or width == 1 or row[0].strip():
                rows.append(tuple(row))  # Smaller than a list, and not tracked by the garbage collector.
            line = reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise _MalformedError(
                f"A cell from line {line + 1} of {path} is over the limit of {MAX_TEXT_CHARACTERS:,} characters, "
                "or its quote is never closed."
            ) from error
        raise _MalformedError(
            f"The row from line {line + 1} of {path} has a stray or unclosed double quote. "
            'Inside a quoted text, write each " as "". If the file never quotes, set ',
            Parameter("quoting"),
            " to none.",
        ) from error
    return rows
