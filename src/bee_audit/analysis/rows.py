"""Tables of dataset rows, with the user's row ids."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bee_audit.arrays import Mask
from bee_audit.data import FIELD_SEPARATOR, Dataset


def build_matching_rows_table(dataset: Dataset, matches: Mask, label: str) -> pl.DataFrame:
    return _build_table(dataset, matches, counterexample=dataset.labels != dataset.classes.index(label))


def build_split_table(dataset: Dataset) -> pl.DataFrame:
    return _build_table(dataset, np.ones(len(dataset), dtype=bool))


def _build_table(dataset: Dataset, row_mask: Mask, **flag_columns: Mask) -> pl.DataFrame:
    """Rows are in input order. `row` is 1-based, and `duplicate_of` is the id of the first equal sample."""
    rows = np.flatnonzero(row_mask).tolist()

    def create_string_series(values: Sequence[str | None]) -> pl.Series:
        return pl.Series(values, dtype=pl.String)

    samples = [dataset.samples[row] for row in rows]
    contents = [
        sample.replace(FIELD_SEPARATOR, " ¦ ") if isinstance(sample, str) else sample.name for sample in samples
    ]
    originals = zip(rows, dataset.original[rows], strict=True)
    columns = {
        "id": create_string_series([dataset.ids[row] for row in rows]),
        "row": pl.Series(dataset.rows[rows] + 1),
        "class": create_string_series([dataset.classes[label] for label in dataset.labels[rows]]),
        **{name: pl.Series(flags[rows]) for name, flags in flag_columns.items()},
        "held_out": pl.Series(dataset.held_out[rows]),
        "duplicate_of": create_string_series(
            [None if first == row else dataset.ids[first] for row, first in originals]
        ),
        "text" if dataset.modality == "text" else "file_name": create_string_series(contents),
    }
    for name, cells in {**dataset.extras, **dataset.metadata}.items():
        while name in columns:
            name += "_"
        columns[name] = create_string_series([cells[row] for row in rows])
    return pl.DataFrame(columns)
