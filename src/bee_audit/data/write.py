"""Export of rows in the input's format."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bee_audit.arrays import Ints
from bee_audit.data.cells import cell_to_text, clean_text, is_scalar, take_nonblank_cells
from bee_audit.data.columns import contains_images
from bee_audit.data.dataset import Dataset, InputLayout
from bee_audit.data.formats.annotations import restore_columns
from bee_audit.data.formats.archives import is_extracted
from bee_audit.data.formats.lines import FASTTEXT_PREFIX
from bee_audit.data.image_sample import ImageSample
from bee_audit.data.preference import format_pair_cells, select_pairs
from bee_audit.data.samples import FIELD_SEPARATOR, Sample
from bee_audit.data.table import Column, TableFormat, deduplicate_column_names
from bee_audit.errors import InputError

_LINE_LAYOUTS = {"fastText": FASTTEXT_PREFIX, "label-first": ""}
# A formula, or a signed expression with a function call or a DDE link. "-1 (bad)" and "@user" run nothing.
_FORMULA = re.compile(r"[\t\r]*(?:=|[+\-@].*(?:\w\(|\|.*!))", re.DOTALL)


def write_in_input_format(
    dataset: Dataset,
    path_stem: str | Path,
    samples: Sequence[Sample],
    labels: Ints,
    columns: Mapping[str, Sequence[Any]],
    origin: Ints,
) -> Path:
    """Write a table with the input's format, column names and label spellings, and return its path.

    `labels` index `dataset.classes`. `origin` has the dataset row that each row came from, whose other cells
    are copied, or -1 for none. `columns` are added at the end.
    """
    layout = dataset.layout
    style = _choose_format(layout.style, has_added_columns=bool(columns))
    path = Path(f"{path_stem}{style.suffix}").absolute()
    _check_not_source(dataset, path)
    path.parent.mkdir(parents=True, exist_ok=True)

    origin, labels = np.asarray(origin, dtype=np.int64), np.asarray(labels, dtype=np.int64)
    if dataset.is_preference:
        pairs = select_pairs(samples, labels.tolist(), np.where(origin >= 0, dataset.rows[origin], -1).tolist())
        samples, origin, labels = list(pairs.values()), origin[list(pairs)], labels[list(pairs)]
        columns = {name: [column[index] for index in pairs] for name, column in columns.items()}
    # A row with a new label copies its spelling, code or indicators from the first row of that class.
    first_of_class = np.unique(dataset.labels, return_index=True)[1]
    keeps_label = (origin >= 0) & (dataset.labels[origin] == labels)
    label_rows = dataset.rows[np.where(keeps_label, origin, first_of_class[labels])].tolist()
    rows = np.where(origin >= 0, dataset.rows[origin], -1).tolist()

    cells: dict[str, Column] = {
        name: [column[row] if row >= 0 else None for row in (label_rows if name in layout.label_columns else rows)]
        for name, column in get_passthrough_columns(layout).items()
    }
    if dataset.is_preference:
        cells |= format_pair_cells(list(pairs.values()), {name: cells[name] for name in layout.sample_columns})
    for position, name in enumerate(() if dataset.is_preference else layout.sample_columns):
        cells[name] = [
            _format_image_cell(sample, path)
            if isinstance(sample, ImageSample)
            else _format_text_cell(sample, position, layout, original_cell)
            for sample, original_cell in zip(samples, cells[name], strict=True)
        ]
    cells = restore_columns(cells, style.layout, layout.columns)
    if style.layout != "headerless":
        new_names = _name_numbered_columns(dataset)
        cells = {new_names.get(name, name): column for name, column in cells.items()}
    added = [(name, [_to_python_value(cell) for cell in column]) for name, column in columns.items()]
    _write_table(deduplicate_column_names([*cells.items(), *added], str(path)), path, replace(layout, style=style))
    return path


def _choose_format(style: TableFormat, has_added_columns: bool) -> TableFormat:
    """The input's format, or CSV if that cannot hold the added columns."""
    if style.layout not in ("headerless", *_LINE_LAYOUTS):
        return style
    if has_added_columns or (style.layout == "headerless" and "json" in style.suffix):
        return TableFormat()
    return replace(style, suffix=".txt") if style.layout in _LINE_LAYOUTS else style


def _name_numbered_columns(dataset: Dataset) -> dict[str, str]:
    """Conventional names for the sample and label columns of a table that had no header."""
    samples, labels = dataset.layout.sample_columns, dataset.layout.label_columns
    sample_name = "text" if dataset.modality == "text" else "file_name"
    names = {name: f"{sample_name}{index if len(samples) > 1 else ''}" for index, name in enumerate(samples, 1)}
    names |= dict.fromkeys(labels if len(labels) == 1 else (), "label")
    return {name: new_name for name, new_name in names.items() if re.fullmatch(r"column\d+", name)}


