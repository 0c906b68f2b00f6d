"""The common table that every reader returns."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bee_audit.data.cells import format_list, quote_text, take_nonblank_cells
from bee_audit.data.chat import parse_messages
from bee_audit.data.limits import MAX_CELLS, MAX_COLUMNS, MAX_NESTING
from bee_audit.data.names import PREFERENCE_CLASSES, Split, normalize_column_name
from bee_audit.data.paths import DataPath
from bee_audit.errors import InputError, MessagePart

Column = Sequence[Any]

_MAX_NESTED_FIELD_COUNT = 100


@dataclass(frozen=True)
class TableFormat:
    """How a table was stored, so that new rows can be stored the same way."""

    suffix: str = ".csv"
    delimiter: str = ","
    types: Mapping[str, Any] = field(default_factory=dict)
    """The Polars type of each column of a Parquet file."""
    code_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Hugging Face ClassLabel names, by column."""
    layout: str = "table"
    """The name of the adapter that produced the columns."""
    nested_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The key path of each column that was flattened out of a nested record."""


@dataclass(frozen=True)
class Table:
    name: str
    """The name shown in messages."""
    columns: Mapping[str, Column]
    directory: DataPath = field(default_factory=Path.cwd)
    """The base directory of relative image paths."""
    split: Split | None = None
    style: TableFormat = field(default_factory=TableFormat)
    notes: tuple[str, ...] = ()
    index: Column = ()
    """The index of a pandas frame, unless it is the default."""
    excluded_rows: Mapping[int, str] = field(default_factory=dict)
    """The rows that the data itself marks as having no valid label, with the reason."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find_matching_columns(self, name: str) -> list[str]:
        """The column of exactly this name, else those that differ from it only in case, spaces or punctuation."""
        key = normalize_column_name(name)
        return (
            [name]
            if name in self.columns
            else [column for column in self.columns if normalize_column_name(column) == key]
        )

    def resolve_column(self, name: str, option: MessagePart) -> str:
        """The one column that an option names."""
        found = self.find_matching_columns(name)
        if len(found) != 1:
            raise self.create_column_error(
                f"{'several columns' if found else 'no column'} called {quote_text(name)}", option
            )
        return found[0]

    def get_code_names(self, column: str) -> dict[str, str]:
        return {str(code): name for code, name in enumerate(self.style.code_names.get(column, ()))}

    def create_column_error(self, problem: str, options: MessagePart) -> InputError:
        columns = format_list(self.columns, 30)
        if self.style.layout == "headerless" and len(self):
            columns += f", which start with {format_list([str(cells[0])[:30] for cells in self.columns.values()], 30)}"
        return InputError(f"Found {problem} in {self.name}. Its columns are {columns}. Choose with ", options, ".")


def deduplicate_column_names(columns: Iterable[tuple[str, Column]], table_name: str) -> dict[str, Column]:
    """Make column names unique. A second `label` becomes `label (2)`."""
    named: dict[str, Column] = {}
    for position, (name, cells) in enumerate(columns, 1):
        check_shape(position, len(cells), table_name)
        unique, copy = name, 1
        while unique in named:
            copy += 1
            unique = f"{name} ({copy})"
        named[unique] = cells
    return named


def check_shape(columns: int, rows: int, table_name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"There are more than {MAX_COLUMNS:,} columns in {table_name}, which is the limit.")
    if columns * rows > MAX_CELLS:
        raise InputError(f"There are more than {MAX_CELLS:,} cells in {table_name}, which is the limit. Drop columns.")


def create_nesting_error(table_name: str) -> InputError:
    return InputError(f"The nesting in {table_name} is deeper than the limit of {MAX_NESTING} levels.")


def flatten_table(table: Table) -> Table:
    """Turn the fields of nested records into columns such as `meta.source`."""
    columns: dict[str, Column] = {}
    nested_keys = {}

    def add_column(keys: tuple[str, ...], cells: Column) -> None:
        if len(keys) > MAX_NESTING:
            raise create_nesting_error(table.name)
        fields, name = _list_nested_fields(cells), ".".join(map(str, keys))
        if not fields:
            columns[name] = cells
            check_shape(len(columns), len(cells), table.name)
            if len(keys) > 1:
                nested_keys[name] = keys
        for key in fields:
            add_column((*keys, key), [cell.get(key) if isinstance(cell, dict) else None for cell in cells])

    for name, cells in table.columns.items():
        if name in PREFERENCE_CLASSES and parse_messages(cells[0] if len(cells) else None):
            columns[name] = cells
        else:
            add_column((name,), cells)
    return replace(table, columns=columns, style=replace(table.style, nested_keys=nested_keys))


def _list_nested_fields(cells: Column) -> list[str]:
    head = take_nonblank_cells(cells)
    if not head or not all(isinstance(cell, dict) and not is_image_record(cell) for cell in head):
        return []
    fields = list(dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell))
    return fields if len(fields) <= _MAX_NESTED_FIELD_COUNT else []


def is_image_record(cell: object) -> bool:
    """Whether `cell` is a Hugging Face `Image` record."""
    return isinstance(cell, dict) and cell.keys() == {"bytes", "path"}


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """One table with the rows of all, under the first spelling of each column's name."""
    if len(tables) == 1:
        return tables[0]
    columns: dict[str, list[Any]] = {}
    combined, length = replace(tables[0], columns=columns), 0
    excluded_rows: dict[int, str] = {}
    for table in tables:
        excluded_rows |= {length + row: reason for row, reason in table.excluded_rows.items()}
        if table.style.code_names and combined.style.code_names not in ({}, table.style.code_names):
            raise InputError(f"The class names stored in {table.name} differ from those in {combined.name}.")
        for name, cells in table.columns.items():
            known = (
                column
                for column in combined.find_matching_columns(name)
                if column == name or column not in table.columns
            )
            spelling = next((column for column in known if len(columns[column]) == length), name)
            if spelling not in columns:
                columns[spelling] = [None] * length
            columns[spelling].extend(cells)
        length += len(table)
        for column in columns.values():
            column.extend([None] * (length - len(column)))
    index = [label for table in tables for label in table.index]
    return replace(
        combined,
        excluded_rows=excluded_rows,
        style=replace(combined.style, nested_keys=ChainMap(*(dict(table.style.nested_keys) for table in tables))),
        index=index if len(index) == length else (),
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )
