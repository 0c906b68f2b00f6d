"""Parsing of label cells into one class per row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from bee_audit.data.cells import UnusableCell, clean_text, format_list, quote_text
from bee_audit.data.columns import find_columns_by_key
from bee_audit.data.label_normalization import assign_class_names, normalize_label
from bee_audit.data.limits import MAX_CLASSES
from bee_audit.data.multilabel import Tags, decode_label_record, parse_cell_tags, parse_indicator_tags
from bee_audit.data.names import CLASS_NAME_NAMES, get_natural_sort_key
from bee_audit.data.options import ReadOptions
from bee_audit.data.table import Table
from bee_audit.errors import InputError, Parameter

_MISSING = UnusableCell("the label is missing")
UNLABELLED = UnusableCell("the label is -1 (unlabelled)")
_UNKNOWN = UnusableCell("the label is blank or uncertain", is_intended=True)
_DECLARED_UNLABELLED = UnusableCell("the label is a placeholder", is_intended=True)
_MAX_INCOMPLETE_SHARE = 0.05
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?")
_MAX_FRACTION_COUNT = 20
_MIN_ID_COUNT = 5


@dataclass(frozen=True)
class ParsedLabels:
    """The labels of `rows`, before a target is chosen."""

    rows: Sequence[int]
    tags: list[Tags | UnusableCell]
    class_by_tag: dict[str, str | None]
    """None for a tag that means "unlabelled"."""
    unknown_indices: dict[str, set[int]]
    """For the tag of each indicator column, the indices into `rows` at which it is blank or uncertain."""
    columns: tuple[str, ...]
    """All the columns that state the label."""
    source: str
    """The columns and the table, as messages name them."""
    notes: list[str]
    has_stored_names: bool
    """Whether the data names its own classes, and so settles what -1 means."""

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(filter(None, self.class_by_tag.values())), key=get_natural_sort_key)

    @property
    def is_multilabel(self) -> bool:
        """Whether a row has several labels, or indicator columns often have none or an unknown one."""
        incomplete = {index for index, tags in enumerate(self.tags) if tags == ()} if self.unknown_indices else set()
        incomplete.update(index for indices in self.unknown_indices.values() for index in indices if self.tags[index])
        return len(incomplete) > _MAX_INCOMPLETE_SHARE * len(self.tags) or any(
            len({self.class_by_tag[tag] for tag in tags} - {None}) > 1
            for tags in set(self.tags)
            if isinstance(tags, tuple)
        )

    def resolve_target(self, target: str) -> str:
        """The class that `target` means, by its name, its code or its column."""
        spellings = [*self.class_by_tag.items(), *zip(self.names, self.names, strict=True)]
        if self.unknown_indices:
            spellings += zip(self.columns, map(self.class_by_tag.get, self.unknown_indices), strict=True)
        known = {normalize_label(spelling): name for spelling, name in spellings}
        if (name := target if target in self.names else known.get(normalize_label(target))) is None:
            raise InputError(
                Parameter("target"), f" {quote_text(target)} is not among the labels: {format_list(self.names, 30)}."
            )
        return name

    def assign_classes(self, target: str | None) -> list[str | UnusableCell]:
        """One entry for each of `rows`. With a `target`, the classes are `target` and `not target`."""
        class_by_tags = {tags: self._resolve_class(tags, target) for tags in set(self.tags)}
        classes = [class_by_tags[tags] for tags in self.tags]
        for tag, indices in self.unknown_indices.items():
            if target is not None and self.class_by_tag.get(tag) == target:
                classes = [_UNKNOWN if index in indices else name for index, name in enumerate(classes)]
        return classes

    def _resolve_class(self, tags: Tags | UnusableCell, target: str | None) -> str | UnusableCell:
        if not isinstance(tags, tuple):
            return tags or _MISSING
        names = {self.class_by_tag[tag] for tag in tags}
        if names == {None}:
            return UNLABELLED
        if target is not None:
            return target if target in names else f"not {target}"
        return next(filter(None, names), _MISSING)


def read_labels(table: Table, columns: tuple[str, ...], rows: Sequence[int], options: ReadOptions) -> ParsedLabels:
    given, stored = options.class_names or {}, table.get_code_names(columns[0])
    tags, unknown_indices = _parse_tags(table, columns, rows, options)
    if options.blank_as_negative and options.layout != "table":
        tags = [row or () for row in tags]
    unlabelled = set(map(normalize_label, options.unlabelled))
    excluded = {row for row in set(tags) if row and unlabelled.issuperset(map(normalize_label, row))}
    counts = Counter(chain.from_iterable(row for row in tags if row and row not in excluded))
    source = f"column{'s' * (len(columns) > 1)} {format_list(columns)} of {table.name}"
    if not (stored or unknown_indices):
        _validate_label_values(counts, source)
        if name_column := _find_name_column(table, columns[0], rows, tags):
            columns, stored = (*columns, name_column[0]), name_column[1]
    class_by_tag, notes = assign_class_names(counts, stored, given)
    class_by_tag |= {tag: None for tag in class_by_tag if normalize_label(tag) in unlabelled}
    marked_tags = [_DECLARED_UNLABELLED if row in excluded else row for row in tags]
    labels = ParsedLabels(rows, marked_tags, class_by_tag, unknown_indices, columns, source, notes, bool(stored))
    if len(labels.names) > MAX_CLASSES:
        raise InputError(f"There are {len(labels.names):,} classes in {source}, over the limit of {MAX_CLASSES:,}.")
    return labels


def _parse_tags(
    table: Table, columns: tuple[str, ...], rows: Sequence[int], options: ReadOptions
) -> tuple[list[Tags], dict[str, set[int]]]:
    cells = {column: [table.columns[column][row] for row in rows] for column in columns}
    is_verbatim, keys = options.layout == "table", table.style.nested_keys
    parents = {tuple(keys.get(column, ())[:-1]) for column in columns}
    if not is_verbatim and len(parents) == 1 and (parent := parents.pop()) and (len(columns) > 1 or "cats" in parent):
        return parse_indicator_tags({keys[name][-1]: cells[name] for name in columns}, options.blank_as_negative)
    if len(columns) > 1:
        return parse_indicator_tags(cells, options.blank_as_negative)
    column = cells[columns[0]] if is_verbatim else list(map(decode_label_record, cells[columns[0]]))
    return parse_cell_tags(column, options.class_names or {}), {}


def _find_name_column(
    table: Table, column: str, rows: Sequence[int], tags: Sequence[Tags]
) -> tuple[str, dict[str, str]] | None:
    """A column such as `label_text` that gives each numbered label one name, and those names."""
    for other in find_columns_by_key(table.columns, CLASS_NAME_NAMES):
        written = {(tag, clean_text(table.columns[other][row]).strip()) for row, tag in zip(rows, tags, strict=True)}
        pairs = {(normalize_label(tag[0]), name) for tag, name in written if tag and name}
        names = {code: name for code, name in pairs if code.lstrip("-").isdigit()}
        if other != column and pairs and len(pairs) == len(names) == len(set(names.values())):
            return other, names
    return None


def _validate_label_values(spellings: Counter[str], source: str) -> None:
    counts: Counter[str] = Counter()
    for spelling, count in spellings.items():
        counts[normalize_label(spelling)] += count
    fraction_count = sum(bool(_FRACTION.fullmatch(label)) for label in counts)
    unique_count = sum(count == 1 for count in counts.values())
    is_mostly_singletons = unique_count >= _MIN_ID_COUNT and 2 * unique_count > counts.total()
    if 2 * fraction_count >= len(counts) and (fraction_count > _MAX_FRACTION_COUNT or is_mostly_singletons):
        raise InputError(
            f"The labels in {source} are continuous numbers ({format_list(spellings, 3)}), not classes. Cut them into "
            "classes, or choose another column with ",
            Parameter("label_column"),
            ".",
        )
    if is_mostly_singletons:
        raise InputError(
            f"The labels in {source} look like ids, not classes: {unique_count:,} of {counts.total():,} occur once "
            f"({format_list(spellings, 3)}). Choose another column with ",
            Parameter("label_column"),
            ".",
        )
