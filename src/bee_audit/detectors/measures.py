"""Detectors whose cues are thresholds on, or values of, per-sample measures."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from bee_audit.arrays import Floats, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.results.cue import Cue

Measures = Mapping[str, NDArray]
"""One value per sample, by measure name."""

TAIL_FRACTIONS = (0.1, 0.25, 0.5)
MIN_MATCHING_ROWS = 5
_MAX_KEY_LENGTH = 60


class ThresholdDetector(Detector):
    """Constructors for cues whose parameters are `measure`, `high`, and either `threshold` or `value`."""

    def create_threshold_cue(self, name: str, measure: str, threshold: float, *, high: bool, detail: str = "") -> Cue:
        """A cue for values at or above (`high`) or at or below `threshold`. NaN never matches."""
        return Cue(
            detector=self.name,
            key=slugify_name(name),
            description=f"{name} ({detail})" if detail else name,
            parameters={"measure": measure, "high": high, "threshold": threshold},
            family=measure,
        )

    def create_value_cue(self, name: str, measure: str, value: str, *, contains_sample_text: bool = False) -> Cue:
        return Cue(
            detector=self.name,
            key=slugify_name(name),
            description=name,
            parameters={"measure": measure, "high": True, "value": value},
            family=measure,
            contains_sample_text=contains_sample_text,
        )

    def create_tail_cues(
        self, name: str, measure: str, values: Floats, *, high: bool, format_value: Callable[[float], str] | None = None
    ) -> list[Cue]:
        """Cues for one tail of `values`, at the thresholds that come nearest to `TAIL_FRACTIONS` of the samples."""
        bound = "at least" if high else "at most"
        return [
            self.create_threshold_cue(
                name, measure, threshold, high=high, detail=f"{bound} {format_value(threshold)}" if format_value else ""
            )
            for threshold in find_tail_thresholds(values, high=high)
        ]

    def create_range_cues(
        self, names: tuple[str, str], measure: str, values: Floats, format_value: Callable[[float], str] | None = None
    ) -> list[Cue]:
        """Cues for both tails. `names` describes the low tail, then the high tail."""
        return [
            cue
            for name, high in zip(names, (False, True), strict=True)
            for cue in self.create_tail_cues(name, measure, values, high=high, format_value=format_value)
        ]


class MeasureDetector(ThresholdDetector):
    """A subclass implements `compute_measures` and `propose_cues`."""

    @abstractmethod
    def compute_measures(self, samples: Sequence[Sample]) -> Measures: ...

    @abstractmethod
    def propose_cues(self, measures: Measures) -> Iterable[Cue]: ...

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return list(self.propose_cues(self.measure_dataset(dataset)))

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return match_measure(cue, self.compute_measures(samples))

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        measures = self.measure_dataset(dataset)
        cue_masks = ((cue, match_measure(cue, measures)) for cue in self.propose_cues(measures))
        return CueMatrix.from_masks(cue_masks, len(dataset))

    def measure_dataset(self, dataset: Dataset) -> Measures:
        return self.compute_measures(dataset.samples)


def match_measure(cue: Cue, measures: Measures) -> Mask:
    values, threshold = measures[cue.parameters["measure"]], cue.parameters.get("threshold")
    if threshold is None:
        return values == cue.parameters["value"]
    return values >= threshold if cue.parameters["high"] else values <= threshold


def find_tail_thresholds(values: Floats, *, high: bool) -> list[float]:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 2:
        return []
    if high:
        levels, counts = levels[::-1], counts[::-1]
    fractions = counts.cumsum()[:-1] / counts.sum()
    return list(dict.fromkeys(float(levels[np.abs(fractions - target).argmin()]) for target in TAIL_FRACTIONS))


def slugify_name(name: str) -> str:
    return "-".join(regex.findall(r"\w+", name.lower()))[:_MAX_KEY_LENGTH].rstrip("-")
