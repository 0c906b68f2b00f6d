"""The types that a scorer takes and returns, and BEE's alignment score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bee_audit.arrays import Floats, Mask, normalize_rows
from bee_audit.detectors.base import CueMatrix
from bee_audit.linear_head import LinearHead
from bee_audit.scanning.counts import ContingencyTable, LabelCounts


@dataclass(frozen=True, eq=False)
class ProbeHeads:
    """The classifier before and after training, and the class means, toward which its first gradient steps point."""

    zero_shot: LinearHead
    probe: LinearHead
    class_means: Floats

    @cached_property
    def anchor(self) -> Floats:
        return center_rows(self.zero_shot.weight)

    @cached_property
    def trained(self) -> Floats:
        return center_rows(self.probe.weight)

    @cached_property
    def drift(self) -> Floats:
        return self.trained - self.anchor


@dataclass(frozen=True, eq=False)
class Candidates:
    """The cues to score. `test_count` is the number of tests over all detected cues, from which these were chosen."""

    matrix: CueMatrix
    counts: LabelCounts
    test_count: int

    @cached_property
    def table(self) -> ContingencyTable:
        return self.counts.tabulate_matches(self.matrix.matches)

    @cached_property
    def is_concept(self) -> Mask:
        return np.array([cue.kind == "concept" for cue in self.matrix.cues], dtype=bool)


@dataclass(frozen=True, eq=False)
class CueScores:
    """`directions` has a unit vector per cue. The other arrays are [classes, cues].

    A significant cue may lead a finding, a supported one may join it, and a lacking one is significantly rare in the
    class. A strong cue is reported whatever its score.
    """

    candidates: Candidates
    directions: Floats
    alignment: Floats
    score: Floats
    score_against: Floats
    is_supported: Mask
    is_significant: Mask
    is_lacking: Mask
    is_strong: Mask


def compute_alignment(
    weights: Floats, directions: Floats, rival: Literal["max", "min"] = "max", is_shared: Mask | None = None
) -> Floats:
    """Return [classes, cues] of `cos(w_k, v)` minus its maximum over the other classes, or its minimum over all.

    A class for which `is_shared` is set is not a rival, so that a shortcut of several classes keeps its score.
    """
    cosines = normalize_rows(weights) @ normalize_rows(directions).T
    if rival == "min":
        return cosines - cosines.min(axis=0)
    rivals = cosines if is_shared is None else np.where(is_shared, cosines.min(axis=0), cosines)
    second, first = np.partition(rivals, -2, axis=0)[-2:]
    return cosines - np.where(rivals == first, second, first)


def center_rows(weight: Floats) -> Floats:
    return weight - weight.mean(axis=0)
