"""Relations between the fields of a sample: word overlap and relative length."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from bee_audit.arrays import Floats, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.measures import find_tail_thresholds, match_measure, slugify_name
from bee_audit.detectors.text.fields import PREFERENCE_FIELDS, iterate_blocks, read_field
from bee_audit.language.tokens import UNSPACED_SCRIPTS
from bee_audit.results.cue import Cue

_WORD = rf"[{UNSPACED_SCRIPTS}]|[\w&&[^{UNSPACED_SCRIPTS}]]+"
_MAX_FIELDS = 5
_SMALLEST_DIFFERENCE = 1e-9


class FieldRelationDetector(Detector):
    """Thresholds on measures of two fields. The parameters are `positions`, `measure`, `high` and `threshold`.

    For preference data, `positions` is (response, other response, prompt).
    """

    name = "field-relations"
    title = "overlap and relative length of fields"
    finds_artifacts = True

    def applies_to(self, dataset: Dataset) -> bool:
        return len(dataset.fields) > 1

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return self.build_matrix(dataset).cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return match_measure(cue, compute_relations(samples, cue.parameters["positions"]))

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        is_preference = dataset.fields == PREFERENCE_FIELDS
        cue_masks = self._compare_responses(dataset) if is_preference else self._compare_fields(dataset)
        return CueMatrix.from_masks(cue_masks, len(dataset))

    def _compare_responses(self, dataset: Dataset) -> Iterator[tuple[Cue, Mask]]:
        positions = [1, 2, 0]
        measures = compute_relations(dataset.samples, positions)
        for measure, descriptions in {
            "length-ratio": ("shorter answers", "longer answers"),
            "overlap-difference": ("less prompt overlap", "more prompt overlap"),
        }.items():
            for description, sign in zip(descriptions, (-1, 1), strict=True):
                cue = self._create_cue(description, measure, positions, sign * _SMALLEST_DIFFERENCE, high=sign > 0)
                yield cue, match_measure(cue, measures)

    def _compare_fields(self, dataset: Dataset) -> Iterator[tuple[Cue, Mask]]:
        for (first, first_name), (second, second_name) in combinations(enumerate(dataset.fields[:_MAX_FIELDS]), 2):
            measures = compute_relations(dataset.samples, [first, second])
            suffix = f" ({first_name}, {second_name})" if len(dataset.fields) > 2 else ""
            for measure, descriptions in {
                "overlap": ("low word overlap", "high word overlap"),
                "length-ratio": (f"relatively long {second_name}", f"relatively short {second_name}"),
                "length-difference": ("similar field lengths", "different field lengths"),
            }.items():
                for description, high in zip(descriptions, (False, True), strict=True):
                    for threshold in find_tail_thresholds(measures[measure], high=high):
                        cue = self._create_cue(description + suffix, measure, [first, second], threshold, high=high)
                        yield cue, match_measure(cue, measures)

    def _create_cue(self, description: str, measure: str, positions: list[int], threshold: float, *, high: bool) -> Cue:
        return Cue(
            detector=self.name,
            key=slugify_name(description),
            description=description,
            parameters={"positions": positions, "measure": measure, "high": high, "threshold": threshold},
            family=f"{measure.partition('-')[0]} {positions}",
        )


def compute_relations(samples: Sequence[Sample], positions: Sequence[int]) -> dict[str, Floats]:
    """Measures of the first two fields at `positions`, by name.

    "length-ratio" is the log ratio of their character counts plus 1, and "length-difference" its absolute value.
    "overlap" is the fraction of the smaller set of words that is in the other; NaN if a field has no word. With a
    third position, "overlap-difference" is the first field's overlap with that field less the second's.
    """
    columns = [pl.col(str(position)) for position in positions]
    words = [column.str.to_lowercase().str.extract_all(_WORD).list.unique() for column in columns]
    length_ratio = ((columns[0].str.len_chars() + 1) / (columns[1].str.len_chars() + 1)).log()
    measures = {"length-ratio": length_ratio, "length-difference": length_ratio.abs()}
    if len(words) == 2:
        measures["overlap"] = _compute_overlap(*words)
    else:
        measures["overlap-difference"] = _compute_overlap(words[0], words[2]) - _compute_overlap(words[1], words[2])
    frames = (
        pl.LazyFrame({str(position): read_field(block, position) for position in positions})
        for block in iterate_blocks(samples)
    )
    table = pl.concat([frame.select(**measures).collect() for frame in frames])
    return {column.name: np.asarray(column, dtype=np.float64) for column in table}


def _compute_overlap(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return first.list.set_intersection(second).list.len() / pl.min_horizontal(first.list.len(), second.list.len())
