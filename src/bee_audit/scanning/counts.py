"""Contingency tables of class against cue, and their significance."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Dataset
from bee_audit.detectors.base import find_distinct_rows
from bee_audit.results import Evidence
from bee_audit.results.thresholds import DEFAULT_THRESHOLDS, ScanThresholds
from bee_audit.stats import compute_fisher_p_value, compute_share, compute_z_scores

_RESAMPLE_COUNT = 200
_BLOCK_ENTRIES = 2**23
_MIN_STRATIFIED_WEIGHT = 15


@dataclass(frozen=True, eq=False)
class ContingencyTable:
    """Broadcast 2x2 tables: of `total` rows, `matched` match a cue, `size` are in a class, and `inside` do both."""

    inside: Ints
    size: Ints
    matched: Ints
    total: int
    thresholds: ScanThresholds = DEFAULT_THRESHOLDS

    @property
    def share_in(self) -> Floats:
        return self.inside / np.maximum(self.size, 1)

    @property
    def share_out(self) -> Floats:
        return (self.matched - self.inside) / np.maximum(self.total - self.size, 1)

    @cached_property
    def gap(self) -> Floats:
        return self.share_in - self.share_out

    @cached_property
    def z_score(self) -> Floats:
        return compute_z_scores(self.inside, self.size, self.matched, self.total)

    @property
    def p_value(self) -> Floats:
        return compute_fisher_p_value(self.inside, self.size, self.matched, self.total)

    @property
    def effect_size(self) -> Floats:
        """Cohen's h divided by pi: 0 for equal frequencies, 1 for a cue in the whole class and nowhere else."""
        return (np.arcsin(np.sqrt(self.share_in)) - np.arcsin(np.sqrt(self.share_out))) * 2 / np.pi

    @property
    def phi(self) -> Floats:
        """The correlation of matching the cue with being in the class."""
        return self.z_score / np.sqrt(max(self.total, 1))

    @property
    def has_min_effect(self) -> Mask:
        inside, outside, thresholds = self.share_in, self.share_out, self.thresholds
        has_min_odds_ratio = inside * (1 - outside) >= thresholds.min_odds_ratio * outside * (1 - inside)
        return (inside - outside >= thresholds.min_gap) & has_min_odds_ratio

    def swap_classes(self) -> "ContingencyTable":
        """The same tables for the complement of each class."""
        return replace(self, inside=self.matched - self.inside, size=self.total - self.size)

    def is_significant(self, test_count: int) -> Mask:
        """Whether a table has the minimum effect and is significant after Bonferroni correction."""
        return self.passes_level(self.thresholds.significance_level / max(test_count, 1))

    def passes_level(self, level: float) -> Mask:
        # The exact test dominates the run time, so it is computed only for tables with the minimum effect.
        has_min_effect = np.asarray(self.has_min_effect)
        passed = has_min_effect.copy()
        passed[has_min_effect] = self[has_min_effect].p_value <= level
        return passed

    def __getitem__(self, index: Mask | tuple[int, int]) -> "ContingencyTable":
        inside, size, matched = np.broadcast_arrays(self.inside, self.size, self.matched)
        return ContingencyTable(inside[index], size[index], matched[index], self.total, self.thresholds)


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The labels of a dataset. Only `distinct` rows are counted, so that duplicates add no evidence."""

    labels: Ints
    distinct: Mask
    class_count: int
    thresholds: ScanThresholds = DEFAULT_THRESHOLDS

    @classmethod
    def from_dataset(cls, dataset: Dataset, thresholds: ScanThresholds) -> "LabelCounts":
        return cls(dataset.labels, find_distinct_rows(dataset), len(dataset.classes), thresholds)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.labels[self.distinct], minlength=self.class_count)

    @cached_property
    def min_counts(self) -> Ints:
        """For each class, the minimum number of matching rows of a reportable cue."""
        return np.maximum(self.thresholds.min_matching_rows, np.ceil(self.thresholds.min_gap * self.sizes)).astype(int)

    def count_matches(self, matches: sparse.csc_array) -> sparse.csc_array:
        """The [classes, cues] counts of matching rows."""
        rows = np.flatnonzero(self.distinct)
        cells = self.labels[rows].astype(np.int32), rows.astype(np.int32)
        one_hot = sparse.csc_array((np.ones(len(rows), dtype=np.int32), cells), (self.class_count, len(self.labels)))
        # The product copies its operands to wider dtypes, so a large matrix is multiplied in blocks.
        edges = np.searchsorted(matches.indptr, np.arange(_BLOCK_ENTRIES, matches.nnz, _BLOCK_ENTRIES))
        column_ranges = pairwise([0, *edges, matches.shape[1]])
        return sparse.hstack([one_hot @ matches[:, start:stop] for start, stop in column_ranges], format="csc")

    def count_tests(self, matches: sparse.csc_array) -> int:
        """The number of (class, cue) pairs that some labelling could make reportable."""
        matched = self.count_matches(matches).sum(axis=0)
        return int(np.searchsorted(np.sort(self.min_counts), matched, side="right").sum())

    def create_table(self, label: ArrayLike, inside: ArrayLike, matched: ArrayLike) -> ContingencyTable:
        sizes, total = self.sizes[np.asarray(label)], int(self.sizes.sum())
        return ContingencyTable(np.asarray(inside), sizes, np.asarray(matched), total, self.thresholds)

    def tabulate_rows(self, label: int, rows: Ints) -> ContingencyTable:
        """The table of class `label` against a cue that matches `rows`."""
        labels = self.labels[rows[self.distinct[rows]]]
        return self.create_table(label, (labels == label).sum(), len(labels))

    def tabulate_matches(self, matches: sparse.csc_array) -> ContingencyTable:
        """The [classes, cues] tables."""
        inside = self.count_matches(matches).toarray()
        return self.create_table(np.arange(self.class_count)[:, None], inside, inside.sum(axis=0))

    def compute_detectable_share(self, label: int, test_count: int) -> float | None:
        """The smallest fraction of a class at which a cue that occurs nowhere else is significant."""
        size = int(self.sizes[label])
        counts = np.unique(np.geomspace(1, max(size, 1), 400).round().astype(np.int64)).clip(max=size)
        is_significant = self.create_table(label, counts, counts).is_significant(test_count)
        detectable = counts[is_significant & (counts >= self.min_counts[label])]
        return float(detectable[0] / size) if len(detectable) else None


def is_confounded(table: ContingencyTable, stratum: ContingencyTable) -> bool:
    """Whether a cue's gap nearly vanishes after stratifying by a stronger cue (Mantel-Haenszel risk difference).

    `table` covers all rows, and `stratum` those that match the stronger cue. If the stronger cue equals the class, no
    stratum has rows of both sides; the cue may then be a second shortcut, so it is not confounded.
    """
    remainder = ContingencyTable(
        table.inside - stratum.inside,
        table.size - stratum.size,
        table.matched - stratum.matched,
        table.total - stratum.total,
    )
    weights = [float(part.size * (part.total - part.size) / max(part.total, 1)) for part in (stratum, remainder)]
    if sum(weights) < _MIN_STRATIFIED_WEIGHT:
        return False
    stratified_gap = np.average([stratum.gap, remainder.gap], weights=weights)
    return bool(stratified_gap < table.thresholds.confounded_gap_ratio * table.gap)


def summarize_evidence(
    table: ContingencyTable, p_value: float, test_count: int, seed: int, *, is_against: bool = False
) -> Evidence:
    """Describe one table. `is_against` is set for a cue that the class lacks."""
    size, inside, outside = int(table.size), int(table.inside), int(table.matched - table.inside)
    # A bootstrap stratified by class makes both counts binomial.
    rng = np.random.default_rng(seed)
    drawn_inside = rng.binomial(size, table.share_in, _RESAMPLE_COUNT)
    drawn_outside = rng.binomial(table.total - size, table.share_out, _RESAMPLE_COUNT)
    resampled = replace(table, inside=drawn_inside, matched=drawn_inside + drawn_outside)
    return Evidence(
        inside=compute_share(inside, size),
        outside=compute_share(outside, table.total - size),
        counterexamples=inside if is_against else outside,
        p_value=min(1.0, p_value * test_count),
        stability=float((resampled.swap_classes() if is_against else resampled).is_significant(test_count).mean()),
    )
