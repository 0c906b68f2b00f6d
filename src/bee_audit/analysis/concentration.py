"""Find the column value or row range in which a cue is concentrated."""

from dataclasses import dataclass

import numpy as np

from bee_audit.arrays import Ints, Mask
from bee_audit.results import Share
from bee_audit.scanning.counts import ContingencyTable
from bee_audit.stats import compute_share

_MIN_FREQUENCY_RATIO = 2
_MIN_MATCH_COVERAGE = 0.3


@dataclass(frozen=True)
class RowSubset:
    """Rows in which a cue is overrepresented. `position` is a value's code, or the first and last index."""

    position: tuple[int, ...]
    table: ContingencyTable

    @property
    def inside(self) -> Share:
        return compute_share(int(self.table.inside), int(self.table.size))

    @property
    def outside(self) -> Share:
        return compute_share(int(self.table.matched - self.table.inside), int(self.table.total - self.table.size))


def find_concentrated_value(match_codes: Ints, sizes: Ints, test_count: int) -> RowSubset | None:
    """Find the value with the highest z-score. `sizes` counts the rows of each code."""
    if not len(match_codes):
        return None
    codes, inside = np.unique(match_codes, return_counts=True)
    tables = ContingencyTable(inside, sizes[codes], np.asarray(len(match_codes)), int(sizes.sum()))
    best = int(np.where(inside >= _MIN_MATCH_COVERAGE * len(match_codes), tables.z_score, -np.inf).argmax())
    table = ContingencyTable(inside[best], sizes[codes[best]], tables.matched, tables.total)
    return RowSubset((int(codes[best]),), table) if _is_concentrated(table, test_count * len(sizes)) else None


def find_concentrated_range(match_mask: Mask, test_count: int) -> RowSubset | None:
    """Find the range of consecutive rows with the largest excess of matches."""
    count = int(match_mask.sum())
    if count in (0, len(match_mask)):
        return None
    excess = np.concatenate([[0], np.cumsum(match_mask - count / len(match_mask))])
    stop = int((excess - np.minimum.accumulate(excess)).argmax())
    start = int(excess[:stop].argmin())
    table = ContingencyTable(match_mask[start:stop].sum(), np.asarray(stop - start), np.asarray(count), len(match_mask))
    # The best range starts and ends at a match, so the correction counts the pairs of matches.
    return (
        RowSubset((start, stop - 1), table) if _is_concentrated(table, test_count * count * (count + 1) // 2) else None
    )


def _is_concentrated(table: ContingencyTable, test_count: int) -> bool:
    return bool(
        table.size < table.total
        and table.inside >= _MIN_MATCH_COVERAGE * table.matched
        and table.share_in >= _MIN_FREQUENCY_RATIO * table.share_out
        and table.is_significant(test_count)
    )
