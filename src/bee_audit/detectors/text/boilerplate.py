"""Headers and footers that many different texts share verbatim."""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest

import numpy as np
import polars as pl

from bee_audit.arrays import Mask, iterate_slices
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import Detector
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, slugify_name
from bee_audit.detectors.text.fields import read_field
from bee_audit.detectors.text.formatting import count_words
from bee_audit.results.cue import Cue

_SENTENCE = r"(?s).+?(?:[.!?]+\s+|[。！？]\s*|\n\s*|$)"
_EDGE_CHARACTERS = 600
_EDGE_SENTENCES = 6
_MIN_WORDS = 3
_MIN_CLASS_FREQUENCY = 0.01  # of a class of average size
_MAX_CANDIDATES = 20
_MAX_OVERLAP = 0.9
_MAX_DESCRIPTION_LENGTH = 80
_BLOCK_ROWS = 50_000


class BoilerplateDetector(Detector):
    name = "boilerplate"
    title = "headers and footers"
    finds_artifacts = True
    reads_whole_sample = True

    def find_cues(self, dataset: Dataset) -> list[Cue]:
        texts, cues = read_field(dataset.samples, None).str.strip_chars(), []
        min_frequency = _MIN_CLASS_FREQUENCY / len(dataset.classes)
        for edge in ("header", "footer"):
            accepted_masks: list[Mask] = []
            for value in _find_common_edges(
                texts.unique(maintain_order=True), min_frequency, is_header=edge == "header"
            ):
                mask = _match_edge(texts, edge, value)
                # Part of a longer edge is a cue only if it also occurs without the rest.
                if all(np.sum(mask & longer) < _MAX_OVERLAP * mask.sum() for longer in accepted_masks):
                    accepted_masks.append(mask)
                    cues.append(self._create_cue(edge, value))
        return cues

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return _match_edge(
            read_field(samples, cue.parameters.get("field_position")).str.strip_chars(),
            cue.parameters["measure"],
            cue.parameters["value"],
        )

    def _create_cue(self, edge: str, value: str) -> Cue:
        line = " ".join(value.split())
        excerpt = line if len(line) <= _MAX_DESCRIPTION_LENGTH else line[: _MAX_DESCRIPTION_LENGTH - 1] + "…"
        description = f'the {edge} "{excerpt}"'
        return Cue(
            detector=self.name,
            key=slugify_name(description),
            description=description,
            parameters={"measure": edge, "high": True, "value": value},
            family=edge,
            contains_sample_text=True,
            marks_source=True,
        )


def _match_edge(texts: pl.Series, edge: str, value: str) -> Mask:
    return (texts.str.starts_with(value) if edge == "header" else texts.str.ends_with(value)).to_numpy()


def _find_common_edges(texts: pl.Series, min_frequency: float, *, is_header: bool) -> list[str]:
    """The most frequent sequences of leading or trailing sentences, longest first."""
    counters: list[Counter[str]] = [Counter() for _ in range(_EDGE_SENTENCES)]
    for block in iterate_slices(len(texts), _BLOCK_ROWS):
        batch = texts[block]
        sentences = (batch.str.head if is_header else batch.str.tail)(_EDGE_CHARACTERS).str.extract_all(_SENTENCE)
        is_common = pl.col("count") >= max(MIN_MATCHING_ROWS, min_frequency * len(batch))
        for size, counter in enumerate(counters, 1):
            edges = (sentences.list.head if is_header else sentences.list.tail)(size).list.join("").str.strip_chars()
            counter.update(
                dict(edges.value_counts().filter(is_common, count_words(pl.col("text")) >= _MIN_WORDS).rows())
            )
    ranked = (nlargest(_MAX_CANDIDATES, ((count, edge) for edge, count in counter.items())) for counter in counters)
    return sorted({edge for pairs in ranked for _, edge in pairs}, key=lambda edge: (-len(edge), edge))
