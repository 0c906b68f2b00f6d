"""Traces of a camera or a processing pipeline: noise, JPEG history, periodic patterns and colour casts."""

from collections.abc import Iterator, Sequence

import numpy as np

from bee_audit.data import Sample
from bee_audit.detectors.image.features import load_pixel_features
from bee_audit.detectors.measures import MeasureDetector, Measures, match_measure
from bee_audit.detectors.thresholds import find_mode_thresholds
from bee_audit.results.cue import Cue

# The description of the high values of each measure, and the least threshold for which it is true.
_TRACES = {
    "noise": ("noisy or grainy images", np.log1p(0.5)),
    "jpeg-step": ("images with traces of stronger JPEG compression", np.log(2)),
    "periodicity": ("images with periodic stripes or a grid", np.log1p(8)),
}
_CASTS = ("red", "yellow", "green", "cyan", "blue", "magenta")
_MIN_CAST = 4


class AcquisitionDetector(MeasureDetector):
    """Proposes the high values of each measure, with thresholds between its modes."""

    name = "acquisition"
    title = "noise, compression history, periodic patterns and colour casts"
    finds_artifacts = True

    def compute_measures(self, samples: Sequence[Sample]) -> Measures:
        features = load_pixel_features(samples)
        angles = 2 * np.pi * (np.arange(len(_CASTS))[:, None] / len(_CASTS) - np.arange(3) / 3)
        casts = np.cos(angles) @ features["cast"].T / 1.5
        return {measure: np.array(features[measure]) for measure in _TRACES} | dict(zip(_CASTS, casts, strict=True))

    def propose_cues(self, measures: Measures) -> Iterator[Cue]:
        for measure, (name, minimum) in _TRACES.items():
            yield from self._create_cues(name, measure, measures, minimum)
        for color in _CASTS:
            for cue in self._create_cues(f"images with a {color} colour cast", color, measures, _MIN_CAST):
                # Adjacent hues match much the same rows, and only the nearest one names them correctly.
                matches = match_measure(cue, measures)
                if color == max(_CASTS, key=lambda other: measures[other][matches].mean()):
                    yield cue.model_copy(update={"family": "cast"})

    def _create_cues(self, name: str, measure: str, measures: Measures, minimum: float) -> Iterator[Cue]:
        for threshold in find_mode_thresholds(measures[measure].clip(min=0)):
            if threshold >= minimum:
                yield self.create_threshold_cue(name, measure, threshold, high=True)
