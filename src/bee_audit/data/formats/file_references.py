"""Resolution of table cells that name sample files without their directory or suffix."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from urllib.parse import unquote

from bee_audit.data.cells import cell_to_text, format_list, is_scalar, quote_text, take_nonblank_cells
from bee_audit.data.columns import contains_images, find_columns_by_key, find_sample_columns
from bee_audit.data.formats.listing import (
    PathParts,
    infer_modality,
    read_text_files,
    remove_masks,
    remove_suffix,
    select_sample_files,
    take_evenly,
    walk_files,
)
from bee_audit.data.formats.path_labels import PATH_PATTERN, compile_path_pattern
from bee_audit.data.names import ID_NAMES, parse_split_name
from bee_audit.data.object_stores import is_url
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, is_file, join_path
from bee_audit.data.table import Table
from bee_audit.errors import InputError
from bee_audit.results import Note

_ANNOTATION_DIRECTORY = re.compile(r"annotations?|labels?|meta(data)?|lists?|splits?|csvs?|data", re.I)
_UPLOAD_PREFIX = re.compile(r"^(/data/upload/(?:\d+/)?)[0-9a-f]{8}-")  # Label Studio renames uploaded files.
_MAX_UNRELATED_FILES = 200_000  # Bounds the search when a table is in a home directory.


def locate_sample_files(table: Table, options: ReadOptions) -> Table:
    """Replace the column that `search_sample_files` finds by the paths of its images, or add its texts."""
    match = search_sample_files(table, options)
    return _replace_column(table, *match, options) if match else table


def search_sample_files(table: Table, options: ReadOptions) -> tuple[str, DataPath, list[PathParts | None]] | None:
    """If `table` names no existing samples, find a column that names files below its directory.

    Returns the column, the directory that was searched, and the file of each row.
    """
    if not (columns := _list_candidate_columns(table, options)):
        return None
    roots = [table.directory, *[table.directory.parent] * bool(_ANNOTATION_DIRECTORY.fullmatch(table.directory.name))]
    for root in roots:
        try:
            files = list(islice(walk_files(root), _MAX_UNRELATED_FILES + 20 * len(table)))
        except InputError:  # An unreadable directory must not hide the table's own error.
            continue
        if options.path_pattern:
            pattern = compile_path_pattern(options.path_pattern)
            files = [file for file in files if pattern.fullmatch("/".join(file))]
        index = defaultdict(list)
        for file in select_sample_files(files):
            for start in range(len(file)):
                for name in {file[-1], remove_suffix(file[-1])}:
                    index[(*file[start:-1], name)].append(file)
        matches = {column: _match_cells(table, column, index) for column in columns}
        # Among columns that match equally often, a unique id beats a label or a counter that restarts.
        column = max(columns, key=lambda column: len({files[0] for files in matches[column][0] if files}))
        candidates, lengths = matches[column]
        if 2 * sum(map(bool, candidates)) > len(take_nonblank_cells(table.columns[column], len(table))):
            return column, root, _choose_files(table, root, candidates, lengths)
    return None


def _list_candidate_columns(table: Table, options: ReadOptions) -> list[str]:
    try:
        samples = find_sample_columns(table, options)
    except InputError:
        columns = [
            column
            for column, cells in table.columns.items()
            if all(map(is_scalar, head := take_nonblank_cells(cells))) and len(set(head)) > max(2, len(head) / 20)
        ]
        is_ambiguous = sum(contains_images(table.columns[column]) for column in columns) > 1
        return [] if options.text_column or is_ambiguous else columns
    cells = take_evenly(table.columns[samples.names[0]], 20)
    names = [cell_to_text(cell) for cell in take_nonblank_cells(cells) if is_scalar(cell)]
    if samples.modality == "text" or not names or any(is_url(name.strip()) or ".." in name for name in names):
        return []
    file_count = sum(is_file(join_path(table.directory, name, None)) for name in names)
    are_texts = all(name.lower().endswith(".txt") for name in names)
    return [samples.names[0]] if are_texts or 2 * file_count <= len(names) else []


def _match_cells(
    table: Table, column: str, index: Mapping[PathParts, list[PathParts]]
) -> tuple[list[list[PathParts]], list[int]]:
    """For each row, the files whose path ends like the cell, and the number of matching components."""

    def split_cell(cell: object) -> PathParts:
        name = cell_to_text(cell).strip().replace("\\", "/")
        if name.startswith("/data/"):
            name = _UPLOAD_PREFIX.sub(r"\1", unquote(name).replace("?d=", ""))
        return PurePosixPath(name).parts

    paths = list(map(split_cell, table.columns[column]))
    # The same leading components are dropped from every cell, so a missing cat/1.png never resolves to dog/1.png.
    starts = Counter(next((i for i in range(len(path)) if path[i:] in index), None) for path in paths)
    start = next((start for start, _ in starts.most_common() if start is not None), 0)
    return [index.get(path[start:], []) for path in paths], [len(path) - start for path in paths]


def _choose_files(
    table: Table, root: DataPath, candidates: Sequence[list[PathParts]], lengths: Sequence[int]
) -> list[PathParts | None]:
    """Prefer a directory named by another cell of the row, then by the split, then one that has every row's file."""
    split = table.split or parse_split_name(PurePosixPath(table.name).name)
    non_masks = set(remove_masks(root, list(dict.fromkeys(file for files in candidates for file in files)))[0])
    candidates = [[file for file in files if file in non_masks] for files in candidates]
    coverage = Counter(
        prefix for files, length in zip(candidates, lengths, strict=True) for prefix in {f[:-length] for f in files}
    )
    prefix_splits = {prefix: parse_split_name("/".join(prefix)) for prefix in coverage}
    has_own_directory = split is not None and split in prefix_splits.values()
    row_count = sum(map(bool, candidates))
    chosen: list[PathParts | None] = []
    for row, (files, length) in enumerate(zip(candidates, lengths, strict=True)):
        if split == "train" and has_own_directory:
            files = [file for file in files if prefix_splits[file[:-length]] in ("train", None)]
        if len(files) > 1:
            cells = {cell_to_text(cells[row]) for cells in table.columns.values()}
            ranks = {
                file: (
                    len(cells.intersection(file[:-length])),
                    has_own_directory and prefix_splits[file[:-length]] == split,
                    coverage[file[:-length]] == row_count,
                    prefix_splits[file[:-length]] != "test",
                )
                for file in files
            }
            best_rank = max(ranks.values())
            files = [file for file in files if ranks[file] == best_rank]
        if len(files) > 1:
            directory, suffix = files[0][:-length], files[0][-1][len(remove_suffix(files[0][-1])) :]
            pattern = "/".join([*directory, f"{'**/' * (length > 1)}*{suffix}"])
            raise InputError(
                f"Row {row + 1} of {table.name} could name {format_list(['/'.join(file) for file in files], 3)}. "
                "Select the files with ",
                PATH_PATTERN,
                f", such as {pattern!r}.",
            )
        chosen.append(files[0] if files else None)
    return chosen


def _replace_column(
    table: Table, column: str, root: DataPath, files: Sequence[PathParts | None], options: ReadOptions
) -> Table:
    if not (located := [file for file in files if file]):
        return table
    message = f"Found the files of {len(located):,} rows by searching for the values of column {quote_text(column)}"
    notes = (*table.notes, Note(f"{message}, such as {'/'.join(located[0])!r}.", "Found the files by their names."))
    if infer_modality(root, located) == "text":
        texts = iter(read_text_files(root, located, options.encoding))
        is_named = column in (options.id_column, options.group_column, *options.metadata)
        id_name = column if is_named or find_columns_by_key(table.columns, ID_NAMES) else "id"
        columns = {id_name if name == column else name: cells for name, cells in table.columns.items()}
        return replace(table, columns={**columns, "text": [file and next(texts) for file in files]}, notes=notes)
    paths: list[object] = ["/".join(f) if f else cell for f, cell in zip(files, table.columns[column], strict=True)]
    if not contains_images(paths):  # Path objects mark a column of files without a suffix as images.
        paths = [PurePosixPath(*file) if file else path for file, path in zip(files, paths, strict=True)]
    return replace(table, columns={**table.columns, column: paths}, directory=root, notes=notes)
