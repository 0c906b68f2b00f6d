"""Construction of a `Dataset` from any supported input."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.data.cells import UnusableCell, format_list, quote_text
from bee_audit.data.class_names import class_name_to_words
from bee_audit.data.columns import find_label_columns, find_sample_columns, match_scan_columns
from bee_audit.data.contents import get_image_name, read_contents
from bee_audit.data.dataset import Dataset, InputLayout
from bee_audit.data.duplicates import (
    compute_content_key,
    count_groups,
    describe_duplicates,
    find_duplicates,
    find_first_occurrences,
)
from bee_audit.data.edited_texts import find_component_roots
from bee_audit.data.labels import read_labels
from bee_audit.data.metadata import build_row_ids, collect_acquisition_tags, find_extra_columns, get_column_values
from bee_audit.data.names import get_natural_sort_key
from bee_audit.data.object_stores import get_bucket
from bee_audit.data.options import READER_VERSION, ReadOptions, Source
from bee_audit.data.paths import DataPath, PathNames
from bee_audit.data.plausibility import check_class_names, check_rows_per_class, check_texts
from bee_audit.data.preference import PREFERENCE_FIELDS, find_preference_columns, get_group_texts, read_pairs
from bee_audit.data.samples import Sample, hash_sample
from bee_audit.data.selection import RowSelection, check_skipped_rows, find_excluded_rows, select_pair_rows, select_rows
from bee_audit.data.sources import locate_data, read_tables
from bee_audit.data.splits import (
    assign_held_out,
    assign_held_out_v1,
    assign_row_splits,
    find_split_column,
    select_tables,
)
from bee_audit.data.table import Table, concatenate_tables
from bee_audit.data.unseen_split import select_test_tables
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note, SkippedRow

_DEFAULT_OPTIONS = ReadOptions()
_V1_OPTIONS = {"layout": "table", "header": True, "blank_as_negative": True}


@contextmanager
def _refuse_out_of_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise InputError("The data does not fit in memory. Give fewer rows or columns, or more memory.") from error


class DatasetReader:
    """Reads the input and resolves its columns once, then builds one dataset for each target.

    `validation` takes what `data` takes, or a pair of samples and labels.
    """

    @_refuse_out_of_memory()
    def __init__(
        self,
        data: Any,
        labels: Any = None,
        *,
        validation: Any = None,
        options: ReadOptions = _DEFAULT_OPTIONS,
        reader_version: int = READER_VERSION,
        skipped_rows: Sequence[SkippedRow] = (),
    ) -> None:
        self._skipped_rows = skipped_rows
        self._is_v1 = reader_version == 1
        self.options = options = options.model_copy(update=_V1_OPTIONS if self._is_v1 else {})
        self._source = _build_source(data, validation, options, reader_version) if labels is None else None
        read_input = partial(read_tables, options=options, reader_version=reader_version, locate_files=True)
        self._validation_tables = [] if validation is None else read_input(*_unpack_validation(validation))
        self._input_tables = read_input(data, labels)
        self._tables, self._notes = select_tables(self._input_tables, self._validation_tables)
        self.table = table = _concatenate_nonempty(self._tables)
        pair_columns = find_preference_columns(table, options) if labels is None else None
        self._columns = pair_columns or find_sample_columns(table, options)
        label_columns = () if pair_columns else find_label_columns(table, self._columns, options)
        # A nested record may omit a key in any row.
        required = [*self._columns.names, *(name for name in label_columns if name not in table.style.nested_keys)]
        _require_columns(self._tables, required)
        split_column = find_split_column(table, options)
        self._split_column = split_column[0] if split_column else None
        column_splits = split_column[1] if split_column else None
        self.splits = assign_row_splits(self._tables, column_splits, bool(self._validation_tables))
        self._excluded_rows = find_excluded_rows(table, (*self._columns.names, *label_columns), self.splits)
        rows = [row for row in range(len(table)) if row not in self._excluded_rows]
        self.labels = None if pair_columns else read_labels(table, label_columns, rows, options)
        self._is_label_column_inferred = labels is None and not options.label_column

    @property
    def needs_target(self) -> bool:
        """Whether the data is multi-label, and `options` names no target."""
        return bool(self.labels and self.options.target is None and not self._is_v1 and self.labels.is_multilabel)

    @_refuse_out_of_memory()
    def build_dataset(self, target: str | None = None) -> Dataset:
        """The dataset for `target`, or by default for the target in `options`."""
        table, columns, labels = self.table, self._columns, self.labels
        options = self.options if target is None else self.options.model_copy(update={"target": target})
        target = labels.resolve_target(options.target) if labels and options.target is not None else None
        metadata = [table.resolve_column(name, Parameter("metadata")) for name in options.metadata]
        id_column = options.id_column and table.resolve_column(options.id_column, Parameter("id_column"))
        group_column = options.group_column and table.resolve_column(options.group_column, Parameter("group_column"))

        selection = self._select_rows(target)
        rows, samples = selection.rows, selection.samples
        classes = tuple(sorted(set(selection.classes), key=get_natural_sort_key))
        code_by_class = {name: code for code, name in enumerate(classes)}
        codes = np.array([code_by_class[name] for name in selection.classes], dtype=np.int64)
        notes = [*self._notes, *table.notes, *(labels.notes if labels else ())]
        if self._is_v1:
            keys = [compute_content_key(sample, mask_identifiers=False) for sample in samples]
            original = find_first_occurrences(keys)
        else:
            keys, original, collapsed = find_duplicates(samples, codes)
            notes += _describe_classes(
                "Samples are nearly identical, so only exact copies count once", classes, collapsed
            )

        groups, split_groups = get_column_values(table, group_column, rows) if group_column else None, original
        if labels is None:
            keys = list(map(compute_content_key, get_group_texts(samples)))
            links = [np.column_stack([np.arange(len(keys)), each]) for each in (original, find_first_occurrences(keys))]
            split_groups = find_component_roots(np.concatenate(links), len(keys))
            groups = groups or [str(rows[first] + 1) for first in split_groups]
        held_out = np.array([self.splits[row] == "validation" for row in rows])
        if not (own_validation := bool(held_out.any())):
            notes += self._check_empty_validation(classes)
            if self._is_v1:
                held_out = assign_held_out_v1(codes, original, options.seed)
            else:
                held_out = assign_held_out(keys, codes, split_groups, options.seed)

        label_columns = labels.columns if labels else ()
        assigned_columns = {*columns.names, *label_columns, *metadata, id_column, group_column, self._split_column}
        small_classes = np.flatnonzero(count_groups(original, codes) <= 2)
        notes += describe_duplicates(original, codes, np.array(rows))
        notes += _describe_classes(
            "Classes with only one or two distinct rows, too few to judge", classes, small_classes
        )
        fields = tuple(name.strip() for name in columns.names) if columns.modality == "text" else ()
        return Dataset(
            modality=columns.modality,
            samples=samples,
            labels=codes,
            classes=classes,
            class_words=_get_class_words(classes, target) if labels else (None, None),
            rows=np.array(rows, dtype=np.int64),
            ids=build_row_ids(table, id_column, rows, samples)
            if labels
            else _build_pair_ids(table, id_column, selection),
            held_out=held_out,
            own_validation=own_validation,
            original=original,
            fields=fields if labels else PREFERENCE_FIELDS,
            metadata={column.strip(): get_column_values(table, column, rows) for column in metadata}
            | collect_acquisition_tags(samples),
            extras=find_extra_columns(table, assigned_columns, rows, samples, codes),
            groups=groups,
            read=len(table),
            skipped=selection.skipped,
            notes=tuple(notes),
            fingerprint=_compute_fingerprint(samples, selection.classes, None if self._is_v1 else held_out),
            source=self._source and self._source.model_copy(update={"options": options}),
            layout=InputLayout(table.columns, columns.names, label_columns, table.style),
            test_tables=select_test_tables(self._input_tables, self._tables, self.splits),
        )

    def _select_rows(self, target: str | None) -> RowSelection:
        table, columns, labels, options = self.table, self._columns, self.labels, self.options
        if labels is None:
            selection = select_pair_rows(table, columns, self._excluded_rows)
        elif target is None and self.needs_target:
            raise InputError(
                f"Rows have several labels each in {labels.source}. Choose one label against the rest with ",
                Parameter("target"),
                f", one of: {format_list(labels.names, 30)}.",
            )
        else:
            row_classes = dict(zip(labels.rows, labels.assign_classes(target), strict=True))
            if self._is_v1 and columns.modality == "image":  # Some images that version 1 skipped now decode.
                row_classes |= {skipped.row - 1: UnusableCell(skipped.reason) for skipped in self._skipped_rows}
            directories = _list_row_directories(self._tables)
            buckets = None if self._is_v1 else _get_named_buckets(self._tables, options)
            selection = select_rows(table, columns, row_classes, self._excluded_rows, directories, self.splits, buckets)
        if self._is_v1:
            return selection
        check_skipped_rows(selection, options, bool(labels and labels.has_stored_names), table.name)
        if columns.modality == "text" and options.layout != "table":
            check_texts(selection.samples, columns.names, table.name)
        if labels and target is None and not labels.has_stored_names:
            if not options.path_pattern:
                check_class_names(Counter(selection.classes), options, labels.source)
            if self._is_label_column_inferred:
                check_rows_per_class(Counter(selection.classes), labels.source)
        return selection

    def _check_empty_validation(self, classes: Sequence[str]) -> list[str]:
        """Stop if `validation` was given and has no usable row. Returns a note if a split of the data has none."""
        if self._validation_tables:
            raise InputError(
                "No row of ",
                Parameter("validation"),
                f" ({self._validation_tables[0].name}) has a sample and one of {format_list(classes)}.",
            )
        note = Note("The validation split has no usable rows, so a fifth of the training data is held out.")
        return [note] if "validation" in self.splits else []


def read_dataset(data: Any, labels: Any = None, **arguments: Any) -> Dataset:
    """Read labelled texts or images with one class for each row. The arguments are those of `DatasetReader`."""
    return DatasetReader(data, labels, **arguments).build_dataset()


def reread_dataset(source: Source, skipped_rows: Sequence[SkippedRow] = ()) -> Dataset:
    """Read a dataset again. Compare fingerprints to learn whether it has changed."""
    data, validation = PathNames(source.data), PathNames(source.validation) or None
    return read_dataset(
        data,
        validation=validation,
        options=source.options,
        reader_version=source.reader_version,
        skipped_rows=skipped_rows,
    )


def read_samples(data: Any, options: ReadOptions = _DEFAULT_OPTIONS) -> Sequence[Sample | None]:
    """One sample for each row, in order, or None where the row has none. `options` are those of the scan."""
    return read_named_samples(data, options)[0]


@_refuse_out_of_memory()
def read_named_samples(data: Any, options: ReadOptions) -> tuple[Sequence[Sample | None], Sequence[str]]:
    """`read_samples` and, for images, the name that each row gives, even if its image cannot be read."""
    options = options.model_copy(update={"path_pattern": None})  # It describes the scanned paths, not these.
    # The other layouts say where the labels are, and this data may have none.
    options = options if options.layout == "table" else options.model_copy(update={"layout": None})
    tables = read_tables(data, None, options, needs_labels=False, locate_files=True)
    table = _concatenate_nonempty(tables)
    if pair_columns := find_preference_columns(table, options):
        pairs = read_pairs(table, pair_columns.names, range(len(table)))
        return [None if isinstance(pair, UnusableCell) else pair for pair in pairs], []
    columns = match_scan_columns(table, options)
    _require_columns(tables, columns.names)
    contents = read_contents(
        table, columns, _list_row_directories(tables), range(len(table)), _get_named_buckets(tables, options)
    )
    names = list(map(get_image_name, table.columns[columns.names[0]])) if columns.modality == "image" else []
    return [None if isinstance(sample, UnusableCell) else sample for sample in contents], names


def _unpack_validation(validation: Any) -> tuple[Any, Any]:
    is_pair = isinstance(validation, tuple) and len(validation) == 2
    return validation if is_pair and not isinstance(validation[1], str | os.PathLike | Mapping) else (validation, None)


def _build_source(data: Any, validation: Any, options: ReadOptions, reader_version: int) -> Source | None:
    data_paths, validation_paths = locate_data(data), () if validation is None else locate_data(validation)
    if data_paths is None or validation_paths is None:
        return None
    return Source(data=data_paths, validation=validation_paths, options=options, reader_version=reader_version)


def _concatenate_nonempty(tables: Sequence[Table]) -> Table:
    if not any(map(len, tables)):
        raise InputError(f"There are no rows in {tables[0].name}.")
    return concatenate_tables(tables)


def _get_named_buckets(tables: Sequence[Table], options: ReadOptions) -> set[str]:
    """The buckets that a cell's URL may lie in: those of the tables themselves, and those of --bucket."""
    return {get_bucket(url) for url in (*options.bucket, *(str(table.directory) for table in tables))}


