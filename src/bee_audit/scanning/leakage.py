"""Split leakage: duplicates, or one patient, author or source, on both sides of the user's splits."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
import regex

from bee_audit.arrays import Ints
from bee_audit.data import Dataset
from bee_audit.data.cells import cell_to_text, is_scalar
from bee_audit.data.duplicates import compute_content_key, find_first_occurrences, merge_near_duplicates
from bee_audit.data.unseen_split import read_test_samples
from bee_audit.results.leakage import SplitLeakage
from bee_audit.stats import compute_share

_SPLITS: tuple[Any, ...] = ("training", "validation", "test")
_MISSING = -1
_MAX_EXAMPLES = 5
_MIN_GROUP_COUNT = 5
_MIN_REPEATED_FRACTION = 0.1
_MIN_KAPPA = 0.3
_MIN_Z_SCORE = 4
_ENTITY_NAME = regex.compile(
    r"(?i:(?:^|[\W_])(?:patient|subject|participant|person|author|writer|speaker|user|customer|source|site|hospital"
    r"|lesion|study|session|video|document|thread)(?:[\W_]?(?:id|name|key|no|number))?$|[\W_]id$)|\p{Ll}(?:Id|ID)$"
)


def find_split_leakage(dataset: Dataset) -> tuple[SplitLeakage, ...]:
    """Compare each pair of the user's splits. The validation split that the reader creates counts as training data."""
    test_row_count = sum(map(len, dataset.test_tables))
    splits = np.concatenate([dataset.held_out & dataset.own_validation, np.full(test_row_count, 2)])
    if not splits.any():
        return ()
    identities = [(None, _identify_duplicates(dataset)), *_identify_groups(dataset)]
    results = []
    for (column, codes), (source, target) in (
        (entry, pair) for entry in identities for pair in combinations(range(3), 2)
    ):
        is_source, target_codes = (splits == source) & (codes != _MISSING), codes[splits == target]
        if count := int(np.isin(target_codes, codes[is_source]).sum()):
            examples = np.flatnonzero(is_source & np.isin(codes, target_codes))[:_MAX_EXAMPLES]
            results.append(
                SplitLeakage(
                    kind="duplicates" if column is None else "group",
                    split=_SPLITS[target],
                    source_split=_SPLITS[source],
                    column=column,
                    share=compute_share(count, len(target_codes)),
                    example_rows=(dataset.rows[examples] + 1).tolist(),
                )
            )
    return tuple(results)


def is_group_column(name: str, values: Sequence[str], labels: Ints) -> bool:
    """Whether a column identifies entities that have several rows each.

    Its values must repeat, and must not restate the label. Two of three signs must hold: an entity's name, at least
    sqrt(rows) distinct values, and labels that agree within a value. For numbers and dates, that agreement must exceed
    the agreement between neighbouring values, which a quantity such as age has too.
    """
    frame = pl.DataFrame({"value": pl.Series(values, dtype=pl.String), "label": labels}).filter(pl.col("value") != "")
    group_count = frame["value"].n_unique()
    if not _MIN_GROUP_COUNT <= group_count <= (1 - _MIN_REPEATED_FRACTION) * len(frame):
        return False
    if group_count == frame.n_unique() == frame["label"].n_unique():
        return False
    frame = frame.sample(fraction=1, shuffle=True, seed=0)
    frame = frame.sort(pl.col("value").cast(pl.Float64, strict=False), "value", maintain_order=True)
    is_same_value, is_same_label = ((column == column.shift())[1:].to_numpy() for column in frame)
    baseline = np.sum((frame["label"].unique_counts().to_numpy() / len(frame)) ** 2)
    inverse_size = 1 / is_same_value.sum()
    if not frame["value"].str.contains(r"\p{L}").any():
        baseline, inverse_size = max(baseline, is_same_label[~is_same_value].mean()), inverse_size + 1 / group_count
    margin = max(_MIN_KAPPA * (1 - baseline), _MIN_Z_SCORE * np.sqrt(baseline * (1 - baseline) * inverse_size))
    has_clustered_labels = bool(is_same_label[is_same_value].mean() - baseline > margin)
    return bool(_ENTITY_NAME.search(name)) + (group_count**2 >= len(frame)) + has_clustered_labels >= 2


def _identify_duplicates(dataset: Dataset) -> Ints:
    """For the dataset's rows and then the test rows, a code that exact and near copies share."""
    if not dataset.test_tables:
        return dataset.original
    given = [*dataset.samples, *read_test_samples(dataset)]
    rows = np.flatnonzero([sample is not None for sample in given])
    samples = [sample for sample in given if sample is not None]
    label_cells = [_read_column(dataset, column) for column in dataset.layout.label_columns]
    labels = _encode_values(["\0".join(["label", *(cells[row] for cells in label_cells)]) for row in rows])
    codes = np.full(len(given), _MISSING)
    codes[rows] = merge_near_duplicates(
        samples, labels, find_first_occurrences(list(map(compute_content_key, samples)))
    )
    return codes


def _identify_groups(dataset: Dataset) -> Iterator[tuple[str, Ints]]:
    """The group codes of the rows, for the user's group column and each column that passes `is_group_column`."""
    for column in dataset.layout.columns:
        if column not in (*dataset.layout.sample_columns, *dataset.layout.label_columns):
            values = _read_column(dataset, column)
            used_values = values[: len(dataset)]
            # Row numbers restart in each file, so the statistics use the training rows alone.
            rows = np.flatnonzero(~(dataset.held_out & dataset.own_validation))
            is_named_by_user = used_values == dataset.groups
            if is_named_by_user or is_group_column(column.strip(), [values[row] for row in rows], dataset.labels[rows]):
                yield column.strip(), _encode_values(values)


def _read_column(dataset: Dataset, column: str) -> list[str]:
    """The column's cells as strings, for the dataset's rows and then the test rows. Missing cells are empty."""
    used_cells = dataset.layout.columns[column]
    cells = [used_cells[row] for row in dataset.rows.tolist()]
    for table in dataset.test_tables:
        cells += next((table.columns[name] for name in table.find_matching_columns(column)), [None] * len(table))
    return [cell_to_text(cell).strip() if is_scalar(cell) else "" for cell in cells]


def _encode_values(values: Sequence[str]) -> Ints:
    codes = {"": _MISSING}
    return np.array([codes.setdefault(value, len(codes)) for value in values])
