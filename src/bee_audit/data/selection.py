"""Selection of usable rows, with a reason for each skipped row."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bee_audit.data.cells import UnusableCell, format_list, quote_text
from bee_audit.data.columns import SampleColumns
from bee_audit.data.contents import read_contents
from bee_audit.data.labels import UNLABELLED
from bee_audit.data.names import PREFERENCE_CLASSES, Split
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath
from bee_audit.data.preference import read_pairs, swap_responses
from bee_audit.data.samples import Sample
from bee_audit.data.table import Table
from bee_audit.errors import InputError, Parameter
from bee_audit.results import SkippedRow

T = TypeVar("T")

_MAX_BROKEN_SHARE = 0.1
_TOLERATED_ROW_COUNT = 5
_REPEATED_HEADER = "it repeats the header"


@dataclass(frozen=True)
class RowSelection:
    rows: list[int]
    samples: list[Sample]
    classes: list[str]
    skipped: tuple[SkippedRow, ...]
    candidate_counts: Counter[str | UnusableCell]
    """The number of rows that the scan was meant to use, by class or by the reason why they have none."""


def find_excluded_rows(table: Table, columns: Sequence[str], splits: Sequence[Split]) -> dict[int, str]:
    """The reason for each row that is excluded whatever its sample and label are."""
    reasons = {row: "its split is left unseen" for row, split in enumerate(splits) if split == "test"}
    return {**table.excluded_rows, **reasons, **dict.fromkeys(_find_repeated_headers(table, columns), _REPEATED_HEADER)}


def select_rows(
    table: Table,
    columns: SampleColumns,
    labels: Mapping[int, str | UnusableCell],
    excluded_rows: Mapping[int, str],
    directories: Sequence[DataPath],
    splits: Sequence[Split],
    buckets: Container[str] | None,
) -> RowSelection:
    reasons = dict(excluded_rows)
    classes: dict[int, str] = _filter_usable(labels, list(labels.values()), reasons)
    contents = read_contents(table, columns, directories, list(classes), buckets)
    samples: dict[int, Sample] = _filter_usable(classes, contents, reasons)
    if columns.modality == "image":
        _check_broken_images({row: reasons[row] for row in classes if row not in samples}, len(classes), directories)

    training_classes = {classes[row] for row in samples if splits[row] == "train"}
    _check_class_count(training_classes, reasons, table.name)
    for row in samples:
        if classes[row] not in training_classes:
            reasons[row] = f"the class {quote_text(classes[row])} is only in the validation data"
    rows = [row for row in samples if row not in reasons]
    # A class that is only in the validation data is skipped by design.
    expected_classes = {name for row, name in classes.items() if splits[row] == "train"}
    counts = Counter(
        label
        for label in labels.values()
        if (label in expected_classes if isinstance(label, str) else not label.is_intended)
    )
    return RowSelection(
        rows, [samples[row] for row in rows], [classes[row] for row in rows], _list_skipped(reasons), counts
    )


def select_pair_rows(table: Table, columns: SampleColumns, excluded_rows: Mapping[int, str]) -> RowSelection:
    """Each usable row of a preference table twice, with the class `chosen` first."""
    reasons = dict(excluded_rows)
    rows = [row for row in range(len(table)) if row not in reasons]
    pairs: dict[int, Sample] = _filter_usable(rows, read_pairs(table, columns.names, rows), reasons)
    _check_class_count(set(PREFERENCE_CLASSES) if pairs else set(), reasons, table.name)
    return RowSelection(
        rows=[row for row in pairs for _ in PREFERENCE_CLASSES],
        samples=[sample for pair in pairs.values() for sample in (pair, swap_responses(pair))],
        classes=[*PREFERENCE_CLASSES] * len(pairs),
        skipped=_list_skipped(reasons),
        candidate_counts=Counter(dict.fromkeys(PREFERENCE_CLASSES, len(rows))),
    )


def check_skipped_rows(selection: RowSelection, options: ReadOptions, has_stored_names: bool, table_name: str) -> None:
    """Stop if -1 could be a class, or if most of the rows, or most of one class, would be left out of the scan."""
    labelled, used = selection.candidate_counts.copy(), Counter(selection.classes)
    if options.class_names:
        del labelled[UNLABELLED]
    elif labelled[UNLABELLED] > _TOLERATED_ROW_COUNT and not has_stored_names:
        raise InputError(
            f"{labelled[UNLABELLED]:,} rows of {table_name} have the label -1, which could be a class or mean "
            "unlabelled. Say which with ",
            Parameter("class_names"),
            ": -1=NAME keeps it, and naming only other classes skips it.",
        )
    scopes = [("", labelled.total(), used.total())] + [
        (f" with the class {quote_text(name)}", count, used[name])
        for name, count in labelled.items()
        if isinstance(name, str)
    ]
    for scope, row_count, used_count in scopes:
        if row_count - used_count > max(row_count / 2, _TOLERATED_ROW_COUNT):
            raise InputError(
                f"{row_count - used_count:,} of {row_count:,} rows{scope} in {table_name} cannot be used, too many to "
                f"skip. Fill them in or remove them.{_describe_reasons(row.reason for row in selection.skipped)}"
            )


def _list_skipped(reasons: Mapping[int, str]) -> tuple[SkippedRow, ...]:
    return tuple(SkippedRow(row=row + 1, reason=reason) for row, reason in sorted(reasons.items()))


def _describe_reasons(reasons: Iterable[str]) -> str:
    causes = "; ".join(f"{count:,} because {reason}" for reason, count in Counter(reasons).most_common(3))
    return f" Rows skipped: {causes}." if causes else ""


def _filter_usable(rows: Iterable[int], values: Sequence[T | UnusableCell], reasons: dict[int, str]) -> dict[int, T]:
    """The values by row. The rows that have none are added to `reasons`."""
    usable = {}
    for row, value in zip(rows, values, strict=True):
        if isinstance(value, UnusableCell):
            reasons[row] = value.reason
        else:
            usable[row] = value
    return usable


def _find_repeated_headers(table: Table, columns: Sequence[str]) -> Sequence[int]:
    """Header rows left by concatenating CSV files."""
    rows: Sequence[int] = range(len(table))
    for column in columns:
        cells = table.columns[column]
        rows = [row for row in rows if isinstance(cells[row], str) and cells[row].lstrip("\ufeff") == column]
    return rows


def _check_broken_images(broken: dict[int, str], total: int, directories: Sequence[DataPath]) -> None:
    if broken and (len(broken) == total or len(broken) > max(_MAX_BROKEN_SHARE * total, _TOLERATED_ROW_COUNT)):
        row, reason = next(iter(broken.items()))
        raise InputError(
            f"{len(broken):,} of {total:,} images are missing or broken, too many to skip. "
            f"In row {row + 1}, {reason}. Paths are taken relative to {directories[row]}."
        )


def _check_class_count(classes: set[str], reasons: dict[int, str], table_name: str) -> None:
    if len(classes) < 2:
        found = f"only one class, {format_list(classes)}," if classes else "no usable rows"
        skipped = _describe_reasons(reasons.values())
        raise InputError(f"Found {found} in {table_name}. A scan needs at least two classes.{skipped}")
