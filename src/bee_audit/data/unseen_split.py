"""The test split, which is read only to compare it with the other splits. Nothing is trained or selected on it."""

from collections.abc import Sequence
from dataclasses import replace

from bee_audit.data.cells import UnusableCell
from bee_audit.data.columns import SampleColumns
from bee_audit.data.contents import read_contents
from bee_audit.data.dataset import Dataset
from bee_audit.data.names import Split
from bee_audit.data.object_stores import get_bucket
from bee_audit.data.preference import read_pairs
from bee_audit.data.samples import Sample
from bee_audit.data.table import Table


def select_test_tables(given: Sequence[Table], used: Sequence[Table], splits: Sequence[Split]) -> tuple[Table, ...]:
    """The test tables among `given`, then the test rows of `used`. `splits` has one entry for each row of `used`."""
    has_training_table = any(table.split in (None, "train") for table in given)
    selected, offset = [table for table in given if table.split == "test" and has_training_table], 0
    for table in used:
        if rows := [row for row in range(len(table)) if splits[offset + row] == "test"]:
            columns = {name: [cells[row] for row in rows] for name, cells in table.columns.items()}
            selected.append(replace(table, columns=columns, index=()))
        offset += len(table)
    return tuple(selected)


def read_test_samples(dataset: Dataset) -> list[Sample | None]:
    """One sample for each row of `dataset.test_tables`, or None where the row has no usable sample."""
    samples: list[Sample | None] = []
    allowed_urls = dataset.source.options.bucket if dataset.source else ()
    for table in dataset.test_tables:
        names = tuple(
            name for column in dataset.layout.sample_columns for name in table.find_matching_columns(column)[:1]
        )
        if len(names) < len(dataset.layout.sample_columns):
            samples += [None] * len(table)
            continue
        columns, rows = SampleColumns(dataset.modality, names), range(len(table))
        buckets = {get_bucket(url) for url in (*allowed_urls, str(table.directory))}
        if dataset.is_preference:
            contents = read_pairs(table, names, rows)
        else:
            contents = read_contents(table, columns, [table.directory] * len(table), rows, buckets)
        samples += [None if isinstance(sample, UnusableCell) else sample for sample in contents]
    return samples
