"""Trace each cue to a column value, a row range, duplicates or a template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
import polars as pl

from bee_audit.analysis.concentration import RowSubset, find_concentrated_range, find_concentrated_value
from bee_audit.analysis.provenance_text import describe_provenance
from bee_audit.analysis.repetition import (
    compute_thumbnail_vectors,
    find_near_duplicates,
    find_shared_ngram,
    is_overrepresented,
)
from bee_audit.arrays import Ints, Mask
from bee_audit.context import RunContext
from bee_audit.data import ImageSample
from bee_audit.results import Concentration, Finding, Provenance, Repetition, Report, Validation
from bee_audit.run.formats import MATCHES_FILE, deserialize_arrays
from bee_audit.stats import compute_share

_TOTAL_SAMPLE_BUDGET, _MIN_SAMPLES, _MAX_SAMPLES = 20_000, 20, 200
_MIN_DUPLICATE_FRACTION = 0.2
_MIN_EXPLAINED_FRACTION = 0.8
_MAX_CONCENTRATIONS = 3
_EXAMPLE_CHARACTERS = 200


def add_provenance(context: RunContext) -> Report:
    """Return the scan's report with the provenance of each finding."""
    tracer = ProvenanceTracer(context, len(context.report.findings))
    matched_rows = deserialize_arrays(context.run.read_file(MATCHES_FILE))
    return context.report.map_findings(lambda finding: tracer.trace_finding(finding, matched_rows[finding.id]))


@dataclass(frozen=True)
class _Column:
    """`sizes` counts the distinct rows of each value."""

    name: str
    values: Sequence[str]
    codes: Ints
    sizes: Ints


