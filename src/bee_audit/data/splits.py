"""User-defined splits, and the default hash-based split."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.data.cells import cell_to_text, format_list, quote_text
from bee_audit.data.columns import find_columns_by_key
from bee_audit.data.label_normalization import normalize_label
from bee_audit.data.names import SPLIT_NAMES, SPLIT_WORDS, Split
from bee_audit.data.options import ReadOptions
from bee_audit.data.table import Table
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note

_HELD_OUT_SHARE = 0.2
_MIN_SPLIT_ROW_COUNT = 3
_MIN_GROUP_COUNT = 5
_SPLIT_CODES: dict[str, Split] = {"0": "train", "1": "validation", "2": "test"}


def select_tables(tables: list[Table], validation: list[Table]) -> tuple[list[Table], list[str]]:
    """Training tables, then validation tables. A test split stays unseen, so that it can evaluate a mitigation."""
    if not any(table.split in (None, "train") for table in tables):
        tables = [replace(table, split=None) for table in tables]
    training = [table for table in tables if table.split in (None, "train")]
    held = [table for table in validation or tables if table.split == "validation"] or validation
    used = {id(table) for table in (*training, *held)}
    unused = [table.name for table in tables if id(table) not in used]
    prefix = "Left unseen, as neither training nor validation data"
    note = Note(f"{prefix}: {', '.join(unused[:5])}.", f"{prefix}: {len(unused):,} of the tables.")
    notes: list[str] = [note] if unused else []
    return training + [replace(table, split="validation") for table in held], notes


def find_split_column(table: Table, options: ReadOptions) -> tuple[str, list[Split]] | None:
    """The name of the split column, and each row's split. A blank cell is training data."""
    named = options.split_column
    for column in (
        [table.resolve_column(named, Parameter("split_column"))]
        if named
        else find_columns_by_key(table.columns, SPLIT_NAMES)
    ):
        cells = list(map(cell_to_text, table.columns[column]))
        keys = {cell: normalize_label(cell) for cell in set(cells)}
        words = set(keys.values()) - {""}
        # With only 0 and 1, nothing says which of the two is the training data.
        split_by_value = _SPLIT_CODES if named and words == _SPLIT_CODES.keys() else SPLIT_WORDS
        if words <= split_by_value.keys() and (named or "train" in map(split_by_value.get, words)):
            return column, [split_by_value.get(keys[cell], "train") for cell in cells]
        if named:
            raise InputError(
                Parameter("split_column"),
                f" {quote_text(column)} holds {format_list(sorted(words))}. It must hold train, validation and perhaps "
                "test, or all of 0, 1 and 2.",
            )
    return None


def assign_row_splits(
    tables: Sequence[Table], column_splits: Sequence[Split] | None, has_separate_validation: bool
) -> list[Split]:
    """Each row's split. With `has_separate_validation`, a split column's validation rows become test rows."""
    splits: list[Split] = [table.split or "train" for table in tables for _ in range(len(table))]
    if column_splits is None:
        return splits
    return [
        by_table
        if by_table == "validation"
        else "test"
        if has_separate_validation and by_row == "validation"
        else by_row
        for by_table, by_row in zip(splits, column_splits, strict=True)
    ]


def assign_held_out(keys: Sequence[bytes], labels: Ints, original: Ints, seed: int) -> Mask:
    """Hold out the rows whose hash of `seed` and content key falls in the lowest fifth, whatever the other rows are.

    A group of near duplicates is held out only if all its rows are, so that an appended row cannot hold out a trained
    one. A class keeps at least one training group and, from `_MIN_GROUP_COUNT` groups, one held-out group.
    """
    prefix = f"{seed}:".encode()
    hashes = np.frombuffer(b"".join(hashlib.sha256(prefix + key).digest()[:8] for key in keys), dtype=">u8") / 2.0**64
    group_hashes = np.zeros(len(keys))
    np.maximum.at(group_hashes, original, hashes)
    is_held_out = group_hashes < _HELD_OUT_SHARE
    for label in np.setdiff1d(labels, labels[is_held_out[original]]):
        if len(groups := np.unique(original[labels == label])) >= _MIN_GROUP_COUNT:
            is_held_out[groups[group_hashes[groups].argmin()]] = True
    for label in np.setdiff1d(labels, labels[~is_held_out[original]]):
        groups = original[labels == label]
        is_held_out[groups[group_hashes[groups].argmax()]] = False
    return is_held_out[original]


def assign_held_out_v1(labels: Ints, original: Ints, seed: int) -> Mask:
    """The split of reader version 1, which stored runs depend on: a fifth of each class, drawn by row index."""
    firsts = np.random.default_rng(seed).permutation(np.flatnonzero(original == np.arange(len(original))))
    firsts = firsts[np.argsort(labels[firsts], kind="stable")]
    classes = labels[firsts]
    sizes = np.bincount(classes, minlength=labels.max() + 1)
    quota = np.where(sizes < _MIN_SPLIT_ROW_COUNT, 0, np.rint(sizes * _HELD_OUT_SHARE))
    rank = np.arange(len(firsts)) - (np.cumsum(sizes) - sizes)[classes]
    held = np.zeros(len(labels), dtype=bool)
    held[firsts[rank < quota[classes]]] = True
    # A row of a small class may be the copy of one that was drawn for another class.
    held[original[sizes[labels] < _MIN_SPLIT_ROW_COUNT]] = False
    return held[original]
