"""Dispatch of paths and in-memory objects to their readers."""

import os
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from bee_audit.data.columns import contains_images
from bee_audit.data.formats.annotations import adapt_table
from bee_audit.data.formats.archives import extract_archive, is_archive
from bee_audit.data.formats.directories import read_directory
from bee_audit.data.formats.file_references import locate_sample_files
from bee_audit.data.formats.file_sets import find_file_set, label_by_file_name, read_parallel_files
from bee_audit.data.formats.files import get_table_suffix, read_files
from bee_audit.data.formats.frames import pandas_to_table, polars_to_table, series_to_cells
from bee_audit.data.formats.hub import HUB_PREFIX, dataset_to_tables, is_saved_dataset, read_hub, read_saved_dataset
from bee_audit.data.formats.image_labels import merge_box_rows
from bee_audit.data.formats.listing import is_system_file
from bee_audit.data.formats.records import columns_to_table, records_to_table
from bee_audit.data.names import get_natural_sort_key
from bee_audit.data.object_stores import is_url
from bee_audit.data.options import READER_VERSION, ReadOptions
from bee_audit.data.paths import PathNames, expand_glob, find_existing_path, is_directory, to_absolute_path
from bee_audit.data.table import Table, flatten_table
from bee_audit.data.text_files import check_encoding
from bee_audit.errors import InputError


def read_tables(
    data: Any,
    labels: Any,
    options: ReadOptions,
    reader_version: int = READER_VERSION,
    *,
    needs_labels: bool = True,
    locate_files: bool = False,
) -> list[Table]:
    """Without `needs_labels`, labels are never taken from the names of files or from files beside them.

    With `locate_files`, the cells of stored tables are resolved to the sample files that they name.
    """
    check_encoding(options.encoding)
    # Beside labels, a list holds samples, even texts that end in ".csv".
    are_samples = labels is not None and isinstance(data, list | tuple) and not isinstance(data, PathNames)
    paths = None if are_samples else locate_data(data)
    needs_labels = needs_labels and labels is None
    if paths:
        tables = _read_stored_tables(paths, options, reader_version, needs_labels)
    else:
        tables = _normalize_tables(_read_memory_tables(data, options), options)
    if labels is not None:
        tables = [_attach_labels(tables, labels, options.label_column or "label")]
    if locate_files and reader_version > 1 and paths and not paths[0].startswith(HUB_PREFIX):
        tables = [locate_sample_files(table, options) for table in tables]
        return [merge_box_rows(table, options) for table in tables] if needs_labels else tables
    return tables


def locate_data(data: Any) -> PathNames | None:
    """Absolute paths, URLs in an object store, or a name on the hub. None for data in memory."""
    if isinstance(data, str | os.PathLike):
        data = PathNames([os.fspath(data)])
    if isinstance(data, PathNames) or (isinstance(data, list | tuple) and data and all(map(_is_data_path, data))):
        return PathNames(dict.fromkeys(name for item in data for name in _expand_path(os.fspath(item))))
    return None


def _is_data_path(item: object) -> bool:
    """Whether an item of a list is the path of a table or directory, not a sample."""
    if not isinstance(item, str | os.PathLike):
        return False
    name = os.fspath(item)
    if name.startswith(HUB_PREFIX) or get_table_suffix(name):
        return True
    # A short text may happen to be the name of a directory, so a string must look like a path.
    is_path = not isinstance(item, str) or "/" in name or os.sep in name
    return is_path and not is_url(name) and is_directory(to_absolute_path(name))