def _list_row_directories(tables: Sequence[Table]) -> list[DataPath]:
    return list(chain.from_iterable([table.directory] * len(table) for table in tables))


def _require_columns(tables: Sequence[Table], columns: Sequence[str]) -> None:
    for table in tables:
        for column in columns:
            if len(table) and not table.find_matching_columns(column):
                raise InputError(
                    f"Found no column {quote_text(column)} in {table.name}, only {format_list(table.columns)}. "
                    "Tables that are read together need the same names for their samples and labels."
                )


def _get_class_words(classes: Sequence[str], target: str | None) -> tuple[str | None, ...]:
    if target is None:
        return tuple(map(class_name_to_words, classes))
    words = class_name_to_words(target)
    return tuple(words if name == target else words and f"not {words}" for name in classes)


def _describe_classes(problem: str, classes: Sequence[str], codes: Ints) -> list[str]:
    return [Note(f"{problem}: {format_list([classes[code] for code in codes])}.")] if len(codes) else []


def _build_pair_ids(table: Table, id_column: str | None, selection: RowSelection) -> list[str]:
    ids = build_row_ids(table, id_column, selection.rows[::2], selection.samples[::2])
    return [row_id for row_id in ids for _ in range(2)]


def _compute_fingerprint(samples: Sequence[Sample], classes: Sequence[str], held_out: Mask | None) -> str:
    digest = hashlib.sha256(b"" if held_out is None else held_out.tobytes())
    for sample, name in zip(samples, classes, strict=True):
        digest.update(f"{hash_sample(sample)}{len(name)}:{name}".encode(errors="replace"))
    return digest.hexdigest()
