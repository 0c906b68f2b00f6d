"""Header detection in the rows of a spreadsheet or CSV file."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median, mode

from bee_audit.data import names
from bee_audit.data.cells import format_list
from bee_audit.data.columns import contains_images, contains_prose
from bee_audit.data.options import ReadOptions
from bee_audit.data.table import Column, check_shape, deduplicate_column_names
from bee_audit.errors import InputError, Parameter

Row = Sequence[str]

HEADER_SEARCH_ROWS = 50

_MIN_PROSE_WORD_COUNT = 4
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)*")
_SAMPLE_KEYS = set[str]().union(*names.TEXT_NAMES, *names.IMAGE_NAMES, *names.PAIR_NAMES)
_LABEL_KEYS = set[str]().union(*names.LABEL_NAMES)


def count_named_roles(row: Row, options: ReadOptions) -> int:
    """For how many of the two roles, sample and label, a row holds a column's name."""
    keys = {names.normalize_column_name(cell) for cell in row if len(cell) < 200}
    samples = {names.normalize_column_name(name) for name in (*options.text_column, options.image_column) if name}
    labels = {names.normalize_column_name(options.label_column)} if options.label_column else set()
    return bool(keys & (samples | _SAMPLE_KEYS)) + bool(keys & (labels | _LABEL_KEYS))


def find_header_index(rows: Sequence[Row], options: ReadOptions) -> int:
    """The row that names the columns, below any title."""
    head = rows[:HEADER_SEARCH_ROWS]
    # A value such as "Y" or "images" that recurs in its column is data, although it is also a column name.
    counts = Counter(item for row in set(map(tuple, head)) for item in enumerate(row))
    roles = [count_named_roles([item[1] for item in enumerate(row) if counts[item] == 1], options) for row in head]
    if max(roles, default=0) < 2 and head and count_named_roles(head[0], options) == 2:
        return 0
    if 2 in roles:
        return roles.index(2)
    widths = [sum(bool(cell.strip()) for cell in row) for row in head]
    modal_width = mode([width for width in reversed(widths) if width] or [0])
    # One name may be missing, as above the index that pandas writes.
    min_width = max(modal_width - 1, min(modal_width, 2))
    start = next((index for index, width in enumerate(widths) if roles[index] or width >= min_width), 0)
    # A row of merged cells above the header has blanks.
    return start + (any(roles[start + 1 : start + 2]) and not roles[start] and widths[start] < widths[start + 1])


def has_header(rows: Sequence[Row], options: ReadOptions, table_name: str) -> bool:
    """Whether the first of `rows` names the columns. Stops if the evidence is contradictory."""
    first, body = rows[0], [row for row in rows[1 : 4 * HEADER_SEARCH_ROWS] if row != rows[0]]
    # pandas numbers unnamed columns from 0.
    is_numbered = len(first) > 1 and list(filter(None, first)) == list(map(str, range(sum(map(bool, first)))))
    if options.header or count_named_roles(first, options) == min(2, len(first)):
        return True
    if options.header is False or is_numbered or not body:
        return options.header is not False
    votes = {
        _classify_first_cell(cell.strip(), [row[index].strip() for row in body if index < len(row)], options)
        for index, cell in enumerate(first)
    }
    if "name" in votes:
        return True
    for header_vote, data_vote in (("header", "data"), ("likely header", "likely data")):
        if header_vote in votes and data_vote in votes:
            raise InputError(
                f"The first row of {table_name} could be a header or data: {format_list(first, 4)}. Say which with ",
                Parameter("header", value="True"),
                " or ",
                Parameter("header", option="--no-header", value="False"),
                ".",
            )
        if votes & {header_vote, data_vote}:
            return header_vote in votes
    return True


def create_column_names(count: int) -> list[str]:
    return [f"column{position}" for position in range(1, count + 1)]


def _classify_first_cell(cell: str, cells: Sequence[str], options: ReadOptions) -> str:
    """The evidence that `cell` is a header or data, given the `cells` below it."""
    values = list(filter(None, cells))
    if not values or not cell:
        return "likely header" if values else ""
    if cell in values:
        return "data"
    if count_named_roles([cell], options):
        return "name"
    if contains_images(values):
        return "data" if contains_images([cell]) else "header"
    if all(map(_NUMBER.fullmatch, values)):
        return "likely data" if _NUMBER.fullmatch(cell) else "header"
    if contains_prose(values):
        is_name = len(cell.split()) < _MIN_PROSE_WORD_COUNT and 2 * len(cell) < median(map(len, values))
        return "likely header" if is_name or (cell.isascii() and " " not in cell) else "likely data"
    return "likely header" if 2 * len(set(values)) <= len(values) else ""


def grid_to_columns(header: Row, rows: list[Row], table_name: str) -> dict[str, Column]:
    """Columns from the rows below a header. Cells that a short row lacks are empty."""
    while len(header) > 1 and rows and not "".join(rows[-1]).strip():
        rows.pop()
    check_shape(len(header), len(rows), table_name)
    columns = ((name, [row[index] if index < len(row) else "" for row in rows]) for index, name in enumerate(header))
    return deduplicate_column_names(
        ((name, cells) for name, cells in columns if name.strip() or any(cells)), table_name
    )
