"""Detectors whose cues are regular expressions."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from bee_audit.arrays import Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, slugify_name
from bee_audit.detectors.text.fields import Field, iterate_blocks, list_searched_fields, read_field, subsample_field
from bee_audit.results.cue import Cue


class PatternDetector(Detector):
    """A subclass implements `propose_cues`.

    The parameters of its cues are `pattern`, in the syntax that Polars and `regex` share; `example`, a string that
    matches it; and `field_position` if samples have several fields.
    """

    @abstractmethod
    def propose_cues(self, texts: pl.Series) -> Iterable[Cue]:
        """Propose cues for `texts`, a subsample of one field."""

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return [
            bind_field(cue, field)
            for field in list_searched_fields(dataset.fields)
            for cue in self.propose_cues(subsample_field(dataset.samples, field.position))
        ]

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return match_patterns([cue], samples)[:, 0]

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        cues = self.find_cues(dataset)
        cue_masks = zip(cues, match_patterns(cues, dataset.samples).T, strict=True)
        return CueMatrix.from_masks((pair for pair in cue_masks if pair[1].sum() >= MIN_MATCHING_ROWS), len(dataset))

    def create_cue(
        self, description: str, pattern: str, example: str, *, key: str = "", quotes: bool = False, **parameters: Any
    ) -> Cue:
        """`key` defaults to the words of `description`. `quotes` states that either contains sample text."""
        return Cue(
            detector=self.name,
            key=slugify_name(key or description),
            description=description,
            parameters={"pattern": pattern, "example": example, **parameters},
            contains_sample_text=quotes,
        )


def bind_field(cue: Cue, field: Field) -> Cue:
    """A copy of `cue` that applies to `field` alone."""
    if field.name is None:
        return cue
    parameters = cue.parameters | {"field_position": field.position}
    key = f"{slugify_name(field.name)}-{cue.key}"
    return cue.model_copy(update={"key": key, "field": field.name, "parameters": parameters})


def match_patterns(cues: Sequence[Cue], samples: Sequence[Sample]) -> Mask:
    """The [samples, cues] matrix of whether the cue's field of a sample contains the cue's pattern."""
    if not cues:
        return np.zeros((len(samples), 0), dtype=bool)
    positions = [cue.parameters.get("field_position") for cue in cues]
    tests = [
        pl.col(str(position)).str.contains(cue.parameters["pattern"]).alias(f"cue {index}")
        for index, (cue, position) in enumerate(zip(cues, positions, strict=True))
    ]
    frames = (
        pl.DataFrame({str(position): read_field(block, position) for position in set(positions)})
        for block in iterate_blocks(samples)
    )
    return np.concatenate([frame.select(tests).to_numpy() for frame in frames])