def _expand_path(name: str) -> list[str]:
    if name.startswith(HUB_PREFIX):
        return [name]
    pattern = name.replace("\0", " ")
    if path := find_existing_path(pattern):
        return [str(path)]
    if matches := [str(match) for match in expand_glob(pattern) if not is_system_file(match.name)]:
        return sorted(matches, key=get_natural_sort_key)
    could_be_hub = re.fullmatch(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", name) and not get_table_suffix(name)
    hint = f" For a dataset on the Hugging Face hub, write {HUB_PREFIX}{name}." if could_be_hub else ""
    raise InputError(f"There is no file or directory {name[:300]!r}.{hint}")


def _read_stored_tables(names: PathNames, options: ReadOptions, reader_version: int, needs_labels: bool) -> list[Table]:
    if len(names) == 1 and is_archive(path := to_absolute_path(names[0])):
        names = PathNames([str(extract_archive(path))])
    directory = None
    if not any(name.startswith(HUB_PREFIX) or is_directory(to_absolute_path(name)) for name in names):
        paths = list(map(to_absolute_path, names))
    elif len(names) > 1:
        raise InputError("Several paths must all be tables. For class directories, give their parent directory.")
    elif names[0].startswith(HUB_PREFIX):
        return _normalize_tables(read_hub(names[0], options), options)
    elif is_saved_dataset(directory := to_absolute_path(names[0])):
        return _normalize_tables(read_saved_dataset(directory, options), options)
    elif not (needs_labels and (paths := find_file_set(directory, options))):
        return _normalize_tables(read_directory(directory, options, reader_version, needs_labels), options)
    if not needs_labels or options.layout == "table":
        return _normalize_tables(read_files(paths, options), options)
    return label_by_file_name(
        _normalize_tables(read_parallel_files(paths, options), options), paths, options, directory
    )


def _normalize_tables(tables: list[Table], options: ReadOptions) -> list[Table]:
    return [flatten_table(adapt_table(table, options)) for table in tables]


def _is_library_type(value: object, library: str, *type_names: str) -> bool:
    """An isinstance check that needs no import."""
    return any(base.__module__.split(".")[0] == library and base.__name__ in type_names for base in type(value).__mro__)


def _read_memory_tables(data: Any, options: ReadOptions) -> list[Table]:
    if _is_library_type(data, "datasets", "Dataset", "DatasetDict", "IterableDataset", "IterableDatasetDict"):
        return dataset_to_tables(data, "the dataset", options)
    if _is_library_type(data, "polars", "DataFrame", "LazyFrame"):
        return [polars_to_table(data.lazy().collect(), "the frame", options)]
    if _is_library_type(data, "pandas", "DataFrame"):
        return [pandas_to_table(data, "the frame")]
    if _is_library_type(data, "pyarrow", "Table"):
        data = data.to_pydict()
    if isinstance(data, Mapping):
        columns = {str(name): _to_list(cells, f"Column {name!r}") for name, cells in data.items()}
        return [columns_to_table(columns, "the data")]
    return [_list_to_table(_to_list(data, "The data"), options)]


def _list_to_table(items: list[Any], options: ReadOptions) -> Table:
    if items and isinstance(items[0], Mapping):
        return records_to_table(items, "the list")
    if options.image_column or (not options.text_column and contains_images(items)):
        return Table("the list", {options.image_column or "image": items})
    if items and all(isinstance(item, list | tuple) and len(item) == len(items[0]) > 1 for item in items):
        fields = list(zip(*items, strict=True))
        names = [f"text{position}" for position in range(1, len(fields) + 1)]
    else:
        fields, names = [tuple(items)], ["text"]
    given = options.text_column
    return Table("the list", dict(zip(given if len(given) == len(fields) else names, fields, strict=True)))


def _to_list(values: Any, description: str) -> list[Any]:
    if _is_library_type(values, "pandas", "Series", "Index", "ExtensionArray"):
        return series_to_cells(values)
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(
            f"{description} must be a list with one item for each row, not of type {type(values).__name__}."
        )
    is_images = isinstance(values, np.ndarray) and values.ndim > 2
    return list(values.tolist() if hasattr(values, "tolist") and not is_images else values)


def _attach_labels(tables: list[Table], labels: Any, label_column: str) -> Table:
    if isinstance(labels, str):
        raise InputError("`labels` takes one label for each row. To name a column, use label_column.")
    table, cells = tables[0], _to_list(labels, "`labels`")
    if len(tables) > 1 or len(cells) != len(table):
        raise InputError(f"There are {len(cells):,} labels for {len(table):,} rows in {table.name}.")
    kept = {
        name: column for name, column in table.columns.items() if name not in table.find_matching_columns(label_column)
    }
    return replace(table, columns={**kept, label_column: cells}, style=replace(table.style, code_names={}))
