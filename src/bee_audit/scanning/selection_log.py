"""The outcome of every scored concept, from which `concepts.csv` is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bee_audit.scanning.class_filter import FilterResult
from bee_audit.scanning.scores import CueScores

Cell = tuple[int, int]
"""A class index and a cue column."""


@dataclass
class SelectionLog:
    filter_results: dict[Cell, FilterResult] = field(default_factory=dict)
    drop_reasons: dict[Cell, str] = field(default_factory=dict)
    finding_ids: dict[Cell, str] = field(default_factory=dict)

    def record_result(self, cell: Cell, result: FilterResult) -> None:
        self.filter_results[cell] = result
        if result.is_defining:
            self.drop_reasons[cell] = result.reason

    def drop_cell(self, cell: Cell, reason: str) -> None:
        """Keep the first reason. A final filter result is either such a reason or the user's `keep`."""
        if not (cell in self.filter_results and self.filter_results[cell].is_final):
            self.drop_reasons.setdefault(cell, reason)

    def drop_group(self, label: int, columns: Sequence[int], reason: str) -> None:
        self.drop_reasons.update({(label, column): reason for column in columns})

    def is_defining(self, cell: Cell) -> bool:
        return cell in self.filter_results and self.filter_results[cell].is_defining

    def build_frame(self, scores: CueScores, classes: Sequence[str]) -> pl.DataFrame:
        """One row per class for which a concept was considered, or else one for the class that it aligns with most."""
        is_listed = scores.is_supported.copy()
        for cell in self.filter_results:
            is_listed[cell] = True
        unlisted = np.flatnonzero(~is_listed.any(axis=0))
        is_listed[scores.alignment[:, unlisted].argmax(axis=0), unlisted] = True
        is_listed &= scores.candidates.is_concept | scores.is_significant
        labels, columns = np.nonzero(is_listed)
        cells, table = list(zip(labels.tolist(), columns.tolist(), strict=True)), scores.candidates.table[is_listed]
        cues = [scores.candidates.matrix.cues[column] for column in columns]
        reasons = [
            None
            if cell in self.finding_ids
            else self.drop_reasons.get(cell) or _explain_omission(scores, cell, has_effect)
            for cell, has_effect in zip(cells, table.has_min_effect, strict=True)
        ]
        defining = [self.filter_results[cell].score if cell in self.filter_results else None for cell in cells]
        frame = {
            "class": pl.Series([classes[label] for label, _ in cells], dtype=pl.String),
            "concept": pl.Series([cue.description for cue in cues], dtype=pl.String),
            "score": scores.score[is_listed].astype(np.float64).round(5) + 0.0,
            "defining": pl.Series(defining, dtype=pl.Float64).round(5),
            "dropped": pl.Series(reasons, dtype=pl.String),
            "finding": pl.Series([self.finding_ids.get(cell) for cell in cells], dtype=pl.String),
            "field": pl.Series([cue.field for cue in cues], dtype=pl.String),
            "alignment": scores.alignment[is_listed].astype(np.float64).round(5),
            "share_in": table.share_in.round(5),
            "share_out": table.share_out.round(5),
        }
        return pl.DataFrame(frame).sort("class", "score", "concept", descending=[False, True, False])


def _explain_omission(scores: CueScores, cell: Cell, has_min_effect: bool) -> str:
    if scores.is_significant[cell]:
        return "below the cut"
    if scores.alignment[cell] <= 0:
        return "the probe is not aligned with it"
    return "not significant" if has_min_effect else "about as common outside the class"
