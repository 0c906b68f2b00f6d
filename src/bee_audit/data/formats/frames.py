"""Typed tables: Parquet files, and Polars and pandas frames."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bee_audit.data.formats.parquet_footer import read_decoded_size
from bee_audit.data.limits import check_expansion
from bee_audit.data.names import LABEL_NAMES, normalize_column_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, open_file
from bee_audit.data.table import Table, TableFormat, check_shape, deduplicate_column_names
from bee_audit.errors import InputError


def read_parquet(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    import polars as pl

    try:
        # An open file, since Polars takes brackets in a path for a pattern.
        with open_file(path) as file:
            stored = json.loads(pl.read_parquet_metadata(file).get("huggingface", "{}"))
            stored_size = file.seek(0, io.SEEK_END)
            check_expansion(read_decoded_size(file), stored_size, path)
            file.seek(0)
            frame = pl.read_parquet(file)
        check_shape(frame.width, frame.height, str(path))
        check_expansion(sum(map(_measure_strings, frame)), stored_size, path)
        table = polars_to_table(frame, str(path), options)
    except InputError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, LookupError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    names = extract_code_names(stored.get("info", {}).get("features", {}))
    return [
        replace(table, directory=path.parent, style=TableFormat(".parquet", types=dict(frame.schema), code_names=names))
    ]


def _measure_strings(column: Any) -> int:
    """The bytes of a Polars column's texts and binary values, counting each use of a dictionary's entry."""
    import polars as pl

    if column.dtype == pl.Struct:
        return sum(map(_measure_strings, column.struct.unnest()))
    if column.dtype in (pl.List, pl.Array):
        return 0 if column.dtype.inner.is_numeric() else _measure_strings(column.explode())
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).cast(pl.Binary)
    return column.bin.size().cast(pl.Int64).sum() if column.dtype == pl.Binary else 0


def extract_code_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """The ClassLabel names in a Hugging Face description of columns, also those of lists of labels."""
    inner = {
        column: feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        for column, feature in features.items()
    }
    return {
        column: feature["names"]
        for column, feature in inner.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def polars_to_table(frame: Any, name: str, options: ReadOptions) -> Table:
    label_keys = {normalize_column_name(options.label_column)} if options.label_column else set().union(*LABEL_NAMES)

    def is_vectors(column: Any) -> bool:
        """Embeddings or token ids, which as Python lists would dominate memory use."""
        inner = getattr(column.dtype, "inner", None)
        if inner is None or normalize_column_name(column.name) in label_keys:
            return False
        return bool(inner.is_numeric() or hasattr(inner, "inner"))

    return Table(name, {column.name: column.to_list() for column in frame if not is_vectors(column)})


def pandas_to_table(frame: Any, name: str) -> Table:
    is_own = frame.index.nlevels == 1 and frame.index.tolist() != list(range(len(frame)))
    index = series_to_cells(frame.index) if is_own else ()
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    columns = deduplicate_column_names(((str(column), series_to_cells(cells)) for column, cells in frame.items()), name)
    return Table(name, columns, index=index)


def series_to_cells(series: Any) -> list[Any]:
    return [None if missing else cell for cell, missing in zip(series.tolist(), series.isna(), strict=True)]