class ProvenanceTracer:
    """Traces findings in one dataset, with tests corrected for `finding_count` findings.

    The dataset is indexed once. After that, the cost of a finding is linear in its matching rows and its class.
    """

    def __init__(self, context: RunContext, finding_count: int) -> None:
        self._context, self._dataset, self._counts = context, context.dataset, context.label_counts
        self._finding_count = max(finding_count, 1)
        self._class_indices = {name: label for label, name in enumerate(self._dataset.classes)}
        self._sample_limit = int(np.clip(_TOTAL_SAMPLE_BUDGET // self._finding_count, _MIN_SAMPLES, _MAX_SAMPLES))

    def trace_finding(self, finding: Finding, matched_rows: Ints) -> Finding:
        """`matched_rows` are the rows of all classes that match the cue, duplicates included."""
        label, distinct = self._class_indices[finding.label], self._counts.distinct
        class_rows, in_class = self._rows_by_class[label], self._dataset.labels[matched_rows] == label
        class_mask = np.isin(class_rows, matched_rows[in_class], assume_unique=True, kind="sort")
        distinct_rows, match_mask = class_rows[distinct[class_rows]], class_mask[distinct[class_rows]]
        found = [
            *self._find_column_concentrations(finding, distinct_rows, match_mask, matched_rows),
            *self._find_range_concentration(distinct_rows, match_mask),
        ]
        found.sort(key=lambda part: (not part.within_class, part.outside.value - part.inside.value))
        provenance = Provenance(
            concentrations=tuple(found[:_MAX_CONCENTRATIONS]),
            duplicates=self._find_duplicates(class_rows[class_mask], class_rows[~class_mask]),
            template=self._find_template(distinct_rows[match_mask], distinct_rows[~match_mask]),
            validation=self._compare_validation(label, self._dataset.held_out[matched_rows], in_class),
        )
        sentences = describe_provenance(
            provenance, finding.label, self._context.report, [column.name for column in self._columns]
        )
        return finding.model_copy(update={"provenance": provenance.model_copy(update={"sentences": sentences})})

    @cached_property
    def _rows_by_class(self) -> list[Ints]:
        labels = self._dataset.labels
        return np.split(
            np.argsort(labels, kind="stable"), np.bincount(labels, minlength=len(self._class_indices)).cumsum()
        )

    @cached_property
    def _columns(self) -> list[_Column]:
        columns = []
        for name, cells in {**self._dataset.extras, **self._dataset.metadata}.items():
            series = pl.Series(cells, dtype=pl.String)
            codes = series.rank("dense").to_numpy().astype(np.int64) - 1
            sizes = np.bincount(codes[self._counts.distinct], minlength=codes.max() + 1)
            columns.append(_Column(name, series.unique().sort().to_list(), codes, sizes))
        return columns

    @property
    def _test_count(self) -> int:
        """One test per finding and column, plus one per finding for the row range."""
        return self._finding_count * (len(self._columns) + 1)

    @cached_property
    def _split_sizes(self) -> list[Ints]:
        """The size of each class in the training split and in the validation split."""
        labels, held_out = self._dataset.labels, self._dataset.held_out
        return [np.bincount(labels[rows], minlength=len(self._class_indices)) for rows in (~held_out, held_out)]

    def _find_column_concentrations(
        self, finding: Finding, distinct_rows: Ints, match_mask: Mask, matched_rows: Ints
    ) -> Iterator[Concentration]:
        """`match_mask` marks which of the class's `distinct_rows` match the cue."""
        matched_rows = matched_rows[self._counts.distinct[matched_rows]]
        class_table = self._counts.create_table(self._class_indices[finding.label], match_mask.sum(), len(matched_rows))
        for column in self._columns:
            if finding.cues[0].parameters.get("measure") == f"column:{column.name}":
                continue
            kind: Literal["folder", "column"] = "folder" if column.name == "folder" else "column"
            present, codes, sizes = np.unique(column.codes[distinct_rows], return_inverse=True, return_counts=True)
            if part := find_concentrated_value(codes[match_mask], sizes, self._test_count):
                yield _create_concentration(kind, column.name, column.values[present[part.position[0]]], part)
            # A source that supplied the whole class shows no difference within it.
            elif part := find_concentrated_value(column.codes[matched_rows], column.sizes, self._test_count):
                value, table = column.values[part.position[0]], part.table
                explains = (
                    table.inside >= _MIN_EXPLAINED_FRACTION * table.matched
                    and table.z_score >= _MIN_EXPLAINED_FRACTION * class_table.z_score
                )
                if explains and value.casefold() != finding.label.casefold():
                    yield _create_concentration(kind, column.name, value, part, within_class=False)

    def _find_range_concentration(self, distinct_rows: Ints, match_mask: Mask) -> Iterator[Concentration]:
        dataset = self._dataset
        if dataset.own_validation:  # often a separate file, so its row numbers are not comparable
            trained_on = ~dataset.held_out[distinct_rows]
            distinct_rows, match_mask = distinct_rows[trained_on], match_mask[trained_on]
        if part := find_concentrated_range(match_mask, self._test_count):
            first, last = dataset.rows[distinct_rows[list(part.position)]] + 1
            yield _create_concentration("stretch", "rows", f"{first:,} to {last:,}", part)

    def _find_duplicates(self, matched_rows: Ints, other_rows: Ints) -> Repetition | None:
        copies = matched_rows[self._dataset.original[matched_rows] != matched_rows]
        baseline = np.count_nonzero(self._dataset.original[other_rows] != other_rows) / max(len(other_rows), 1)
        if not is_overrepresented(len(copies), len(matched_rows), baseline, _MIN_DUPLICATE_FRACTION):
            return None
        originals, counts = np.unique(self._dataset.original[copies], return_counts=True)
        return Repetition(
            share=compute_share(len(copies), len(matched_rows)), example=self._format_sample(originals[counts.argmax()])
        )

    def _find_template(self, matched_rows: Ints, other_rows: Ints) -> Repetition | None:
        rng = np.random.default_rng(self._context.report.settings.seed)
        row_samples = [
            rng.choice(rows, min(len(rows), self._sample_limit), replace=False) for rows in (matched_rows, other_rows)
        ]
        found = {"text": self._find_text_template, "image": self._find_image_template}[self._dataset.modality](
            *row_samples
        )
        return Repetition(share=compute_share(found[0], len(row_samples[0])), example=found[1]) if found else None

    def _find_text_template(self, matched_rows: Ints, other_rows: Ints) -> tuple[int, str] | None:
        texts = cast(Sequence[str], self._dataset.samples)
        return find_shared_ngram([texts[row] for row in matched_rows], [texts[row] for row in other_rows])

    def _find_image_template(self, matched_rows: Ints, other_rows: Ints) -> tuple[int, str] | None:
        images = cast(Sequence[ImageSample], self._dataset.samples)
        # Embeddings are a cheap prefilter, but distinct images of one object are also close. Pixels decide.
        if not find_near_duplicates(matched_rows, other_rows, lambda rows: self._context.embeddings[rows]):
            return None
        found = find_near_duplicates(
            matched_rows, other_rows, lambda rows: compute_thumbnail_vectors([images[row] for row in rows])
        )
        return (found[0], self._format_sample(found[1])) if found else None

    def _format_sample(self, row: int) -> str:
        sample = self._dataset.samples[row]
        return (sample if isinstance(sample, str) else sample.name or self._dataset.ids[row])[:_EXAMPLE_CHARACTERS]

    def _compare_validation(self, label: int, held_out: Mask, in_class: Mask) -> Validation | None:
        """The masks are over the matching rows. Duplicates count here, as they do in validation accuracy."""
        sizes = [(int(part[label]), int(part.sum() - part[label])) for part in self._split_sizes]
        if not np.all(sizes):
            return None
        counts = [
            int(np.count_nonzero(part & side)) for part in (~held_out, held_out) for side in (in_class, ~in_class)
        ]
        trained_in, trained_out, inside, outside = map(compute_share, counts, (*sizes[0], *sizes[1]))
        training_gap, validation_gap = trained_in.value - trained_out.value, inside.value - outside.value
        if training_gap < self._counts.thresholds.min_gap:  # no association in the training split
            return None
        # To reveal a shortcut, the user's split must have under half the training gap, beyond sampling error.
        margin = np.hypot(inside.high - inside.value, outside.value - outside.low)
        differs = (
            self._dataset.own_validation
            and validation_gap < training_gap / 2
            and validation_gap + margin < training_gap
        )
        return Validation(inside=inside, outside=outside, blind=not differs)


def _create_concentration(
    kind: Literal["column", "folder", "stretch"], name: str, value: str, part: RowSubset, *, within_class: bool = True
) -> Concentration:
    return Concentration(
        kind=kind, name=name, value=value, inside=part.inside, outside=part.outside, within_class=within_class
    )
