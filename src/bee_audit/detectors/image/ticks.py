"""Rulers and scale bars, which vary too much in design and are too faint for a patch prototype."""

from collections.abc import Iterator, Sequence

import numpy as np

from bee_audit.data import Sample
from bee_audit.detectors.image.features import load_pixel_features
from bee_audit.detectors.measures import MeasureDetector, Measures
from bee_audit.results.cue import Cue

# The evidence is a negative log-probability, so one threshold serves all datasets. About 2% of other photos reach it.
_THRESHOLD = 13.0


class TickMarkDetector(MeasureDetector):
    name = "tick-marks"
    title = "rulers and scales"
    finds_artifacts = True

    def compute_measures(self, samples: Sequence[Sample]) -> Measures:
        return {"ticks": np.array(load_pixel_features(samples)["ticks"])}

    def propose_cues(self, measures: Measures) -> Iterator[Cue]:
        cue = self.create_threshold_cue("a row of tick marks", "ticks", _THRESHOLD, high=True, detail="as on a ruler")
        yield cue.model_copy(update={"kind": "pattern"})
