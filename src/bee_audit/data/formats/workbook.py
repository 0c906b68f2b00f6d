"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

from bee_audit.data.cells import format_list, quote_text
from bee_audit.data.formats.grid import (
    Row,
    count_named_roles,
    create_column_names,
    find_header_index,
    grid_to_columns,
    has_header,
)
from bee_audit.data.limits import check_expansion
from bee_audit.data.names import parse_split_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, open_file
from bee_audit.data.table import Table, TableFormat, check_shape
from bee_audit.errors import InputError, Parameter

_SHARED_STRINGS = "xl/sharedStrings.xml"
_SHARED_STRING_CELL = re.compile(rb't="s"[^<]*<v>(\d{1,9})<')


def read_workbook(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    """The sheet in `options`, else the one that holds the data, else sheets named as splits."""
    tables, roles = {}, {}
    sheets = _read_sheets(path, options.sheet)
    for sheet, rows in sheets.items():
        if rows:
            start, name = find_header_index(rows, options), f"sheet {quote_text(sheet)} of {path}"
            header, body, layout = rows[start], rows[start + 1 :], "table"
            # A sheet of notes must not stop the scan, so only the chosen or only sheet can lack a header.
            if len(sheets) == 1 and not has_header(rows[start:], options, name):
                header, body, layout = create_column_names(len(header)), rows[start:], "headerless"
            tables[sheet] = Table(
                name, grid_to_columns(header, body, name), path.parent, style=TableFormat(layout=layout)
            )
            roles[sheet] = count_named_roles(rows[start], options)
    candidates = [sheet for sheet in tables if roles[sheet] == max(roles.values())]
    if len(candidates) <= 1:
        return [tables[sheet] for sheet in candidates] or [Table(str(path), {})]
    if all(map(parse_split_name, candidates)):
        return [replace(tables[sheet], split=parse_split_name(sheet)) for sheet in candidates]
    raise InputError(
        f"Several sheets of {path} could hold the data: {format_list(candidates)}. Choose with ",
        Parameter("sheet"),
        ".",
    )


def _read_sheets(path: DataPath, sheet_name: str | None) -> dict[str, list[Row]]:
    import fastexcel

    try:
        with open_file(path) as file:
            content = file.read()
        _check_extent(content, path)
        workbook = fastexcel.read_excel(content)
        names = [
            name for name in workbook.sheet_names if sheet_name is None or name.casefold() == sheet_name.casefold()
        ]
        if sheet_name is not None and not names:
            raise InputError(
                f"{path} has no sheet {quote_text(sheet_name)}. Choose with ",
                Parameter("sheet"),
                f": {format_list(workbook.sheet_names)}.",
            )
        sheets = {name: workbook.load_sheet(name, header_row=None, dtypes="string") for name in names}
        return {name: [*sheet.to_polars().fill_null("").iter_rows()] for name, sheet in sheets.items() if sheet.width}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {str(error).splitlines()[0]}") from error


def _check_extent(content: bytes, path: DataPath) -> None:
    """A sheet is loaded as a full grid, with a copy of a shared string in each cell that uses it."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        decoded_size = sum(member.file_size for member in archive.infolist())
        check_expansion(decoded_size, len(content), path)
        shared_strings = archive.read(_SHARED_STRINGS) if _SHARED_STRINGS in archive.namelist() else b""
        sizes = dict(enumerate(map(len, shared_strings.split(b"</si>"))))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            sheet = archive.read(name)
            decoded_size += sum(sizes.get(int(match[1]), 0) for match in _SHARED_STRING_CELL.finditer(sheet))
            check_expansion(decoded_size, len(content), path)
            if corner := re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet[:4096]):
                columns = sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(corner[1][::-1]))
                check_shape(columns, int(corner[2]), f"{path} (a sheet reaches to {(corner[1] + corner[2]).decode()})")
