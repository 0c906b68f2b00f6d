"""Values and ranges of the metadata columns that the user names: a source, a site, a date."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import regex

from bee_audit.arrays import Floats, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, ThresholdDetector, match_measure
from bee_audit.results.cue import Cue

_MAX_VALUES = 100
_MAX_CODE_LEVELS = 5  # Numbers and dates with at most this many levels are only categories.
_MAX_CATEGORY_LEVELS = 30  # With more than this many, they are only quantities.
_ID_NAME = regex.compile(r"(?i:(?:^|[\W_])(?:id|uid|index|idx|key))$|\p{Ll}(?:Id|ID)$")


class MetadataDetector(ThresholdDetector):
    """Categories by value, numbers and dates by range. A column of row identifiers gives no cue."""

    name = "metadata"
    title = "metadata columns"
    finds_artifacts = True

    def applies_to(self, dataset: Dataset) -> bool:
        return bool(dataset.metadata)

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return self.build_matrix(dataset).cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        """A sample alone has no metadata, so it never matches."""
        return np.zeros(len(samples), dtype=bool)

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        cue_masks = (
            (cue.model_copy(update={"contains_sample_text": True, "marks_source": True}), mask)
            for name, cells in dataset.metadata.items()
            for cue, mask in self._match_column(name, cells)
        )
        return CueMatrix.from_masks(cue_masks, len(dataset))

    def _match_column(self, name: str, values: Sequence[str]) -> Iterator[tuple[Cue, Mask]]:
        cells = pl.Series("cell", values, dtype=pl.String).fill_null("").str.strip_chars()
        filled, measure = cells.replace("", None), f"column:{name}"
        level_count = filled.drop_nulls().n_unique()
        range_cues: list[Cue] = []
        if level_count > _MAX_CODE_LEVELS:
            if (numbers := _require_parsed(filled.cast(pl.Float64, strict=False), filled)) is not None:
                if _is_identifier(name, numbers):
                    return
                range_cues = self.create_range_cues((f"low {name}", f"high {name}"), measure, numbers, "{:.10g}".format)
            elif (numbers := _parse_timestamps(filled)) is not None:
                range_cues = self.create_range_cues((f"early {name}", f"late {name}"), measure, numbers, _format_time)
            if numbers is not None:
                yield from ((cue, match_measure(cue, {measure: numbers})) for cue in range_cues)
        counts = (
            cells.value_counts().filter(pl.col("count") >= MIN_MATCHING_ROWS).sort("count", "cell", descending=True)
        )
        for value in counts["cell"].head(_MAX_VALUES):
            if not (value and range_cues and level_count > _MAX_CATEGORY_LEVELS):
                description = f"{name} = {value}" if value else f"{name} is empty"
                yield self.create_value_cue(description, measure, value), (cells == value).to_numpy()


def _require_parsed(parsed: pl.Series, cells: pl.Series) -> Floats | None:
    """The parsed values, with NaN for empty cells, or None if any other cell failed to parse."""
    return parsed.cast(pl.Float64).to_numpy() if parsed.null_count() == cells.null_count() else None


def _parse_timestamps(cells: pl.Series) -> Floats | None:
    try:
        timestamps = cells.str.to_datetime(strict=False, time_zone="UTC")
    except pl.exceptions.ComputeError:  # No date format fits the first cell.
        return None
    return _require_parsed(timestamps.dt.epoch("s"), cells)


def _format_time(seconds: float) -> str:
    timestamp = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return f"{timestamp:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _is_identifier(name: str, numbers: Floats) -> bool:
    """Whether the values are nearly unique integers that either enumerate the rows or are named like an id."""
    known = numbers[np.isfinite(numbers)]
    if len(np.unique(known)) < 0.95 * len(numbers) or (known % 1).any():
        return False
    return bool(np.ptp(known) < 2 * len(known) or _ID_NAME.search(name))
