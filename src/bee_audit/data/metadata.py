"""Row ids, and the metadata columns of a table."""

import posixpath
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from bee_audit.arrays import Ints
from bee_audit.data.cells import clean_text, is_scalar
from bee_audit.data.columns import find_columns_by_key
from bee_audit.data.image_sample import ImageSample
from bee_audit.data.names import ID_NAMES
from bee_audit.data.object_stores import is_url
from bee_audit.data.samples import Sample
from bee_audit.data.table import Table

_MAX_DISTINCT_VALUES = 50


def get_column_values(table: Table, column: str, rows: Sequence[int]) -> list[str]:
    cells, names = table.columns[column], table.get_code_names(column)
    values = (clean_text(cells[row]).strip() for row in rows)
    return [names.get(value, value) for value in values]


def collect_acquisition_tags(samples: Sequence[Sample]) -> dict[str, list[str]]:
    """One metadata column for each DICOM acquisition tag whose value varies among `samples`."""
    tags = [sample.info.tags if isinstance(sample, ImageSample) and sample.info else () for sample in samples]
    names = sorted({name for sample_tags in set(tags) for name, _ in sample_tags})
    columns = {name: [clean_text(dict(sample_tags).get(name)) for sample_tags in tags] for name in names}
    return {name: values for name, values in columns.items() if len(set(values)) > 1}


def build_row_ids(table: Table, id_column: str | None, rows: Sequence[int], samples: Sequence[Sample]) -> list[str]:
    """The id column, else the image name, frame index or row number. An inferred id column must be unique."""
    columns = [id_column] if id_column else find_columns_by_key(table.columns, ID_NAMES)
    candidates = (get_column_values(table, column, rows) for column in columns)
    column_ids = next((ids for ids in candidates if id_column or len(set(ids)) == len(ids)), [""] * len(rows))
    index = [clean_text(label) for label in table.index]
    labels = index if len(set(index)) == len(table) else [""] * len(table)
    return [
        name or (clean_text(sample.name) if isinstance(sample, ImageSample) else "") or labels[row] or str(row + 1)
        for name, sample, row in zip(column_ids, samples, rows, strict=True)
    ]


def find_extra_columns(
    table: Table, used: Collection[str | None], rows: Sequence[int], samples: Sequence[Sample], labels: Ints
) -> dict[str, list[str]]:
    """The unused columns that have few distinct values, and the images' directory unless it is the class."""
    head = rows[: 20 * _MAX_DISTINCT_VALUES]  # The first rows rule out max_values columns, at no cost.
    extras = {
        column.strip(): get_column_values(table, column, rows)
        for column, cells in table.columns.items()
        if column not in used
        and all(is_scalar(cells[row]) for row in head)
        and len(set(get_column_values(table, column, head))) <= _MAX_DISTINCT_VALUES
    }
    directories = [_get_directory_name(sample.name) for sample in samples if isinstance(sample, ImageSample)]
    if (
        directories
        and not len(set(directories)) == len(set(zip(directories, labels.tolist(), strict=True))) == labels.max() + 1
    ):
        extras.setdefault("folder", directories)
    max_values = min(_MAX_DISTINCT_VALUES, len(rows) // 2)
    return {name: values for name, values in extras.items() if 1 < len(set(values)) <= max_values}


def _get_directory_name(name: str) -> str:
    return _normalize_directory(posixpath.dirname(clean_text(name).replace("\\", "/").rstrip("/")))


@lru_cache(4096)  # Interns one string per directory.
def _normalize_directory(directory: str) -> str:
    return directory if is_url(directory) else str(PurePosixPath(directory))