def get_passthrough_columns(layout: InputLayout) -> dict[str, Column]:
    """The input's columns, emptied of images that were held in the table itself."""
    return {
        name: [None] * len(cells)
        if contains_images(cells) and not all(map(is_scalar, take_nonblank_cells(cells)))
        else cells
        for name, cells in layout.columns.items()
    }


def to_json_value(cell: object) -> object:
    """For `json.dump`'s `default`: dates and the like become text."""
    return _to_python_value(cell) if isinstance(cell, np.ndarray | np.number | np.bool_) else str(cell)


def _to_python_value(cell: object) -> object:
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _check_not_source(dataset: Dataset, path: Path) -> None:
    source_paths = (*dataset.source.data, *dataset.source.validation) if dataset.source else ()
    if path.exists() and {path.resolve(), path.resolve().parent} & {Path(place).resolve() for place in source_paths}:
        raise InputError(f"{path} is part of the data that was scanned, and is never overwritten.")


def _format_text_cell(text: str, position: int, layout: InputLayout, original_cell: object) -> str:
    """One field of a text. If it is unchanged, the original cell."""
    count = len(layout.sample_columns)
    field = [*text.split(FIELD_SEPARATOR, count - 1), *[""] * count][position]
    return (
        original_cell
        if isinstance(original_cell, str) and "\ufffd" not in field and clean_text(original_cell) == field
        else field
    )


def _format_image_cell(image: ImageSample, table: Path) -> str:
    path = image.path
    if path is None or is_extracted(path):
        path = image.save_to_directory(table.with_name(f"{table.stem}_images"))
    if not isinstance(path, Path):  # In an object store.
        return str(path)
    # Resolved, since ".." leads out of a linked directory's target. Windows has no relative path to another drive.
    target, start = path.parent.resolve() / path.name, table.parent.resolve()
    return Path(os.path.relpath(target, start) if target.drive == start.drive else target).as_posix()


def _write_table(cells: Mapping[str, Column], path: Path, layout: InputLayout) -> None:
    if path.suffix == ".parquet":
        _write_parquet(cells, path, layout)
        return
    rows = zip(*cells.values(), strict=True)
    records = (
        json.dumps(_nest_record(zip(cells, row, strict=True), layout.style), ensure_ascii=False, default=to_json_value)
        for row in rows
    )
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if path.suffix == ".json":
            file.writelines(["[\n", ",\n".join(records), "\n]\n"])
        elif path.suffix in (".jsonl", ".ndjson"):
            file.writelines(f"{record}\n" for record in records)
        elif (prefix := _LINE_LAYOUTS.get(layout.style.layout)) is not None:
            for text, label in zip(cells["text"], cells["label"], strict=True):
                names = [prefix + name for name in (label if isinstance(label, list) else [label])]
                file.write(" ".join([*names, *text.splitlines()]) + "\n")
        else:
            writer = csv.writer(file, delimiter=layout.style.delimiter)
            header = [] if layout.style.layout == "headerless" else [cells]
            writer.writerows(map(_escape_formula, row) for row in chain(header, rows))


def _nest_record(cells: Iterable[tuple[str, object]], style: TableFormat) -> dict[str, Any]:
    """The inverse of `flatten_table` for one row. A missing nested value is omitted."""
    record: dict[str, Any] = {}
    for name, cell in cells:
        *parents, key = style.nested_keys.get(name, (name,))
        if cell is not None or not parents:
            node = reduce(_get_child_record, parents, record)
            node[key] = cell
    return record


def _get_child_record(record: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(record.get(key), dict):
        record[key] = {}
    return record[key]


def _escape_formula(cell: object) -> str:
    """A leading space makes a spreadsheet read the cell as text, without adding a word to training data."""
    is_nested = isinstance(cell, list | dict)
    text = json.dumps(cell, ensure_ascii=False, default=to_json_value) if is_nested else cell_to_text(cell)
    return f" {text}" if _FORMULA.match(text) else text


def _write_parquet(cells: Mapping[str, Column], path: Path, layout: InputLayout) -> None:
    import polars as pl

    text_columns = [name for name in layout.sample_columns if all(isinstance(cell, str) for cell in cells[name])]
    types = {**layout.style.types, **dict.fromkeys(text_columns, pl.String)}
    frame = pl.DataFrame([pl.Series(name, column, types.get(name), strict=False) for name, column in cells.items()])
    features = {}
    for name, names in layout.style.code_names.items():
        if name in cells:
            label = {"_type": "ClassLabel", "names": list(names)}
            features[name] = {"_type": "List", "feature": label} if frame[name].dtype.is_nested() else label
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    frame.write_parquet(path, metadata=metadata)
